// The model's last step, redone in the browser: score = bias + the sum of weight × activation.

import {
  classRows,
  classes,
  concepts,
  data,
  descending,
  siblingsOf,
  sum,
  unpack,
  unpackFloats,
  weights,
} from "core/model.js";

export const SLIDER_STEPS = 100;

/** What is needed to score one image. JavaScript multiplies and adds these float32 values as doubles. */
export function unpackSum(entry) {
  const rows = entry.weights ? classRows(unpackFloats(entry.weights)) : weights;
  const activations = unpackFloats(entry.activations);
  const scores = Array.from(unpackFloats(entry.biases));
  const biases = [...scores];
  rows.forEach((row, index) => {
    for (let at = 0; at < row.length; at++) scores[index] += row[at] * activations[at];
  });
  return { rows, activations, biases, scores, peaks: unpack(entry.peaks, Uint16Array) };
}

/** Where in the image a concept is strongest, as shares of width and height; null where its slider reads 0. */
export function peakOf({ activations, peaks }, { index }) {
  return activations[index] >= 0.5 / SLIDER_STEPS
    ? [peaks[2 * index] / 65535, peaks[2 * index + 1] / 65535]
    : null;
}

/** Every class's score after `changes`, a Map from concept to activation. */
export function scoresAfter({ rows, activations, scores }, changes) {
  const moved = [...changes];
  return scores.map(
    (score, index) =>
      score +
      sum(moved.map(([concept, value]) => rows[index][concept.index] * (value - activations[concept.index]))),
  );
}

export function ranking(scores) {
  return descending(classes, ({ index }) => scores[index]);
}

/** The classes that these scores give as the answer. */
export function answersOf(scores) {
  return data.severalLabels
    ? ranking(scores).filter(({ index }) => scores[index] > 0)
    : ranking(scores).slice(0, 1);
}

export function probabilities(scores) {
  if (data.severalLabels) return scores.map((score) => 1 / (1 + Math.exp(-score)));
  const highest = Math.max(...scores);
  const odds = scores.map((score) => Math.exp(score - highest));
  const total = sum(odds);
  return odds.map((value) => value / total);
}

/** The changes that unseat the leading class with the fewest concepts, then the least movement; or null. */
export function smallestFlip(terms) {
  const [leader, ...rivals] = ranking(terms.scores);
  let best = null;
  for (const rival of rivals) {
    const lead = terms.scores[leader.index] - terms.scores[rival.index];
    const moves = cheapestMoves(levers(terms, leader, rival), lead, best?.moves.length ?? Infinity);
    if (!moves) continue;
    const distance = sum(moves.map(({ from, to }) => Math.abs(to - from)));
    if (!best || moves.length < best.moves.length || distance < best.distance) best = { moves, distance };
  }
  return best && new Map(best.moves.flatMap(movedValues));
}

/** The concepts that can help the rival, each with the `reach` it has before it meets 0 or 1. */
function levers({ rows, activations }, leader, rival) {
  const found = [];
  const [own, other] = [rows[leader.index], rows[rival.index]];
  for (let at = 0; at < activations.length; at++) {
    const slope = other[at] - own[at];
    const end = slope > 0 ? 1 : 0;
    const reach = slope * (end - activations[at]);
    const values = at < data.conceptGroups.length && siblingsOf(concepts[at]);
    if (!values) found.push({ concept: concepts[at], from: activations[at], end, slope, reach });
    else if (values[0].index === at)
      found.push(choiceLever(values, activations, (index) => other[index] - own[index]));
  }
  return found.filter(({ reach }) => reach > 0);
}

/** A categorical attribute is one lever, which moves all the way to the value that helps most. */
function choiceLever(values, activations, slopeOf) {
  const [concept] = descending(values, ({ index }) => slopeOf(index));
  const from = activations[concept.index];
  const reach = slopeOf(concept.index) - sum(values.map(({ index }) => slopeOf(index) * activations[index]));
  return { concept, values, from, end: 1, slope: reach / (1 - from), reach };
}

function movedValues(move) {
  return (
    move.values?.map((value) => [value, Number(value === move.concept)]) ?? [
      [move.concept, sliderStopBeyond(move)],
    ]
  );
}

/** Pulls the longest levers fully until one more can close the gap, and takes the steepest of those. */
function cheapestMoves(candidates, lead, mostMoves) {
  const byReach = descending(candidates, ({ reach }) => reach);
  const moves = [];
  let gap = lead;
  for (const [rank, lever] of byReach.slice(0, mostMoves).entries()) {
    if (lever.reach > gap) {
      const sufficient = byReach.slice(rank).filter(({ reach }) => reach > gap);
      const [last] = descending(sufficient, ({ slope }) => Math.abs(slope));
      return [...moves, { ...last, to: last.from + gap / last.slope }];
    }
    moves.push({ ...lever, to: lever.end });
    gap -= lever.reach;
  }
  return null;
}

// At `to` the two classes tie; the next stop of the slider decides it.
function sliderStopBeyond({ to, end }) {
  const stop = end ? Math.floor(to * SLIDER_STEPS + 1e-6) + 1 : Math.ceil(to * SLIDER_STEPS - 1e-6) - 1;
  return Math.min(1, Math.max(0, stop / SLIDER_STEPS));
}
