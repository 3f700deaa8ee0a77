// How often each class shows each concept.

import { el, fill, isShown } from "core/dom.js";
import { matchesQuery, percent } from "core/format.js";
import { classes, concepts, conceptsOf, data, descending, shareOf } from "core/model.js";
import { remembered } from "core/router.js";
import { columnHeader, emptyState, rowHeader, scrollable, searchBox, shadedCell } from "widgets/layout.js";
import { conceptLink, conceptTitle } from "widgets/names.js";
import { linkedCrops } from "widgets/pictures.js";

const TABLE_CLASSES = 12;
const TABLE_CONCEPTS = 24;

/** A run does not record the smallest shares, so 0 need not mean none. */
export function spelledShare(category, concept) {
  return shareOf(category, concept) ? percent(shareOf(category, concept)) : "few or none";
}

export function cooccurrenceTable() {
  const table = el("div");
  const position = el("span.tally", { role: "status" });
  const earlier = el("button.small", { onclick: () => show(start - TABLE_CLASSES) }, "Earlier classes");
  const later = el("button.small", { onclick: () => show(start + TABLE_CLASSES) }, "Later classes");
  let found = classes;
  let start = 0;
  const memory = remembered("table", { query: "", start });
  function show(first) {
    if (first >= 0 && first < Math.max(1, found.length)) start = memory.start = first;
    const shown = found.slice(start, start + TABLE_CLASSES);
    position.textContent = shown.length ? `${start + 1} to ${start + shown.length} of ${found.length}` : "";
    earlier.ariaDisabled = String(start === 0);
    later.ariaDisabled = String(start + TABLE_CLASSES >= found.length);
    fill(table, shown.length ? sharesTable(shown) : emptyState("Nothing matches."));
  }
  function search(query) {
    found = classes.filter((category) => matchesQuery(category.name, query));
    memory.query = query;
    show(0);
  }
  const { start: left } = memory;
  search(memory.query);
  show(left);
  return [
    el(
      "p.note",
      "The percentage of a class's training images in which the model finds a concept. " +
        "A concept with one high figure is peculiar to that class; one with many is shared." +
        (data.annotatedShares ? " The small figure is the percentage in which people have marked it." : ""),
    ),
    classes.length > TABLE_CLASSES &&
      el("div.toolbar", searchBox("Search by class", memory.query, search), position, earlier, later),
    table,
  ];
}

/** Each class in turn adds its next best concept; columns then stand by the class that shows them most. */
function tellingConcepts(shown) {
  const ranked = shown.map(conceptsOf);
  const inTurn = Array.from({ length: TABLE_CONCEPTS }, (_, rank) => ranked.map((own) => own[rank])).flat();
  const home = (concept) => shown.indexOf(descending(shown, (category) => shareOf(category, concept))[0]);
  return descending(
    [...new Set(inTurn.filter(Boolean))].slice(0, TABLE_CONCEPTS),
    (concept) => -home(concept),
  );
}

function sharesTable(shown) {
  const columns = tellingConcepts(shown);
  const header = columns.map((concept) =>
    columnHeader(conceptTitle(concept), conceptLink(concept), linkedCrops(concept, 1)),
  );
  const rows = shown.map((category) =>
    el(
      "tr",
      rowHeader(category),
      columns.map((concept) => {
        const value = shareOf(category, concept);
        const title = `The model finds ${conceptTitle(concept)} in ${spelledShare(category, concept)} of ${category.name}`;
        const marked = data.annotatedShares?.[category.index][concept.index];
        return shadedCell("td", value, title, [
          Math.round(100 * value) || "",
          isShown(marked) && el("small", Math.round(100 * marked)),
        ]);
      }),
    ),
  );
  return [
    scrollable(
      "Classes and their concepts",
      el("table.matrix", el("thead", el("tr", el("td.corner"), header)), el("tbody", rows)),
    ),
    columns.length < concepts.length &&
      el("p.note", `The ${columns.length} of ${concepts.length} concepts that count most for these classes.`),
  ];
}
