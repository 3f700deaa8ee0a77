// The kinds of edit: how each is made, and how the page asks whether it has been.

import { announce } from "core/dom.js";
import { fileName } from "core/format.js";
import { data, sum } from "core/model.js";
import { backend, openStage, record, sketch, stages } from "core/store.js";
import { conceptTitle } from "widgets/names.js";

export function keyOf({ kind, id, label }) {
  return JSON.stringify([kind, id, label]);
}

export function pendingEdit(kind, id, label) {
  return stages[openStage()].get(keyOf({ kind, id, label }));
}

export function pendingCount() {
  return sum(stages.map((stage) => stage.size));
}

export function endsStage({ kind }) {
  return ["subject", "no subject", "unban", "unforbid"].includes(kind);
}

/** While the concepts are being chosen anew, those on the page are about to go. */
export function isAwaitingConcepts() {
  return backend.isLive && data.stage !== openStage();
}

export function makeEdit(title, edit, { merge, clearsSketch = false } = {}) {
  if (isAwaitingConcepts()) return announce("Wait for the new model, or undo the last step.");
  const isOwnStage = backend.isLive && endsStage(edit);
  const stage = openStage() + Number(isOwnStage);
  const cleared = clearsSketch ? [...sketch.keys()].map((key) => [null, key, null]) : [];
  const stageCount = stage + 1 + Number(isOwnStage);
  return record(title, [[stage, keyOf(edit), edit], ...cleared], { merge, stageCount });
}

export function takeBack(title, edit, merge) {
  return record(title, [[openStage(), keyOf(edit), null]], { merge });
}

/** Makes the edit, or takes it back if it has been made. */
export function toggleEdit(title, edit) {
  const isMade = pendingEdit(edit.kind, edit.id, edit.label);
  return isMade ? takeBack(`Take back: ${title}`, edit) : makeEdit(title, edit);
}

/** What an edit keeps of its concept, which the next model may not have. */
export function about(concept) {
  const { id, signature, examples } = concept;
  return { id, signature, title: conceptTitle(concept), crop: examples[0]?.crop };
}

export function chosenName(concept) {
  const edit = pendingEdit("name", concept.id);
  return edit ? edit.name || null : concept.name;
}

/** An empty name takes the concept's own off. */
export function rename(concept, text) {
  const name = text.trim();
  const edit = { kind: "name", ...about(concept), name, was: concept.name };
  const title = name ? `Name ${concept.id} “${name}”` : `Take the name off ${concept.id}`;
  const merge = keyOf(edit);
  return name === (concept.name ?? "") ? takeBack(title, edit, merge) : makeEdit(title, edit, { merge });
}

export function labelsOf(image) {
  return pendingEdit("label", image.key)?.labels ?? image.labels;
}

export function relabel(image, labels) {
  const was = pendingEdit("label", image.key)?.was ?? image.labels;
  const edit = { kind: "label", id: image.key, image: image.image, labels, was };
  const title = `Label ${fileName(image.image)} as ${labels.join(", ") || "nothing"}`;
  return String(labels) === String(was)
    ? takeBack(title, edit)
    : makeEdit(title, edit, { merge: keyOf(edit) });
}

/** Boxes are top, left, bottom and right, as fractions. `picture` is for an image that is not of the run. */
export function setBoxes(title, { key, image }, boxes, picture, merge) {
  return record(title, [[null, key, boxes.length ? { key, image, boxes, picture } : null]], { merge });
}

export function clearSketch() {
  return record(
    "Clear the boxes",
    [...sketch.keys()].map((key) => [null, key, null]),
  );
}

/** The edit that gives the boxes so far a purpose: "teach", "ban" or "subject". */
export function sketchEdit(purpose, name) {
  const numbers = [...stages[openStage()].values()].map((edit) => edit.number ?? 0);
  const number = Math.max(data.conceptsMade, ...numbers) + 1;
  const id = purpose === "teach" ? `t${number}` : "";
  const drawing = { purpose, name, id, images: [...sketch.values()] };
  return purpose === "subject"
    ? { kind: "subject", drawing }
    : { kind: "drawing", id: `t${number}`, number, drawing };
}
