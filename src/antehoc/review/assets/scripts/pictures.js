// Crops, whole images and the marks on them.

const MOST_OBLONG = 2.5; // a thinner image is widened to this, so that it stays legible
const CLOSE_UP = 0.35; // the side of a close-up, as a share of a tile's shorter side
const PIN_GAP = 0.058; // between the centres of two pins, as a share of the longer side

function jpeg(base64, alt = "") {
  return el("img", { src: `data:image/jpeg;base64,${base64}`, alt, decoding: "async" });
}

/** Lies over an image and outlines the place where a concept was found. */
function spotlight(heat) {
  return el("img.spotlight", { src: `data:image/png;base64,${heat}`, alt: "" });
}

function placedAt([x, y]) {
  return { left: cssPercent(x), top: cssPercent(y) };
}

/** A concept's strongest crops, side by side. */
function cropStrip(concept, count) {
  return pictureStrip(
    concept.examples.map(({ crop }) => crop),
    count,
  );
}

function pictureStrip(pictures, count) {
  const crops = pictures.slice(0, count).map((picture) => jpeg(picture));
  return el("span.crops", { style: { "--count": count } }, crops.length ? crops : el("span.blank"));
}

/** A strip that leads to the concept. Its name, always beside it, is the keyboard's way there. */
function linkedCrops(concept, count) {
  return el(
    "a.plain",
    { href: conceptHref(concept), tabindex: -1, "aria-hidden": "true" },
    cropStrip(concept, count),
  );
}

/** The whole images of a concept's examples, each with the concept's place lit. */
function examplesInContext({ examples }) {
  return examples.filter((example) => "context" in example).map(exampleInContext);
}

function exampleInContext(example) {
  return el(
    "span.marked",
    { title: example.image },
    jpeg(data.contexts[example.context], `An image of ${example.label}`),
    spotlight(example.heat),
    el("span.ring", { style: placedAt(example.peak) }),
  );
}

function shownRatio({ size: [width, height] }) {
  return Math.min(MOST_OBLONG, Math.max(1 / MOST_OBLONG, width / height));
}

/** The shape of the frames around photos: that of the median image, so that few need margins. */
function usualRatio() {
  const median = descending(cases.map(shownRatio), (ratio) => ratio)[cases.length >> 1] ?? 1;
  return Math.min(1.5, Math.max(1, median));
}

/** The model saw the image in square tiles; this gives it its proportions back. */
function casePhoto(entry, ...marks) {
  return el(
    "span.marked.photo",
    { style: { "--ratio": shownRatio(entry) } },
    jpeg(entry.photo, fileName(entry.image)),
    entry.subject && subjectOutline(entry.subject.path),
    marks,
  );
}

/** Fades all that the model did not see. */
function subjectOutline(path) {
  return svg(
    "svg.outline",
    { viewBox: "0 0 1000 1000", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path.unseen", { d: `M0 0H1000V1000H0Z${path}` }),
    svg("path.edge", { d: path }),
  );
}

/** An undistorted square of a case's image around a peak. */
function closeUp(entry, peak) {
  const side = CLOSE_UP * Math.min(entry.size[0] / data.tiles[1], entry.size[1] / data.tiles[0]);
  const [width, height] = entry.size.map((length) => length / side);
  const offset = (centre, extent) => -Math.min(extent - 1, Math.max(0, centre * extent - 0.5));
  const image = jpeg(entry.photo);
  restyle(image, {
    width: cssPercent(width),
    height: cssPercent(height),
    ...placedAt([offset(peak[0], width), offset(peak[1], height)]),
  });
  return el("span.close-up", image);
}

/** Pins for `{ number, peak, tone }`. One that would hide an earlier one moves to a free spot nearby. */
function pins(entry, marks, ratio = shownRatio(entry), zoom = 1) {
  const gap = PIN_GAP / zoom;
  const [across, down] = [gap / Math.min(1, ratio), gap * Math.max(1, ratio)];
  const taken = [];
  const isFree = (spot) =>
    spot.every((share) => share > 0.02 / zoom && share < 1 - 0.02 / zoom) &&
    taken.every(([x, y]) => Math.hypot((spot[0] - x) / across, (spot[1] - y) / down) >= 1);
  return marks.map(({ number, peak, tone }) => {
    const spiral = Array.from({ length: 60 }, (_, turn) => [
      peak[0] + 0.04 * turn * across * Math.cos(turn),
      peak[1] + 0.04 * turn * down * Math.sin(turn),
    ]);
    taken.push(spiral.find(isFree) ?? peak);
    return el(`span.pin.${tone}`, { style: placedAt(taken.at(-1)), "aria-hidden": "true" }, number);
  });
}
