// What the last edit or update did.

const ANSWER_KINDS = [
  ["Now wrong", ({ truth, before }) => before === truth],
  ["Wrong in another way", ({ truth, before, after }) => before !== truth && after !== truth],
  ["Now right", ({ truth, after }) => after === truth],
];

function changeSummary() {
  const { answers, images } = data.changes;
  const [wrong, , right] = ANSWER_KINDS.map(([, isOfKind]) => answers.filter(isOfKind).length);
  return (
    `The last correction changed ${answers.length.toLocaleString("en")} of ${counted(images, "test answer")}: ` +
    `${wrong} went wrong, and ${right} came right.`
  );
}

function changesView() {
  const { figures, classes: changed, removed, added, unnamed, answers } = data.changes;
  const figureRow = ({ name, before, after }) => el("tr", el("th", { scope: "row" }, name), beforeAndAfter(before, after));
  return [
    heading("What changed", changeSummary()),
    scrollable("Figures before and after", figureTable(["", "Before", "After", "Points"], figures.map(figureRow))),
    Object.entries(unnamed).map(([id, name]) =>
      el("p.callout.caution", conceptLink(conceptsById.get(id)), ` has become something else, and is no longer called “${name}”.`),
    ),
    changed.length > 0 &&
      section(
        "By class",
        "Those that lost most come first. A class that is not listed is as it was.",
        scrollable(
          "Classes before and after",
          figureTable(["Class", "Before", "After", "Points", "Now wrong", "Now right", "Dropped", "Added"], changed.map(classChangeRow)),
        ),
      ),
    removed.length > 0 && section("Concepts that are gone", null, batched("div.cards", removed, removedCard, 12)),
    added.length > 0 &&
      section("New concepts", null, batched("div.cards", added.map((id) => conceptsById.get(id)), conceptCard, 12)),
    ANSWER_KINDS.map(([title, isOfKind]) => {
      const some = answers.filter(isOfKind);
      return some.length > 0 && section(`${title} (${some.length})`, null, batched("div.changed", some, changedAnswer, 18));
    }),
  ];
}

function figureTable(titles, rows) {
  const header = titles.map((text) => el("th", { scope: "col" }, text));
  return el("table.figures", el("thead", el("tr", header)), el("tbody", rows));
}

function beforeAndAfter(before, after) {
  const gain = isShown(before) && isShown(after) ? 100 * (after - before) : 0;
  const points = Math.abs(gain) < 0.05 ? "" : `${gain > 0 ? "+" : "−"}${Math.abs(gain).toFixed(1)}`;
  return [el("td", percent(before, 1)), el("td", el("b", percent(after, 1))), el(gain < 0 ? "td.worse" : "td", points)];
}

function classChangeRow(change) {
  const named = (id) => (conceptsById.has(id) ? conceptLink(conceptsById.get(id)) : id);
  return el(
    "tr",
    rowHeader(classesByName.get(change.name)),
    beforeAndAfter(change.accuracy_before, change.accuracy_after),
    el(change.now_wrong ? "td.worse" : "td", change.now_wrong),
    el("td", change.now_right),
    el("td", joined(change.dropped.map(named))),
    el("td", joined(change.added.map(named))),
  );
}

function removedCard({ id, name, crops }) {
  const users = data.changes.classes.filter(({ dropped }) => dropped.includes(id));
  return el(
    "article.card",
    pictureStrip(crops, 4),
    el("h3", name ?? `Concept ${id}`),
    users.length > 0 && el("p.note", "Was for ", classLinks(users.map((user) => classesByName.get(user.name)), 2)),
  );
}

function changedAnswer(answer) {
  return el(
    "figure",
    answer.picture && jpeg(answer.picture, `An image of ${answer.truth}`),
    el(
      "figcaption",
      el("p.quiet.clipped", { title: answer.image }, fileName(answer.image)),
      clipped(answer.truth, "is "),
      clipped(`${answer.before} (${chance(answer.probability_before)})`, "was "),
      clipped(`${answer.after} (${chance(answer.probability_after)})`, "now "),
    ),
  );
}
