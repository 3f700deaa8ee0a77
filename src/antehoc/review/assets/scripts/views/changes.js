// What the last edit or update did.

import { el, isShown, watching } from "core/dom.js";
import { chance, clarity, counted, fileName, joined, percent, points } from "core/format.js";
import { classesByName, conceptsById, data, descending, imagesByKey } from "core/model.js";
import { backend } from "core/store.js";
import { conceptCard } from "views/concepts.js";
import { clipped, heading, rowHeader, scrollable, section } from "widgets/layout.js";
import { batched } from "widgets/lists.js";
import { classLinks, conceptHref, conceptLink, imageHref } from "widgets/names.js";
import { framedPhoto, jpeg, pictureStrip } from "widgets/pictures.js";

const ANSWER_KINDS = [
  ["Now wrong", ({ truth, before }) => before === truth],
  ["Wrong in another way", ({ truth, before, after }) => before !== truth && after !== truth],
  ["Now right", ({ truth, after }) => after === truth],
];

export function changeSummary() {
  const { answers, images } = data.changes;
  const [wrong, , right] = ANSWER_KINDS.map(([, isOfKind]) => answers.filter(isOfKind).length);
  return (
    `The last corrections changed ${answers.length.toLocaleString("en")} of ${counted(images, "test answer")}: ` +
    `${wrong} went wrong, and ${right} came right.`
  );
}

export function shortChangeSummary() {
  const [wrong, , right] = ANSWER_KINDS.map(([, isOfKind]) => data.changes.answers.filter(isOfKind).length);
  const [{ name, before, after } = {}] = descending(data.changes.figures, (figure) =>
    Math.abs(figure.after - figure.before),
  );
  return `${wrong} now wrong, ${right} now right${name ? `; ${name} ${percent(before, 1)} → ${percent(after, 1)}` : ""}`;
}

export function changesView() {
  const waiting =
    backend.isLive &&
    watching(
      el("p.callout", "The model is being made. What it changes will appear here."),
      (node) => (node.hidden = backend.state.phase !== "fitting"),
    );
  return [
    heading("What changed", data.changes ? changeSummary() : "No correction has changed the model yet."),
    waiting,
    data.changes && changeDetails(),
  ];
}

export function changeDetails() {
  const { figures, classes: changed, removed, added, unnamed, answers } = data.changes;
  const figureRow = ({ name, before, after, interval }) =>
    el(
      "tr",
      el("th", { scope: "row" }, name),
      beforeAndAfter(before, after),
      el("td.quiet", interval && clarity(interval)),
    );
  return [
    data.isPreview &&
      el("p.note", "A preview. After a ban or a taught concept, the figures can still move a little."),
    scrollable(
      "Figures before and after",
      figureTable(["", "Before", "After", "Points", ""], figures.map(figureRow)),
    ),
    Object.entries(unnamed).map(([id, name]) =>
      el(
        "p.callout.caution",
        conceptLink(conceptsById.get(id)),
        ` has become something else, and is no longer called “${name}”.`,
      ),
    ),
    changed.length > 0 &&
      section(
        "By class",
        "Those that lost most come first. A class that is not listed is as it was.",
        scrollable(
          "Classes before and after",
          figureTable(
            ["Class", "Before", "After", "Points", "Now wrong", "Now right", "Dropped", "Added"],
            changed.map(classChangeRow),
          ),
        ),
      ),
    removed.length > 0 &&
      section(
        "Concepts that are gone",
        null,
        batched("div.cards", removed, removedCard, 12, { name: "gone" }),
      ),
    added.length > 0 &&
      section(
        "New concepts",
        null,
        batched(
          "div.cards",
          added.map((id) => conceptsById.get(id)),
          conceptCard,
          12,
          { hrefOf: conceptHref },
        ),
      ),
    ANSWER_KINDS.map(([title, isOfKind]) => {
      const some = answers.filter(isOfKind);
      return (
        some.length > 0 &&
        section(
          `${title} (${some.length})`,
          null,
          batched("div.changed", some, changedAnswer, 18, { name: title, hrefOf: imageHref }),
        )
      );
    }),
  ];
}

function figureTable(titles, rows) {
  const header = titles.map((text) => el("th", { scope: "col" }, text));
  return el("table.figures", el("thead", el("tr", header)), el("tbody", rows));
}

function beforeAndAfter(before, after) {
  const gain = isShown(before) && isShown(after) ? 100 * (after - before) : 0;
  return [
    el("td", percent(before, 1)),
    el("td", el("b", percent(after, 1))),
    el(gain < 0 ? "td.worse" : "td", Math.abs(gain) >= 0.05 && points(gain / 100)),
  ];
}

function classChangeRow(change) {
  const named = (id) => (conceptsById.has(id) ? conceptLink(conceptsById.get(id)) : id);
  return el(
    "tr",
    rowHeader(classesByName.get(change.name)),
    beforeAndAfter(change.accuracy_before, change.accuracy_after),
    el(change.now_wrong ? "td.worse" : "td", change.now_wrong),
    el("td", change.now_right),
    el("td.wraps", joined(change.dropped.map(named))),
    el("td.wraps", joined(change.added.map(named))),
  );
}

function removedCard({ id, name, crops }) {
  const users = data.changes.classes.filter(({ dropped }) => dropped.includes(id));
  return el(
    "article.card",
    pictureStrip(crops, 4),
    el("h3", name ?? `Concept ${id}`),
    users.length > 0 &&
      el(
        "p.note",
        "Was for ",
        classLinks(
          users.map((user) => classesByName.get(user.name)),
          2,
        ),
      ),
  );
}

function changedAnswer(answer) {
  const isListed = imagesByKey.has(answer.key);
  const picture = answer.picture
    ? jpeg(answer.picture, `An image of ${answer.truth}`)
    : el("span.blank", "no picture on this page");
  return el(
    "figure",
    isListed
      ? el("a", { href: imageHref(answer), "aria-label": fileName(answer.image) }, framedPhoto(answer.key))
      : picture,
    el(
      "figcaption",
      el("p.quiet.clipped", { title: answer.image }, fileName(answer.image)),
      clipped(answer.truth, "is "),
      clipped(`${answer.before} (${chance(answer.probability_before)})`, "was "),
      clipped(`${answer.after} (${chance(answer.probability_after)})`, "now "),
    ),
  );
}
