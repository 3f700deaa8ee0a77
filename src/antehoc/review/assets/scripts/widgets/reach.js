// How far an edit would reach, before it is made.

import { el } from "core/dom.js";
import { counted, joined, percent } from "core/format.js";
import { classes, classesByName, conceptsById, data, descending } from "core/model.js";
import { backend } from "core/store.js";
import { awaited } from "widgets/layout.js";
import { batched } from "widgets/lists.js";
import { classLink, classLinks, conceptLink, imageHref } from "widgets/names.js";
import { framedPhoto, spotlight } from "widgets/pictures.js";

/** In a few words, from what the run has recorded. */
export function reachNote({ reach }) {
  if (!reach || !data.canBan) return null;
  const often = reach.classes.length > 0 && [
    ", often in ",
    classLinks(
      reach.classes.map((at) => classes[at]),
      2,
    ),
  ];
  return el("p.note", `A ban hides something in ${percent(reach.images)} of the images`, often, ".");
}

/** With pictures, from the server. */
export function reachPreview(edit) {
  const isLesson = edit.drawing?.purpose === "teach";
  const drawn = backend.reach(edit).then((reach) => reachPictures(reach, isLesson, edit.id));
  return awaited(drawn, "Looking through the training images.");
}

function reachPictures({ images: count, of, area, classes: reached, lost, samples }, isLesson, ownId) {
  const where = `${count.toLocaleString("en")} of ${counted(of, "training image")}`;
  const others = lost.filter((id) => id !== ownId && conceptsById.has(id)).map((id) => conceptsById.get(id));
  const row = ([name, share]) =>
    el("li", classLink(classesByName.get(name)), el("span.quiet", `${percent(share)} of its images`));
  const sample = ([key, mask]) =>
    el("a", { href: imageHref({ key }), "aria-label": "Open this image" }, framedPhoto(key, spotlight(mask)));
  return [
    el(
      "p",
      isLesson
        ? `It is found in ${where}.`
        : `It hides something in ${where}, and there ${percent(area)} of the picture on average.`,
    ),
    others.length > 0 &&
      el("p", "These concepts lie on it, and go too: ", joined(others.map(conceptLink)), "."),
    el("div.samples", samples.map(sample)),
    batched(
      "ul.mix-ups",
      descending(reached, ([, share]) => share),
      row,
      4,
      { memory: {} },
    ),
  ];
}
