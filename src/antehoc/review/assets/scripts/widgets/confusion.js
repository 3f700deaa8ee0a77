// Which classes are taken for which.

import { el, fill } from "core/dom.js";
import { counted } from "core/format.js";
import { classes, confusions, descending, mixUps, sum } from "core/model.js";
import { columnHeader, rowHeader, scrollable, section, shadedCell } from "widgets/layout.js";
import { batched } from "widgets/lists.js";
import { classHref } from "widgets/names.js";

const MATRIX_CLASSES = 12;
const LARGEST_MATRIX = 60;

export function confusionSection() {
  if (!mixUps.length) return section("Mix-ups", "The model made no mistake on these images.");
  return section(
    "Mix-ups",
    "Each row is the true class and each column the model's answer, so everything off the diagonal is a " +
      "mistake. Choose one to see what separates the two classes.",
    el("div.confusion", confusionMatrix(), el("div", el("h3", "Most frequent"), mixUpList(mixUps))),
  );
}

export function mixUpList(pairs) {
  return batched(
    "ul.mix-ups",
    pairs,
    ({ truth, answer, count }) =>
      el(
        "li",
        el("a", { href: classHref(truth, answer) }, truth.name, el("span.quiet", " taken for "), answer.name),
        el("span.quiet", counted(count, "image")),
      ),
    7,
  );
}

function confusionMatrix() {
  if (classes.length <= MATRIX_CLASSES) return confusionTable(classes);
  const mistakes = classes.map(() => 0);
  for (const { truth, answer, count } of mixUps)
    for (const { index } of [truth, answer]) mistakes[index] += count;
  const worst = descending(
    classes.filter(({ index }) => mistakes[index]),
    ({ index }) => mistakes[index],
  ).slice(0, MATRIX_CLASSES);
  const table = el("div", confusionTable(worst));
  const caption = el(
    "span",
    `The ${worst.length} most confused of ${counted(classes.length, "class", "classes")}. `,
  );
  const toggle = el("button.small", { onclick }, "Show all classes");
  function onclick() {
    caption.hidden = box.classList.toggle("whole");
    toggle.textContent = caption.hidden ? "Show only the most confused" : "Show all classes";
    fill(table, confusionTable(caption.hidden ? classes : worst));
  }
  const box = el("div", table, el("p.note", caption, classes.length <= LARGEST_MATRIX && toggle));
  return box;
}

function confusionTable(shown) {
  const partial = shown.length < classes.length;
  function row(truth) {
    const answers = confusions.filter((cell) => cell.truth === truth);
    const total = sum(answers.map(({ count }) => count));
    const counts = shown.map((answer) => answers.find((cell) => cell.answer === answer)?.count ?? 0);
    const cells = shown.map((answer, at) => {
      if (!counts[at]) return el("td");
      const title = `${truth.name}: ${counts[at]} of ${total} answered ${answer.name}`;
      if (answer === truth) return shadedCell("td", counts[at] / total, title, counts[at]);
      const link = el("a", { href: classHref(truth, answer), "aria-label": title }, counts[at]);
      return shadedCell("td.wrong", (0.5 * counts[at]) / mixUps[0].count, title, link);
    });
    return el("tr", rowHeader(truth), cells, partial && el("td.quiet", total - sum(counts) || ""));
  }
  const names = [...shown.map(({ name }) => name), ...(partial ? ["any other"] : [])];
  const header = el(
    "tr",
    el("td.corner", "true class ↓  answer →"),
    names.map((name) => columnHeader(name, name)),
  );
  return scrollable("Confusion matrix", el("table.matrix", el("thead", header), el("tbody", shown.map(row))));
}
