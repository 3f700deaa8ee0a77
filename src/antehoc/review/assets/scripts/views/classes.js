// The classes: each as its concepts, and two side by side.

import { el } from "core/dom.js";
import { alphabetical, counted, decimal, matchesQuery, percent } from "core/format.js";
import { classes, concepts, conceptsOf, data, descending, mixUps, weightOf } from "core/model.js";
import { weightLine } from "views/concepts.js";
import { imageSection } from "views/images.js";
import { recallChart } from "views/recall.js";
import { mixUpList } from "widgets/confusion.js";
import { cooccurrenceTable, spelledShare } from "widgets/cooccurrence.js";
import { forbidButton } from "widgets/corrections.js";
import { dropdown, emptyState, heading, meter, section } from "widgets/layout.js";
import { batched, catalogue, pager } from "widgets/lists.js";
import { classHref, classLink, conceptHref, conceptLink } from "widgets/names.js";
import { linkedCrops } from "widgets/pictures.js";

const CLASS_CONCEPTS = 5;

const CLASS_ORDERS = {
  "Weakest first": (a, b) => (a.accuracy ?? 2) - (b.accuracy ?? 2),
  "By name": (a, b) => alphabetical(a.name, b.name),
};

export function classesView([first, second]) {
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
          items: classes,
          searchLabel: "Search by class",
          matches: ({ name }, query) => matchesQuery(name, query),
          orders: CLASS_ORDERS,
          selector: "div.recipes",
          draw: recipe,
          batch: 20,
          hrefOf: (category) => classHref(category),
        }),
  ];
}

function allClasses() {
  return { from: "#classes", title: "All classes", hrefs: classes.map((category) => classHref(category)) };
}

function averagedWeightsNote() {
  return data.weighsAnew && " This model weighs them anew for every image; these are the averages.";
}

function accuracyOf({ accuracy }) {
  return accuracy === null
    ? "No images to check it on"
    : `${data.severalLabels ? "Found in" : "Right on"} ${percent(accuracy)} of its images`;
}

export function withoutConcepts({ name }) {
  return name === data.normal
    ? "This is the normal class: the answer when there is too little evidence for any other."
    : "No concept speaks for it.";
}

function recipe(category) {
  const weight = (concept) => weightOf(category, concept);
  const supporting = conceptsOf(category).filter((concept) => weight(concept) > 0);
  const best = supporting.slice(0, CLASS_CONCEPTS);
  const cut =
    supporting.length > best.length && el("p.note", `${best.length} of its ${supporting.length} concepts`);
  return el(
    "article.recipe",
    el("div", el("h3", classLink(category)), el("p.note", accuracyOf(category)), cut),
    el(
      "div.ingredients",
      best.map((concept) =>
        el(
          "div",
          linkedCrops(concept, 2, category),
          meter(weight(concept) / weight(best[0])),
          conceptLink(concept),
        ),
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
      linkedCrops(concept, 2, category),
      el("div", conceptLink(concept), weightLine(category, concept, largest)),
      forbidButton(concept, category),
    );
  const confused = mixUps.filter(({ truth, answer }) => truth === category || answer === category);
  const back = pager(classHref(category), allClasses());
  return [
    heading(category.name, `${accuracyOf(category)}.`, back),
    section(
      "Its concepts",
      ["Each adds its strength in an image, times its weight, to this class's score.", averagedWeightsNote()],
      used.length
        ? batched("ul.rows", used, draw, 8, { hrefOf: conceptHref })
        : emptyState(withoutConcepts(category)),
    ),
    data.byClass[category.index]?.curve && el("section.charts", recallChart(data.byClass[category.index])),
    !data.severalLabels &&
      section(
        "Mix-ups",
        confused.length ? null : "It was never confused with another class.",
        mixUpList(confused),
        comparisonPicker(category),
      ),
    imageSection(
      "Its images",
      ({ labels }) => labels.includes(category.name),
      data.classImages[category.index],
    ),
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
  const isBetween = ({ labels: [truth], answers: [answer] }) =>
    (truth === one.name && answer === other.name) || (truth === other.name && answer === one.name);
  return [
    heading([one.name, el("span.quiet", " or "), other.name, "?"], lead, pager(location.hash, allClasses())),
    el(
      "div.columns.even",
      distinctions("own", one, other, largest),
      distinctions("rival", other, one, largest),
    ),
    imageSection("Images that were mixed up", isBetween, tally(one, other) + tally(other, one)),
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
      linkedCrops(concept, 2, category),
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
      ? batched("ul.rows", telling, draw, CLASS_CONCEPTS, { name: tone })
      : emptyState("No concept favours it over the other."),
  );
}
