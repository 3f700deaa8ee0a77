// The figures that say how far the explanations can be trusted.

import { el, isShown } from "core/dom.js";
import { decimal, finePercent } from "core/format.js";
import { data, descending } from "core/model.js";
import { lineChart } from "widgets/charts.js";
import { section } from "widgets/layout.js";
import { batched } from "widgets/lists.js";

// Key, how to spell it, what it is in plain words, and what it means.
const metrics = () => [
  [
    "auc",
    (value) => value.toFixed(3),
    "area under the ROC curve",
    "How often an image of one side scores above one of the other, whatever the threshold.",
  ],
  [
    "faithfulness",
    finePercent,
    "right from the concepts alone",
    "Whether the concepts are enough to find the answer.",
  ],
  [
    "fidelity",
    finePercent,
    "agreement with the black box",
    "How often the concepts and the black box name the same class.",
  ],
  [
    "concepts_per_answer",
    (value) => value.toFixed(1),
    "concepts in a typical answer",
    "Together they carry 95% of its evidence. Fewer are easier to check.",
  ],
  [
    "intervention_accuracy",
    finePercent,
    "right with the strong concepts off",
    `Low is good: it shows that they matter. Switching off as many at random leaves ${finePercent(data.metrics.random_intervention_accuracy)}.`,
  ],
  [
    "calibration_error",
    (value) => (100 * value).toFixed(1),
    "points of misplaced confidence",
    "The average gap between how sure the model says it is and how often it is right.",
  ],
  [
    "unfamiliar_share",
    finePercent,
    "of the images are unfamiliar",
    "They are unlike the images that the model has learned from.",
  ],
  [
    "attribute_f1",
    finePercent,
    "match with your annotations",
    "How well it detects the features that people marked.",
  ],
  [
    "explanation_error",
    decimal,
    "distance from your annotations",
    "How far its concepts are from what people marked. Lower is better.",
  ],
  [
    "given_evidence_share",
    finePercent,
    "of the evidence is from annotations",
    "Any other comes from concepts that the model found itself.",
  ],
];

export function trustSection() {
  const row = ([name, score]) => el("li", name.replaceAll("_", " "), el("span.quiet", finePercent(score)));
  return section(
    "Can the explanations be trusted?",
    null,
    el("div.trust", metricList(), el("div.charts", evidenceCharts())),
    data.attributeF1.length > 0 && [
      el("h3", "The match with each attribute, worst first"),
      batched(
        "ul.mix-ups",
        descending(data.attributeF1, ([, score]) => -score),
        row,
        6,
        { name: "attributes" },
      ),
    ],
  );
}

function metricList() {
  return el(
    "div.metrics",
    metrics()
      .filter(([key]) => isShown(data.metrics[key]))
      .map(([key, spell, label, meaning]) =>
        el(
          "div",
          { title: key },
          el("p.figure", spell(data.metrics[key])),
          el("h3", label),
          data.intervals[key] && el("p.note", `${data.intervals[key].map(spell).join(" to ")}, at 95%`),
          el("p.note", meaning),
        ),
      ),
  );
}

function evidenceCharts() {
  const curve = (name, values) => ({ name, points: [...(values ?? []).entries()] });
  return [
    lineChart({
      title: "Taking the evidence away",
      note: "If the reasons shown are the real ones, removing the largest first hurts most.",
      xLabel: "concepts removed from each answer",
      shares: true,
      series: [
        curve("largest first", data.deletionCurve),
        curve("in random order", data.randomDeletionCurve),
      ],
    }),
    lineChart({
      title: "Putting concepts right",
      note: "How often it is right after its least certain concepts are set to what people marked.",
      xLabel: "concepts corrected",
      shares: true,
      series: [curve("right answers", data.correctionCurve)],
    }),
  ];
}
