// The classes: each as its concepts, and two side by side.

const CLASS_CONCEPTS = 5;
const classesMemory = { query: "", order: 0 };

const CLASS_ORDERS = {
  "Weakest first": (a, b) => (a.accuracy ?? 2) - (b.accuracy ?? 2),
  "By name": (a, b) => alphabetical(a.name, b.name),
};

function classesView(first, second) {
  if (classes[first] && classes[second] && first !== second)
    return comparisonView(classes[first], classes[second]);
  if (classes[first]) return classView(classes[first]);
  const asTable = first === "table";
  const tab = (href, label, current) => el("a", { href, "aria-current": current && "true" }, label);
  return [
    heading("Classes", [
      "What the model takes each class to be: the concepts that speak most for it.",
      averagedWeightsNote(),
    ]),
    el(
      "div.segments",
      tab("#classes", "Class by class", !asTable),
      tab("#classes/table", "Which class shows what", asTable),
    ),
    asTable
      ? cooccurrenceTable()
      : catalogue({
          memory: classesMemory,
          items: classes,
          searchLabel: "Search by class",
          matches: classMatches,
          orders: CLASS_ORDERS,
          selector: "div.recipes",
          draw: recipe,
          batch: 20,
        }),
  ];
}

function averagedWeightsNote() {
  return (
    cases.some((entry) => entry.weights) &&
    " This model weighs them anew for every image; these are the averages."
  );
}

function classMatches(category, query) {
  return searchableClasses[category.index].includes(query);
}

function accuracyOf({ accuracy }) {
  return accuracy === null ? "No images to check it on" : `Right on ${percent(accuracy)} of its images`;
}

function withoutConcepts({ name }) {
  return name === data.normal
    ? "This is the normal class: the answer when there is too little evidence for any other."
    : "No concept speaks for it.";
}

function recipe(category) {
  const weight = (concept) => weightOf(category, concept);
  const best = conceptsOf(category)
    .slice(0, CLASS_CONCEPTS)
    .filter((concept) => weight(concept) > 0);
  return el(
    "article.recipe",
    el("div", el("h3", classLink(category)), el("p.note", accuracyOf(category))),
    el(
      "div.ingredients",
      best.map((concept) =>
        el("div", linkedCrops(concept, 2), meter(weight(concept) / weight(best[0])), conceptLink(concept)),
      ),
      !best.length && el("p.note", withoutConcepts(category)),
    ),
  );
}

function classView(category) {
  const used = conceptsOf(category);
  const largest = Math.max(...used.map((concept) => Math.abs(weightOf(category, concept))));
  const draw = (concept) =>
    el(
      "li.illustrated",
      linkedCrops(concept, 4),
      el("div", conceptLink(concept), weightLine(category, concept, largest)),
      forbidButton(concept, category),
    );
  const confused = mixUps.filter(({ truth, answer }) => truth === category || answer === category);
  const back = pager("#classes", "All classes", classesMemory.found ?? classes, category, classHref);
  return [
    heading(category.name, `${accuracyOf(category)}.`, back),
    section(
      "Its concepts",
      ["Each adds its strength in an image, times its weight, to this class's score.", averagedWeightsNote()],
      used.length ? batched("ul.rows", used, draw, 8) : emptyState(withoutConcepts(category)),
    ),
    section(
      "Mix-ups",
      confused.length ? null : "It was never confused with another class.",
      mixUpList(confused.slice(0, 8)),
      comparisonPicker(category),
    ),
    caseSection("Its images", (entry) => entry.truth === category.name),
  ];
}

/** A button, not a change of the list, leads on: arrow keys change a closed list at every press. */
function comparisonPicker(category) {
  const others = classes.filter((other) => other !== category);
  if (!others.length) return null;
  const link = el("a.button", { href: classHref(category, others[0]) }, "Compare");
  const names = others.map(({ name }) => name);
  return el(
    "div.toolbar",
    dropdown("Compare with", names, 0, (at) => (link.href = classHref(category, others[at]))),
    link,
  );
}

function comparisonView(one, other) {
  const tally = (truth, answer) =>
    mixUps.find((pair) => pair.truth === truth && pair.answer === answer)?.count ?? 0;
  const lead =
    `The first was taken for the second in ${counted(tally(one, other), "image")}, ` +
    `and the second for the first in ${tally(other, one)}.`;
  const largest = Math.max(
    ...concepts.map((concept) => Math.abs(weightOf(one, concept) - weightOf(other, concept))),
  );
  const isBetween = ({ truth, answer }) =>
    (truth === one.name && answer === other.index) || (truth === other.name && answer === one.index);
  return [
    heading(
      [one.name, el("span.quiet", " or "), other.name, "?"],
      lead,
      el("div.pager", backLink("#classes", "All classes")),
    ),
    el(
      "div.columns.even",
      distinctions("own", one, other, largest),
      distinctions("rival", other, one, largest),
    ),
    caseSection("Images that were mixed up", isBetween),
  ];
}

function distinctions(tone, category, other, largest) {
  const edge = (concept) => weightOf(category, concept) - weightOf(other, concept);
  const telling = descending(
    concepts.filter((concept) => edge(concept) > 0),
    edge,
  );
  const draw = (concept) =>
    el(
      "li.illustrated",
      linkedCrops(concept, 3),
      el(
        "div",
        conceptLink(concept),
        weightOf(other, concept) > 0 && el("span.tag", "both use it"),
        el(
          "p.weight",
          meter(edge(concept) / largest),
          el("span", el("b", decimal(edge(concept))), " more weight"),
        ),
        el(
          "p.note",
          `In ${spelledShare(category, concept)} of its images, against ${spelledShare(other, concept)}`,
        ),
      ),
    );
  return el(
    `section.${tone}`,
    el("h2", el("span.quiet", "Speaks for "), classLink(category)),
    telling.length
      ? batched("ul.rows", telling, draw, CLASS_CONCEPTS)
      : emptyState("No concept favours it over the other."),
  );
}
