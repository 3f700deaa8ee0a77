// The concepts: all of them, and one in full.

import { el } from "core/dom.js";
import { chosenName } from "core/edits.js";
import { alphabetical, decimal, matchesQuery, percent } from "core/format.js";
import { classes, classesOf, concepts, data, images, totalWeight, weightOf, weights } from "core/model.js";
import { backend, stages } from "core/store.js";
import { changeDetails } from "views/changes.js";
import { findings } from "views/findings.js";
import { dependenceSection } from "views/groups.js";
import { spelledShare } from "widgets/cooccurrence.js";
import { acceptButton, banButton, banEdit, correctionPanel, forbidButton } from "widgets/corrections.js";
import { clipped, emptyState, heading, meter, section } from "widgets/layout.js";
import { batched, catalogue, pager } from "widgets/lists.js";
import {
  classLink,
  classLinks,
  conceptHref,
  conceptLink,
  conceptName,
  conceptTitle,
  imagesHref,
  isSuggested,
} from "widgets/names.js";
import { cropStrip, examplesInContext, linkedCrops, outlinedCrop } from "widgets/pictures.js";
import { reachPreview } from "widgets/reach.js";

const OFTEN_AT_EDGE = 0.25;
const ORIGINS = {
  given: "Defined by your annotations. ",
  discovered: "Found by the model itself. ",
  taught: "Taught by boxes that someone drew. ",
};

const CONCEPT_ORDERS = {
  "Most relied on": (a, b) => totalWeight[b.index] - totalWeight[a.index],
  "Most common": (a, b) => b.presence - a.presence,
  "Most often at the edge": (a, b) => b.borderShare - a.borderShare,
  "Unnamed first": (a, b) => Boolean(chosenName(a)) - Boolean(chosenName(b)),
  "By name": (a, b) => alphabetical(conceptTitle(a), conceptTitle(b)),
};

export function conceptsView([id]) {
  const addressed = concepts.find((concept) => encodeURIComponent(concept.id) === id);
  if (addressed) return conceptView(addressed);
  if (id) return goneConceptView(id);
  const lead =
    "The things that the model looks for, each shown by close-ups from the training images. " +
    "The yellow line surrounds where it finds them. Open one to name it." +
    (concepts.some(isSuggested) ? " A name with a question mark is only a machine's suggestion." : "");
  return [
    heading("Concepts", lead),
    catalogue({
      items: concepts,
      searchLabel: "Search by concept or class",
      matches: conceptMatches,
      orders: CONCEPT_ORDERS,
      selector: "div.cards",
      draw: conceptCard,
      batch: 36,
      hrefOf: conceptHref,
    }),
  ];
}

function goneConceptView(id) {
  const edit = stages
    .flatMap((stage) => [...stage.values()])
    .find((each) => encodeURIComponent(each.id) === id);
  return [
    heading(
      edit?.title ?? "No such concept",
      "It is not among this model's concepts.",
      pager(location.hash, allConcepts()),
    ),
    edit && data.changes && changeDetails(),
  ];
}

function allConcepts() {
  return { from: "#concepts", title: "All concepts", hrefs: concepts.map(conceptHref) };
}

function conceptMatches(concept, query) {
  return (
    matchesQuery(`${conceptTitle(concept)} ${concept.id}`, query) ||
    weights.some((row, at) => row[concept.index] > 0 && matchesQuery(classes[at].name, query))
  );
}

function supportedClasses(concept) {
  return classesOf(concept).filter((category) => weightOf(category, concept) > 0);
}

function findingsAbout(concept) {
  return findings().filter((finding) => !finding.ofSurroundings && finding.concepts.includes(concept));
}

export function conceptCard(concept) {
  const supported = supportedClasses(concept);
  const link = conceptLink(concept);
  return el(
    "article.card",
    linkedCrops(concept, 3),
    el("h3", link),
    findingsAbout(concept).length > 0 && el("span.tag.flag", "worth a look"),
    el("p.note", supported.length ? ["For ", classLinks(supported, 2)] : "Speaks for no class"),
    el(
      "div.row",
      acceptButton(concept, () => link.focus()),
      banButton(concept, { small: true }),
      data.canBan && concept.reach && el("span.note", `touches ${percent(concept.reach.images)} of images`),
    ),
  );
}

function conceptView(concept) {
  const lead = [
    ORIGINS[concept.kind],
    `The model finds it in ${percent(concept.presence)} of the training images.`,
    concept.borderShare >= OFTEN_AT_EDGE &&
      ` In ${percent(concept.borderShare)} of them it lies at the edge.`,
    concept.restates !== null && ` It says little more than “this is ${concept.restates}”.`,
  ];
  const wholes = examplesInContext(concept);
  return [
    heading(conceptName(concept), lead, pager(conceptHref(concept), allConcepts())),
    findingsAbout(concept).map(({ title, reason }) => el("p.callout.caution", el("b", `${title}. `), reason)),
    el("div.columns", exampleGallery(concept), correctionPanel(concept)),
    wholes.length > 0 &&
      section(
        "In the whole image",
        "The yellow line surrounds where the model finds it, and the ring marks the strongest spot.",
        el("div.wholes", wholes),
      ),
    images.length > 0 &&
      el(
        "p.toolbar",
        el("a.button", { href: imagesHref({ concept: concept.id }) }, "Browse the images that show it"),
      ),
    section("Classes that use it", null, usersOf(concept)),
    backend.isLive &&
      data.canTeach &&
      concept.signature !== "" &&
      section("What a ban would hide", null, reachPreview(banEdit(concept))),
    dependenceSection(concept),
  ];
}

function exampleGallery({ examples }) {
  if (!examples.length) return el("section", emptyState("This page has no pictures of this concept."));
  const closeUps = examples.map((example) =>
    el(
      "figure",
      outlinedCrop(example),
      el(
        "figcaption",
        meter(example.activation),
        el("b", decimal(example.activation)),
        clipped(example.label),
      ),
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
      "li.illustrated",
      cropStrip(concept, 2, category),
      el("div", classLink(category), weightLine(category, concept, largest)),
      forbidButton(concept, category),
    );
  return batched("ul.rows", users, draw, 8);
}

/** How much a concept counts for a class, and how often the class shows it. */
export function weightLine(category, concept, largest) {
  const weight = weightOf(category, concept);
  return el(
    "p.weight",
    meter(weight / largest),
    el("span", weight < 0 ? "counts against, " : "weight ", el("b", decimal(weight))),
    el("span", `found in ${spelledShare(category, concept)} of this class's images`),
  );
}
