// Crops, whole images and the marks on them.

const MOST_OBLONG = 2.5; // a thinner image is widened to this, so that it stays legible
const CLOSE_UP = 0.35; // the side of a close-up, as a share of the image's shorter side

function jpeg(base64, alt = "") {
  return el("img", { src: `data:image/jpeg;base64,${base64}`, alt, decoding: "async" });
}

/** Lies over an image and darkens all but the place where a concept was found. */
function spotlight(heat) {
  return el("img.spotlight", { src: `data:image/png;base64,${heat}`, alt: "" });
}

function placedAt([x, y]) {
  return { left: cssPercent(x), top: cssPercent(y) };
}

/** A concept's strongest crops, side by side. */
function cropStrip(concept, count) {
  const crops = concept.examples.slice(0, count).map(({ crop }) => jpeg(crop));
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

/** The model saw the image as a square; this gives it its proportions back. */
function casePhoto(entry, ...marks) {
  const [width, height] = entry.size;
  const ratio = Math.min(MOST_OBLONG, Math.max(1 / MOST_OBLONG, width / height));
  return el(
    "span.marked.photo",
    { style: { "--ratio": ratio } },
    jpeg(entry.photo, fileName(entry.image)),
    marks,
  );
}

/** An undistorted square of a case's image around a peak. */
function closeUp(entry, peak) {
  const side = CLOSE_UP * Math.min(...entry.size);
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

/** Numbered pins for `{ number, peak, tone }`. Pins on the same spot step aside, towards the middle. */
function pins(marks) {
  return marks.map(({ number, peak, tone }, rank) => {
    const earlier = marks.slice(0, rank).filter((other) => String(other.peak) === String(peak)).length;
    const style = { ...placedAt(peak), "--aside": peak[0] < 0.5 ? earlier : -earlier };
    return el(`span.pin.${tone}`, { style, "aria-hidden": "true" }, number);
  });
}
