// Between the store's edits and the review file that `antehoc edit` reads.

import { about, endsStage, keyOf } from "core/edits.js";
import { conceptsById, data } from "core/model.js";
import { backend, record, stages } from "core/store.js";

function correction({ id, signature = "" }, change) {
  return { id, name: null, ban: false, forbid: [], signature, ...change };
}

/** One stage's edits as a review of `origin`. It repeats the applied ones, so that a new training gets them too. */
export function stageReview(edits, origin) {
  const review = { ...origin, drawings: [], undone: [], undone_subject: false, then: null };
  review.concepts = [...origin.concepts];
  review.labels = [...origin.labels];
  for (const edit of edits) {
    const { kind, id, name, label, drawing } = edit;
    if (drawing) review.drawings.push(drawing);
    else if (kind === "subject") review.subject = true;
    else if (kind === "no subject") review.undone_subject = true;
    else if (kind === "label")
      review.labels.push({ image: edit.image, key: id, labels: edit.labels, was: edit.was });
    else if (kind === "name" && name) review.concepts.push(correction(edit, { name }));
    else if (kind === "name") review.undone.push(correction(edit, { name: edit.was }));
    else if (kind === "ban") review.concepts.push(correction(edit, { ban: true }));
    else if (kind === "forbid") review.concepts.push(correction(edit, { forbid: [label] }));
    else if (kind === "unban") review.undone.push(correction(edit, { ban: true }));
    else if (kind === "unforbid") review.undone.push(correction(edit, { forbid: [label] }));
  }
  return review;
}

/** A later stage is about a model that has no id yet. */
export function laterOrigin() {
  return { ...backend.origin, run: "", concepts: [], labels: [], subject: false };
}

export function reviewOf(someStages) {
  const reviews = someStages.map((stage, at) =>
    stageReview(stage.values(), at ? laterOrigin() : backend.origin),
  );
  return reviews.reduceRight((then, review) => ({ ...review, then }));
}

/** The edits in one stage of a saved review, but for those that `origin` has been through. */
function editsIn(review, origin) {
  const done = (id, has) => origin.concepts.some((each) => each.id === id && has(each));
  const edits = [];
  for (const { id, signature, name, ban, forbid = [] } of review.concepts) {
    const concept = conceptsById.get(id);
    const base = concept && review.run ? about(concept) : { id, signature, title: `Concept ${id}` };
    if (name && !done(id, (each) => each.name === name)) edits.push({ kind: "name", ...base, name });
    if (ban && !done(id, (each) => each.ban)) edits.push({ kind: "ban", ...base });
    for (const label of forbid.filter((label) => !done(id, (each) => each.forbid.includes(label))))
      edits.push({ kind: "forbid", ...base, label });
  }
  for (const { id, name, ban, forbid = [] } of review.undone ?? []) {
    const base = { id, title: `Concept ${id}` };
    if (name) edits.push({ kind: "name", ...base, name: "", was: name });
    if (ban) edits.push({ kind: "unban", ...base });
    edits.push(...forbid.map((label) => ({ kind: "unforbid", ...base, label })));
  }
  for (const { image, key, labels, was } of review.labels ?? []) {
    const isDone = origin.labels.some((each) => each.key === key && String(each.labels) === String(labels));
    if (!isDone) edits.push({ kind: "label", id: key, image, labels, was });
  }
  if (review.subject && !origin.subject) edits.push({ kind: "subject" });
  if (review.undone_subject) edits.push({ kind: "no subject" });
  (review.drawings ?? []).forEach((drawing, at) => {
    const [id, number] = [drawing.id || `opened ${at}`, Number(drawing.id?.slice(1)) || 0];
    edits.push(
      drawing.purpose === "subject" ? { kind: "subject", drawing } : { kind: "drawing", id, number, drawing },
    );
  });
  return edits;
}

function isTexts(value) {
  return Array.isArray(value) && value.every((each) => typeof each === "string");
}

/** Whether the page can show it. `antehoc edit` checks the rest. */
function isReview(review) {
  const isCorrection = ({ id, name, forbid = [] }) => isTexts([id, name ?? ""]) && isTexts(forbid);
  const isLabel = ({ image, key, labels, was }) => isTexts([image, key]) && isTexts(labels) && isTexts(was);
  const isDrawing = ({ name = "", images: drawn }) =>
    isTexts([name]) && drawn.every(({ boxes }) => boxes.length);
  return (
    [...review.concepts, ...(review.undone ?? [])].every(isCorrection) &&
    (review.labels ?? []).every(isLabel) &&
    (review.drawings ?? []).every(isDrawing) &&
    (!review.then || isReview(review.then))
  );
}

function parseReview(text, name) {
  try {
    const review = JSON.parse(text);
    if (isReview(review)) return review;
  } catch {
    // The message below says all that a reader can act on.
  }
  throw new Error(`${name} is not a review file.`);
}

/** Adds a saved review's edits to the store, as one step. Gives their number. */
export async function openReview(file) {
  const review = parseReview(await file.text(), file.name);
  if (review.format > data.reviewFormat) throw new Error(`${file.name} is from a later antehoc.`);
  if (![backend.origin.run, ...backend.ancestors].includes(review.run))
    throw new Error(`${file.name} is a review of another model.`);
  if (stages.length > 1)
    throw new Error("This review has already changed the model too much. Undo it first.");
  const opened = [];
  for (let stage = review; stage; stage = stage.then)
    opened.push(editsIn(stage, opened.length ? laterOrigin() : backend.origin));
  if (backend.isLive && opened.at(-1).some(endsStage)) opened.push([]);
  const changes = opened.flatMap((edits, stage) => edits.map((edit) => [stage, keyOf(edit), edit]));
  if (changes.length) await record(`Open ${file.name}`, changes, { stageCount: opened.length });
  return changes.length;
}

/** The name follows from the content, so a browser never has to number two different files. */
export function reviewDownload() {
  const text = `${JSON.stringify(reviewOf(stages), null, 2)}\n`;
  const hash = [...text].reduce((total, letter) => (Math.imul(total, 31) + letter.codePointAt(0)) >>> 0, 7);
  return { text, name: `review-${hash.toString(36).slice(-5)}.json` };
}
