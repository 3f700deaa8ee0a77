// How often each class shows each concept.

const TABLE_CLASSES = 12;
const TABLE_CONCEPTS = 24;

/** A run does not record the smallest shares, so 0 need not mean none. */
function spelledShare(category, concept) {
  return shareOf(category, concept) ? percent(shareOf(category, concept)) : "few or none";
}

function cooccurrenceTable() {
  const table = el("div");
  const position = el("span.tally", { role: "status" });
  const earlier = el("button.small", { onclick: () => show(start - TABLE_CLASSES) }, "Earlier classes");
  const later = el("button.small", { onclick: () => show(start + TABLE_CLASSES) }, "Later classes");
  let found = classes;
  let start = 0;
  function show(first) {
    if (first >= 0 && first < Math.max(1, found.length)) start = first;
    const shown = found.slice(start, start + TABLE_CLASSES);
    position.textContent = shown.length ? `${start + 1} to ${start + shown.length} of ${found.length}` : "";
    earlier.ariaDisabled = String(start === 0);
    later.ariaDisabled = String(start + TABLE_CLASSES >= found.length);
    fill(table, shown.length ? sharesTable(shown) : emptyState("Nothing matches."));
  }
  function search(query) {
    found = classes.filter((category) => classMatches(category, searchText(query.trim())));
    show(0);
  }
  show(0);
  return [
    el(
      "p.note",
      "The percentage of a class's training images that show a concept, for the concepts that count most for " +
        "these classes. A concept with one high figure is peculiar to that class; one with many is shared.",
    ),
    classes.length > TABLE_CLASSES &&
      el("div.toolbar", searchBox("Search by class", "", search), position, earlier, later),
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
        const title = `${conceptTitle(concept)} shows in ${spelledShare(category, concept)} of ${category.name}`;
        return shadedCell("td", value, title, Math.round(100 * value) || "");
      }),
    ),
  );
  return scrollable(
    "Classes and their concepts",
    el("table.matrix", el("thead", el("tr", el("td.corner"), header)), el("tbody", rows)),
  );
}
