// The concepts: all of them, and one in full.

const OFTEN_AT_EDGE = 0.25;
const ORIGINS = {
  given: "Defined by your annotations. ",
  discovered: "Found by the model itself. ",
  taught: "Taught by boxes that someone drew. ",
};
const conceptsMemory = { query: "", order: 0 };

const CONCEPT_ORDERS = {
  "Most relied on": (a, b) => totalWeight[b.index] - totalWeight[a.index],
  "Most common": (a, b) => b.presence - a.presence,
  "Most often at the edge": (a, b) => b.borderShare - a.borderShare,
  "Unnamed first": (a, b) => Boolean(chosenName(a)) - Boolean(chosenName(b)),
  "By name": (a, b) => alphabetical(conceptTitle(a), conceptTitle(b)),
};

function conceptsView(id) {
  const addressed = concepts.find((concept) => encodeURIComponent(concept.id) === id);
  if (addressed) return conceptView(addressed);
  const lead =
    "The things that the model looks for, each shown by close-ups from the training images. " +
    `Open one to name it${data.canBan ? " or ban it" : ""}.` +
    (concepts.some(isSuggested) ? " A name with a question mark is only a machine's suggestion." : "");
  return [
    heading("Concepts", lead),
    catalogue({
      memory: conceptsMemory,
      items: concepts,
      searchLabel: "Search by concept or class",
      matches: conceptMatches,
      orders: CONCEPT_ORDERS,
      selector: "div.cards",
      draw: conceptCard,
      batch: 48,
    }),
  ];
}

const searchableClasses = classes.map(({ name }) => searchText(name));

function conceptMatches(concept, query) {
  return (
    searchText(`${conceptTitle(concept)} ${concept.id}`).includes(query) ||
    weights.some((row, at) => row[concept.index] > 0 && searchableClasses[at].includes(query))
  );
}

function supportedClasses(concept) {
  return classesOf(concept).filter((category) => weightOf(category, concept) > 0);
}

function findingsAbout(concept) {
  return findings.filter((finding) => !finding.ofSurroundings && finding.concepts.includes(concept));
}

function conceptCard(concept) {
  const supported = supportedClasses(concept);
  const link = conceptLink(concept);
  return el(
    "article.card",
    linkedCrops(concept, 4),
    el("h3", link),
    findingsAbout(concept).length > 0 && el("span.tag.flag", "worth a look"),
    el("p.note", supported.length ? ["For ", classLinks(supported, 2)] : "Speaks for no class"),
    acceptButton(concept, () => link.focus()),
  );
}

function conceptView(concept) {
  const lead = [
    ORIGINS[concept.kind],
    `It shows in ${percent(concept.presence)} of the training images.`,
    concept.borderShare >= OFTEN_AT_EDGE &&
      ` In ${percent(concept.borderShare)} of them it lies at the edge.`,
    concept.restates !== null && ` It says little more than “this is ${concept.restates}”.`,
  ];
  const wholes = examplesInContext(concept);
  return [
    heading(
      conceptName(concept),
      lead,
      pager("#concepts", "All concepts", conceptsMemory.found ?? concepts, concept, conceptHref),
    ),
    findingsAbout(concept).map(({ title, reason }) => el("p.callout.caution", el("b", `${title}. `), reason)),
    el("div.columns", exampleGallery(concept), correctionPanel(concept)),
    wholes.length > 0 &&
      section(
        "In the whole image",
        "The yellow line surrounds where the model finds it, and the ring marks the strongest spot.",
        el("div.wholes", wholes),
      ),
    section("Classes that use it", null, usersOf(concept)),
    dependenceSection(concept),
  ];
}

function exampleGallery({ examples }) {
  if (!examples.length) return el("section", emptyState("This page has no pictures of this concept."));
  const closeUps = examples.map(({ crop, label, activation }) =>
    el(
      "figure",
      jpeg(crop),
      el("figcaption", meter(activation), el("b", decimal(activation)), clipped(label)),
    ),
  );
  return section(
    "Close up",
    "From strong to weak. The number is the strength, from 0 to 1.",
    el("div.gallery", closeUps),
  );
}

function usersOf(concept) {
  const users = classesOf(concept);
  if (!users.length) return emptyState("No class uses this concept.");
  const largest = Math.max(...users.map((category) => Math.abs(weightOf(category, concept))));
  const draw = (category) =>
    el(
      "li",
      el("div", classLink(category), weightLine(category, concept, largest)),
      forbidButton(concept, category),
    );
  return batched("ul.rows", users, draw, 8);
}

/** How much a concept counts for a class, and how often the class shows it. */
function weightLine(category, concept, largest) {
  const weight = weightOf(category, concept);
  return el(
    "p.weight",
    meter(weight / largest),
    el("span", weight < 0 ? "counts against, " : "weight ", el("b", decimal(weight))),
    el("span", `in ${spelledShare(category, concept)} of this class's images`),
  );
}
