// Crops, whole images and the marks on them.

import { el, restyle, svg } from "core/dom.js";
import { cssPercent, fileName } from "core/format.js";
import { data } from "core/model.js";
import { backend } from "core/store.js";
import { conceptHref } from "widgets/names.js";

export const MOST_OBLONG = 2.5; // a thinner image is widened to this, so that it stays legible
const CLOSE_UP = 0.35; // the side of a close-up, as a share of a tile's shorter side
const PIN_GAP = 0.062; // between the centres of two pins, as a share of the longer side

export function jpegSource(base64) {
  return `data:image/jpeg;base64,${base64}`;
}

export function jpeg(base64, alt = "") {
  return el("img", { src: jpegSource(base64), alt, decoding: "async" });
}

/** Lies over an image and outlines the place where a concept was found. */
export function spotlight(heat) {
  return el("img.spotlight", { src: `data:image/png;base64,${heat}`, alt: "" });
}

export function placedAt([x, y]) {
  return { left: cssPercent(x), top: cssPercent(y) };
}

export function outlinedCrop({ crop, outline, label }) {
  return el("span.crop", { title: label }, jpeg(crop), spotlight(outline));
}

/** A concept's strongest crops. For a class they are its own; where the page has none, each says whose it is. */
export function cropStrip(concept, count, category = null) {
  const own = category
    ? concept.examples.filter(
        ({ label }) => label.split(" + ").includes(category.name) || label === category.name,
      )
    : [];
  const crops = (own.length ? own : concept.examples).slice(0, count).map(outlinedCrop);
  if (category && !own.length) for (const crop of crops) crop.append(el("span.whose.clipped", crop.title));
  return strip(crops, count);
}

export function pictureStrip(pictures, count) {
  return strip(
    pictures.slice(0, count).map((picture) => jpeg(picture)),
    count,
  );
}

function strip(crops, count) {
  return el("span.crops", { style: { "--count": count } }, crops.length ? crops : el("span.blank"));
}

/** A strip that leads to the concept. Its name, always beside it, is the keyboard's way there. */
export function linkedCrops(concept, count, category = null) {
  return el(
    "a.plain",
    { href: conceptHref(concept), tabindex: -1, "aria-hidden": "true" },
    cropStrip(concept, count, category),
  );
}

/** The whole images of a concept's examples, each with the concept's place lit. */
export function examplesInContext({ examples }) {
  return examples.filter(({ context }) => context).map(exampleInContext);
}

function exampleInContext(example) {
  return el(
    "span.marked",
    { title: example.image },
    jpeg(example.context, `An image of ${example.label}`),
    spotlight(example.heat),
    el("span.ring", { style: placedAt(example.peak) }),
  );
}

export function shownRatio([width, height]) {
  return Math.min(MOST_OBLONG, Math.max(1 / MOST_OBLONG, width / height));
}

/** A listed image in a frame of fixed shape. The server's photos tell their proportions as they arrive. */
export function framedPhoto(key, ...marks) {
  const size = backend.sizeOf?.(key);
  const onload = ({ target }) =>
    size || restyle(photo, { "--ratio": shownRatio([target.naturalWidth, target.naturalHeight]) });
  const source = backend.photo(key);
  const image = source && el("img", { src: source, alt: "", loading: "lazy", onload });
  const photo = el("span.marked.photo", { style: { "--ratio": size ? shownRatio(size) : 1 } }, image, marks);
  return el("span.stage", photo);
}

/** The model saw the image in square tiles; this gives it its proportions back. */
export function casePhoto(entry, ...marks) {
  return el(
    "span.marked.photo",
    { style: { "--ratio": shownRatio(entry.size) } },
    el("img", { src: backend.photo(entry.key, "large"), alt: fileName(entry.image), draggable: "false" }),
    entry.subject && subjectOutline(entry.subject.path),
    marks,
  );
}

function overlay(selector, ...content) {
  return svg(
    selector,
    { viewBox: "0 0 1000 1000", preserveAspectRatio: "none", "aria-hidden": "true" },
    content,
  );
}

/** Fades all that the model did not see. */
function subjectOutline(path) {
  return overlay(
    "svg.outline",
    svg("path.unseen", { d: `M0 0H1000V1000H0Z${path}` }),
    svg("path.edge", { d: path }),
  );
}

/** An undistorted square of a case's image around a peak, with the outline of the concept's `heat`. */
export function closeUp(entry, peak, heat) {
  const side = CLOSE_UP * Math.min(entry.size[0] / data.tiles[1], entry.size[1] / data.tiles[0]);
  const [width, height] = entry.size.map((length) => length / side);
  const offset = (centre, extent) => -Math.min(extent - 1, Math.max(0, centre * extent - 0.5));
  const style = {
    width: cssPercent(width),
    height: cssPercent(height),
    ...placedAt([offset(peak[0], width), offset(peak[1], height)]),
  };
  const image = el("img", { src: backend.photo(entry.key, "large"), alt: "" });
  return el("span.close-up", el("span", { style }, image, heat && spotlight(heat)));
}

/** Pins for `{ number, peak, tone }`. Each stands clear of all the peaks, with a line to its own. */
export function pins(marks, ratio, zoom = 1) {
  const gap = PIN_GAP / zoom;
  const [across, down] = [gap / Math.min(1, ratio), gap * Math.max(1, ratio)];
  const taken = marks.map(({ peak }) => peak);
  const isFree = ([x, y]) =>
    Math.min(x, 1 - x) > across / 2 &&
    Math.min(y, 1 - y) > down / 2 &&
    taken.every((other) => Math.hypot((x - other[0]) / across, (y - other[1]) / down) >= 1);
  const placed = marks.map((mark) => {
    const spiral = Array.from({ length: 90 }, (_, turn) => [
      mark.peak[0] + (1 + 0.03 * turn) * across * Math.cos(turn - 1),
      mark.peak[1] + (1 + 0.03 * turn) * down * Math.sin(turn - 1),
    ]);
    taken.push(spiral.find(isFree) ?? mark.peak);
    return { ...mark, spot: taken.at(-1) };
  });
  const point = ([x, y]) => `${1000 * x} ${1000 * y}`;
  const lines = placed.map(({ peak, spot }) => `M${point(peak)}L${point(spot)}`).join("");
  return [
    overlay("svg.outline.leaders", svg("path", { d: lines }), svg("path", { d: lines })),
    placed.map(({ number, tone, peak, spot }) => [
      el("span.dot", { style: placedAt(peak) }),
      el(`span.pin.${tone}`, { style: placedAt(spot), "aria-hidden": "true" }, number),
    ]),
  ];
}
