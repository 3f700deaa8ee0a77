// The first view: how good the model is, how it works, and where to go next.

import { el } from "core/dom.js";
import { between, clarity, counted, finePercent, points } from "core/format.js";
import { classes, classesByName, concepts, data, descending, images } from "core/model.js";
import { whenReady } from "core/router.js";
import { backend } from "core/store.js";
import { peakOf, unpackSum } from "core/whatif.js";
import { unpackCase } from "views/case.js";
import { changeSummary } from "views/changes.js";
import { findingTeaser, findings } from "views/findings.js";
import { isChecked } from "views/images.js";
import { recallSection } from "views/recall.js";
import { notesSection, trainingSection } from "views/training.js";
import { trustSection } from "views/trust.js";
import { confusionSection } from "widgets/confusion.js";
import { awaited, heading, meter, section } from "widgets/layout.js";
import { classLink, conceptLink, imageHref } from "widgets/names.js";
import { casePhoto, closeUp, linkedCrops, pins, shownRatio } from "widgets/pictures.js";
import { listedConcepts } from "widgets/sums.js";

export function overviewView() {
  return [
    data.changes && el("p.callout", changeSummary(), " ", el("a", { href: "#changes" }, "See what changed")),
    el("div.hero", introduction(), workedExample()),
    findings().length > 0 &&
      section(
        "Worth a look",
        [
          "What the automatic checks doubt most. ",
          el("a", { href: "#findings" }, `See ${counted(findings().length, "finding")} with reasons`),
        ],
        el("div.cards", findings().slice(0, 4).map(findingTeaser)),
      ),
    recallSection(),
    trustSection(),
    !data.severalLabels && confusionSection(),
    trainingSection(),
    notesSection(),
  ];
}

function headlineText(leading) {
  const count = counted(data.metrics.images, data.onTrainingImages ? "training image" : "image");
  const seen = data.onTrainingImages ? "'s training images" : "";
  return {
    accuracy: `Right on ${finePercent(leading)} of ${count}`,
    balanced_accuracy: `Right on ${finePercent(leading)} of each class${seen}, on average`,
    mean_average_precision: `An average precision of ${finePercent(leading)} on ${count}`,
  }[data.headline];
}

function headlineNote() {
  const { accuracy, balanced_accuracy: balanced, fidelity, images: count } = data.metrics;
  const lead = data.leads[data.headline];
  const gap = lead
    ? ` This model's lead over it is ${points(lead.difference)} points (${clarity(lead.interval)}).`
    : "";
  const caveat = data.answersByConcepts
    ? `The black box learned from the same images, but cannot show its reasons.${gap}`
    : `This model's answers come from a black box. The concepts point to the same class for ${finePercent(fidelity)} of the images, and explain only those.`;
  const other = {
    accuracy: `With every class counting equally, however rare, it is right on ${finePercent(balanced)}.`,
    balanced_accuracy: `The classes differ in size, so each counts equally here. Of all ${counted(count, "image")}, ${finePercent(accuracy)} are right.`,
    mean_average_precision: `That says how well each label's images are ranked above the others. ${finePercent(accuracy)} of the images get all their labels and no other.`,
  }[data.headline];
  return `${caveat} ${other}${lead ? " The small figures are 95% intervals." : ""}`;
}

function introduction() {
  const { headline, metrics: figures, intervals } = data;
  const weakest = classesByName.get(data.weakestClass);
  const bar = (selector, label, value, interval) =>
    el(
      selector,
      el("span", label),
      meter(value),
      el("span.value", el("b", finePercent(value)), el("small", between(interval))),
    );
  const [worst] = descending(data.columns, (column) => -column.worst_group.accuracy);
  const step = (href, link, rest) => el("li", el("a", { href }, link), rest);
  const task = data.severalLabels
    ? `finds any of ${counted(classes.length, "label")}`
    : `tells ${counted(classes.length, "class", "classes")} apart`;
  return el(
    "div",
    heading(
      headlineText(figures[headline]),
      `This model ${task} by looking for ${counted(concepts.length, "concept")}: things in a picture that you can see and judge yourself.`,
    ),
    data.onTrainingImages &&
      el(
        "p.callout.caution",
        "The model has learned from all these images, so the figures are too good. They say little about new ones.",
      ),
    el(
      "div.versus",
      bar("p", "This model", figures[headline], intervals[headline]),
      data.answersByConcepts
        ? bar(
            "p.reference",
            "A black box",
            figures[`reference_${headline}`],
            intervals[`reference_${headline}`],
          )
        : !weakest && bar("p.reference", "Its concepts", figures.faithfulness),
      weakest &&
        bar(
          "p.weakest",
          ["Weakest: ", classLink(weakest)],
          weakest.accuracy,
          data.byClass[weakest.index]?.intervals.recall,
        ),
      worst &&
        bar(
          "p.rival",
          el("a", { href: "#groups" }, `Worst group by ${worst.title}`),
          worst.worst_group.accuracy,
          worst.worst_group.interval,
        ),
      el("p.note", headlineNote()),
    ),
    el(
      "ol.steps",
      step("#concepts", "See what it looks for", ", and name what you recognise."),
      images.length > 0 && step("#images", "See why it answered as it did", ", mistakes first."),
      data.canBan && step("#findings", "Strike out what it should not rely on", "."),
      step("#review", "Save your corrections", backend.isLive ? " as a new model." : " and send them back."),
    ),
  );
}

/** One right answer with its evidence: it teaches how to read the rest of the page. */
function workedExample() {
  const right = images.filter(
    (image) =>
      image.verdict === "correct" &&
      image.concepts_agree &&
      image.labels.length &&
      image.labels[0] !== data.normal,
  );
  const [image] = descending(right, (each) => each.probability + Number(isChecked(each)));
  if (!image) return null;
  const figure = whenReady(backend.explain(image.key), (explained) => workedFigure(unpackCase(explained)));
  return el("div.worked", figure instanceof Promise ? awaited(figure) : figure);
}

function workedFigure(entry) {
  const answer = classes[entry.answer];
  const terms = unpackSum(entry);
  const contribution = ({ index }) => terms.rows[answer.index][index] * terms.activations[index];
  const evidence = listedConcepts(terms, answer)
    .filter((concept) => contribution(concept) > 0 && peakOf(terms, concept))
    .slice(0, 3)
    .map((concept, rank) => ({ concept, number: rank + 1, peak: peakOf(terms, concept), tone: "own" }));
  return el(
    "figure",
    el("div.stage", casePhoto(entry, pins(evidence, shownRatio(entry.size)))),
    el(
      "figcaption",
      el(
        "p",
        "One of its surest answers is ",
        el("a", { href: imageHref(entry) }, answer.name),
        evidence.length > 0 && ". It finds:",
      ),
      evidence.map(({ concept, number, peak }) =>
        el(
          "div.likeness",
          el("span.pin.own", number),
          closeUp(entry, peak, entry.heats[concept.index]),
          el("span.quiet", "is like"),
          linkedCrops(concept, 2, answer),
          conceptLink(concept),
        ),
      ),
    ),
  );
}
