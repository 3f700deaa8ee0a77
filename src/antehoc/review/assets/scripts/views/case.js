// One image: its evidence, and what the answer would be with other evidence.

import { el, fill } from "core/dom.js";
import { chance } from "core/format.js";
import { classes, classesByName, conceptsById, data, images, unpackImage } from "core/model.js";
import { remembered } from "core/router.js";
import { answersOf, peakOf, ranking, scoresAfter, unpackSum } from "core/whatif.js";
import { VERDICTS, doubtfulFirst } from "views/images.js";
import { attributePanel } from "widgets/attributes.js";
import { dropdown, heading } from "widgets/layout.js";
import { pager } from "widgets/lists.js";
import { imageHref } from "widgets/names.js";
import { flipPanel, outcomeBar } from "widgets/outcome.js";
import { listedConcepts, sumTable } from "widgets/sums.js";
import { caseViewer } from "widgets/viewer.js";

const PINS_PER_CLASS = 5;

/** A back end's explanation of an image, with the image's own facts. */
export function unpackCase(explained) {
  return { ...explained, ...unpackImage(explained.listed) };
}

export function caseView(entry) {
  const terms = unpackSum(entry);
  const answer = classes[entry.answer];
  const [favourite, runnerUp] = ranking(terms.scores);
  const others = classes.filter((category) => category !== answer);
  const labelled = entry.labels.map((name) => classesByName.get(name));
  const usualRival = data.severalLabels
    ? null
    : [favourite, ...labelled, runnerUp].find((category) => category && category !== answer);
  const memory = remembered("case", { changes: [], rival: usualRival?.index });
  const changes = new Map(
    memory.changes.filter(([id]) => conceptsById.has(id)).map(([id, value]) => [conceptsById.get(id), value]),
  );
  const viewer = caseViewer(entry, terms);
  const tables = el("div");
  const outcome = outcomeBar(terms, changes, () => replaceChanges(new Map()));
  const picker = dropdown(
    data.severalLabels ? "Also show" : "Compare with",
    others.map(({ name }) => name),
    0,
    (at) => layOut(others[at]),
  );
  let marks, sums, range;

  const trial = {
    entry,
    terms,
    changes,
    markOf: (concept) => marks.get(concept),
    light: viewer.light,
    /** `values` is a Map by concept, with null for "as found". */
    set(values) {
      for (const [concept, value] of values) {
        if (value === null) changes.delete(concept);
        else changes.set(concept, value);
      }
      draw();
    },
  };
  const attributes = attributePanel(trial);

  /** Adds a class's table, and leaves alone the slider that may be in hand. */
  function addSum(category, tone) {
    const changed = [...changes.keys()].filter(({ index }) => terms.rows[category.index][index]);
    const listed = [...new Set([...listedConcepts(terms, category), ...changed])];
    listed.forEach((concept, rank) => {
      const peak = peakOf(terms, concept);
      if (peak && !marks.has(concept)) marks.set(concept, { number: marks.size + 1, peak, tone, rank });
    });
    sums.set(category, sumTable(trial, category, listed, tone));
    tables.append(sums.get(category).node);
    viewer.show([...marks.values()].filter(({ rank }) => rank < PINS_PER_CLASS));
  }

  function layOut(rival) {
    [marks, sums, range] = [new Map(), new Map(), [0, 1e-6]];
    memory.rival = rival?.index;
    picker.lastChild.selectedIndex = others.indexOf(rival);
    fill(tables);
    addSum(answer, "own");
    for (const category of data.severalLabels ? [...answersOf(terms.scores), ...labelled] : [])
      if (!sums.has(category)) addSum(category, entry.answers.includes(category.name) ? "own" : "rival");
    if (rival && !sums.has(rival)) addSum(rival, "rival");
    draw();
  }

  function draw() {
    memory.changes = [...changes].map(([{ id }, value]) => [id, value]);
    for (const leader of answersOf(scoresAfter(terms, changes)))
      if (!sums.has(leader)) addSum(leader, "rival");
    // The scale only grows, or shrinking one bar would make the others swell.
    const levels = [...range, ...[...sums.values()].flatMap((table) => table.levels())];
    range = [Math.min(...levels), Math.max(...levels)];
    for (const part of [...sums.values(), outcome, attributes]) part.draw(range);
  }

  function replaceChanges(wanted) {
    changes.clear();
    for (const [concept, value] of wanted) changes.set(concept, value);
    const [leader] = ranking(scoresAfter(terms, changes));
    layOut(leader === answer ? usualRival : leader);
  }

  layOut(others.includes(classes[memory.rival]) ? classes[memory.rival] : usualRival);
  const guide =
    (data.severalLabels ? "A label is found if its score is above 0. " : "The highest score wins. ") +
    "Point at a row, or tap it, to see where the concept was found. Move its slider to ask " +
    "“what if?”; that does not change the model.";
  return [
    caseHeading(entry, favourite),
    el(
      "div.case",
      el("div.subject", viewer.nodes, !data.severalLabels && flipPanel(terms, replaceChanges)),
      el(
        "div",
        outcome.node,
        el("p.note", guide),
        attributes.node,
        tables,
        others.length > 1 && el("div.toolbar", picker),
      ),
    ),
  ];
}

function caseHeading(entry, favourite) {
  const { tag, word } = VERDICTS[entry.verdict];
  const lacksSubject = entry.subject?.found === false;
  const caution = (first, rest) => el("p.callout.caution", el("b", first), " ", rest);
  const endings = {
    unlabelled: ".",
    correct: ", and the label agrees.",
  };
  const ending = endings[entry.verdict] ?? [
    ", but the label says ",
    el("b", entry.labels.join(", ") || "none"),
    ".",
  ];
  return [
    heading(
      [el("span.quiet", "Answer: "), entry.answers.join(", ") || "no label"],
      [
        el(tag, word),
        ` The model is ${data.severalLabels ? "at least " : ""}${chance(entry.probability)} sure`,
        ending,
        entry.split === "train" && " It has learned from this image.",
      ],
      pager(imageHref(entry), {
        from: "#images",
        title: "All images",
        hrefs: doubtfulFirst(images).map(imageHref),
      }),
    ),
    !entry.concepts_agree &&
      caution(
        "The concepts disagree with the answer.",
        `They point to ${favourite.name}. This model's answer comes from its black box, so the evidence below does not explain it.`,
      ),
    lacksSubject &&
      caution(
        "No subject was found.",
        "The answer rests on the outlined place, which is the most like one. Do not lean on it.",
      ),
    entry.unfamiliar &&
      !lacksSubject &&
      caution(
        "This image is unfamiliar.",
        "It is unlike those that the model has learned from, so do not lean on the answer.",
      ),
  ];
}
