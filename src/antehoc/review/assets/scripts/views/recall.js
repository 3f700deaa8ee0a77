// What each class's answer is worth, and what another threshold would give.

import { el } from "core/dom.js";
import { between, finePercent } from "core/format.js";
import { classesByName, data, descending } from "core/model.js";
import { lineChart } from "widgets/charts.js";
import { rowHeader, scrollable, section } from "widgets/layout.js";
import { batched } from "widgets/lists.js";

export function recallSection() {
  const rows = descending(data.byClass, ({ recall }) => -(recall ?? 2));
  const shown = data.severalLabels ? rows.filter(({ name }) => operatingPointOf(name)) : rows;
  const titles = ["Class", "Images", "Recall", "Precision", "False alarms"];
  const [body, more] = batched("tbody", rows, recallRow, 8, { name: "recall" });
  const header = el(
    "thead",
    el(
      "tr",
      titles.map((text) => el("th", { scope: "col" }, text)),
    ),
  );
  return (
    rows.length > 0 &&
    section(
      "Class by class",
      "Recall is the share of a class's images that get its answer, and precision the share of those answers that are " +
        "right. False alarms are among the other images. The weakest come first, with 95% intervals.",
      data.operatingPoints.map(operatingNote),
      el(
        "div.trust",
        el("div.metrics-table", scrollable("Recall and precision", el("table.figures", header, body)), more),
        el("div.charts", shown.map(recallChart)),
      ),
    )
  );
}

function operatingPointOf(name) {
  return data.operatingPoints.find(({ label }) => label === name);
}

function operatingNote(point) {
  return el(
    "p.callout",
    el("b", `${point.label} is set for a recall of ${finePercent(point.wanted)}. `),
    `On held-out images that took its recall from ${finePercent(point.recall_before)} to ${finePercent(point.recall)}, ` +
      `and its false alarms from ${finePercent(point.false_alarms_before)} to ${finePercent(point.false_alarms)}.`,
  );
}

function recallRow(figures) {
  const cell = (name) =>
    el("td", el("b", finePercent(figures[name])), " ", el("small.quiet", between(figures.intervals[name])));
  return el(
    "tr",
    rowHeader(classesByName.get(figures.name)),
    el("td", figures.images),
    ["recall", "precision", "false_alarms"].map(cell),
  );
}

export function recallChart({ name, curve, recall, false_alarms: falseAlarms }) {
  return (
    curve &&
    lineChart({
      title: `Finding ${name}`,
      note: "A lower threshold finds more, and raises more false alarms. The dot is this model's.",
      xLabel: "false alarms, in percent",
      shares: true,
      series: [
        {
          name: "recall",
          points: curve.map(([across, up]) => [100 * across, up]),
          dot: [100 * falseAlarms, recall],
        },
      ],
    })
  );
}
