// How the model was trained, and which files were left out.

import { el } from "core/dom.js";
import { data } from "core/model.js";
import { lineChart } from "widgets/charts.js";
import { section } from "widgets/layout.js";
import { batched } from "widgets/lists.js";

const NOTE_TITLES = {
  skipped: "Skipped",
  duplicate: "Duplicates",
  leak: "Training images found again among the images to check on",
  warning: "Warnings",
};

const STAGE_TITLES = {
  attributes: "learning your attributes",
  heads: "on the fixed backbone",
  finetune: "adapting the backbone",
  scratch: "training the backbone",
};

const LOSS_TITLES = {
  total: "in all",
  classification: "wrong classes",
  reference: "the black box's wrong classes",
  reconstruction: "redrawing the image",
  fidelity: "differing from the black box",
  attributes: "differing from your annotations",
  rotation: "telling how it is turned",
  stability: "unsteady weights",
  anchoring: "straying from real patches",
};

function stageTitle(stage, stages) {
  const trials = stages.filter((each) => each.startsWith("trial"));
  if (trials.includes(stage)) return `trial ${trials.indexOf(stage) + 1} of ${trials.length}`;
  return stage.startsWith("final") ? "the final fit" : (STAGE_TITLES[stage] ?? stage);
}

export function trainingSection() {
  const stages = [...new Set(data.history.map(({ stage }) => stage))];
  const charts = stages.flatMap((stage) => {
    const epochs = data.history.filter((epoch) => epoch.stage === stage);
    const line = (name, read) => ({ name, points: epochs.map((epoch) => [epoch.epoch, read(epoch)]) });
    const losses = [
      ...new Set(epochs.flatMap((epoch) => Object.keys(epoch.losses).filter((name) => epoch.losses[name]))),
    ];
    const suffix = stages.length > 1 ? ` (${stageTitle(stage, stages)})` : "";
    const xLabel = "passes through the training images";
    const differs = epochs.some(({ validation }) => validation.accuracy !== validation.faithfulness);
    return [
      lineChart({
        title: `Right answers${suffix}`,
        note: "On images that were set aside during training.",
        xLabel,
        shares: true,
        series: [
          line("the model", ({ validation }) => validation.accuracy),
          line("the concepts alone", ({ validation }) => differs && validation.faithfulness),
        ],
      }),
      lineChart({
        title: `Error while learning${suffix}`,
        note: "It should fall and then level off.",
        xLabel,
        series: [
          ...losses.map((name) => line(LOSS_TITLES[name] ?? name, (epoch) => epoch.losses[name])),
          line("on images set aside", ({ validation }) => validation.loss),
        ],
      }),
    ];
  });
  return section(
    "How it was trained",
    null,
    el(
      "dl.facts",
      data.facts.map(([name, value]) => el("div", el("dt", name), el("dd", value))),
    ),
    el("div.charts", charts),
  );
}

export function notesSection() {
  const groups = Object.entries(NOTE_TITLES).map(([kind, title]) => {
    const notes = data.notes.filter((note) => note.kind === kind);
    const draw = ({ subject, message }) => el("li", el("code", subject), el("span.quiet", message));
    return (
      notes.length > 0 &&
      el(
        "details",
        el("summary", title, " ", el("span.badge", notes.length)),
        batched("ul.notes", notes, draw, 50, { name: kind }),
      )
    );
  });
  return section(
    "Files left out or in doubt",
    data.notes.length ? null : "No file was skipped or found twice.",
    groups,
  );
}
