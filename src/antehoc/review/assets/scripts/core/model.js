// The model that the page shows. A concept or class is an object; its `index` addresses the arrays.

export let data = null;
export let concepts = [];
export let conceptsById = new Map();
export let classes = [];
export let classesByName = new Map();
export let images = [];
export let imagesByKey = new Map();
export let weights = [];
export let totalWeight = [];
export let confusions = [];
export let mixUps = [];
let cooccurrence = [];

/** `examples` maps each concept's id to its pictures, and `listed` has a row for each image. */
export function loadModel(payload, examples, listed) {
  data = payload;
  concepts = data.concepts.map((concept, index) => ({
    ...concept,
    index,
    examples: examples.get(concept.id),
  }));
  conceptsById = new Map(concepts.map((concept) => [concept.id, concept]));
  classes = data.classes.map((name, index) => ({ name, index, accuracy: data.classAccuracy[index] }));
  classesByName = new Map(classes.map((category) => [category.name, category]));
  images = listed.map(unpackImage);
  imagesByKey = new Map(images.map((image) => [image.key, image]));
  weights = classRows(unpackFloats(data.weights));
  cooccurrence = classRows(unpack(data.cooccurrence, Uint8Array));
  totalWeight = new Float64Array(concepts.length);
  for (const row of weights) {
    for (let at = 0; at < row.length; at++) totalWeight[at] += Math.abs(row[at]);
  }
  confusions = data.confusion.map(([truth, answer, count]) => ({
    truth: classesByName.get(truth),
    answer: classesByName.get(answer),
    count,
  }));
  mixUps = descending(
    confusions.filter(({ truth, answer }) => truth !== answer),
    ({ count }) => count,
  );
}

export function unpackImage(row) {
  return Object.fromEntries(data.listedFields.map((field, at) => [field, row[at]]));
}

/** By concept id. A whole image that several examples share is sent once. */
export function unpackExamples({ examples, contexts }) {
  const whole = (example) => ({ ...example, context: contexts[example.context] });
  return new Map(examples.map(([id, some]) => [id, some.map(whole)]));
}

export function unpack(base64, ArrayType) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new ArrayType(bytes.buffer);
}

export function unpackFloats({ size, values, positions }) {
  const stored = unpack(values, Float32Array);
  if (positions === null) return stored;
  const full = new Float32Array(size);
  unpack(positions, Uint32Array).forEach((position, at) => (full[position] = stored[at]));
  return full;
}

export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** A sorted copy, largest `key` first; ties keep their order. */
export function descending(items, key) {
  return [...items].sort((a, b) => key(b) - key(a));
}

/** One view a class into a flat (classes, concepts) array. */
export function classRows(flat) {
  return classes.map(({ index }) => flat.subarray(index * concepts.length, (index + 1) * concepts.length));
}

export function weightOf(category, concept) {
  return weights[category.index][concept.index];
}

/** The share of the class's training images that show the concept. */
export function shareOf(category, concept) {
  return cooccurrence[category.index][concept.index] / 100;
}

/** The concepts with a weight for this class, those that speak most for it first. */
export function conceptsOf(category) {
  const weight = (concept) => weightOf(category, concept);
  return descending(concepts.filter(weight), weight);
}

/** The classes with a weight for this concept, those that it speaks most for first. */
export function classesOf(concept) {
  const weight = (category) => weightOf(category, concept);
  return descending(classes.filter(weight), weight);
}

/** The values of the categorical attribute that the concept is one of; or null. */
export function siblingsOf({ index }) {
  const group = data.conceptGroups[index];
  const values =
    group === undefined ? [] : concepts.filter((other) => data.conceptGroups[other.index] === group);
  return values.length > 1 ? values : null;
}
