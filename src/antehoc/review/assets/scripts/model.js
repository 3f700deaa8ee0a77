// The run, unpacked from the page's data. A concept or class is an object; its `index` addresses the arrays.

const data = JSON.parse(document.getElementById("payload").textContent);

function unpack(base64, ArrayType) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new ArrayType(bytes.buffer);
}

function unpackFloats({ size, values, positions }) {
  const stored = unpack(values, Float32Array);
  if (positions === null) return stored;
  const full = new Float32Array(size);
  unpack(positions, Uint32Array).forEach((position, at) => (full[position] = stored[at]));
  return full;
}

function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** A sorted copy, largest `key` first; ties keep their order. */
function descending(items, key) {
  return [...items].sort((a, b) => key(b) - key(a));
}

const concepts = data.concepts.map((concept, index) => ({
  ...concept,
  index,
  examples: data.examples[index],
}));
const classes = data.classes.map((name, index) => ({ name, index, accuracy: data.classAccuracy[index] }));
const cases = data.cases.map((entry, index) => ({ ...entry, index }));
const conceptsById = new Map(concepts.map((concept) => [concept.id, concept]));
const classesByName = new Map(classes.map((category) => [category.name, category]));

/** One view a class into a flat (classes, concepts) array. */
function classRows(flat) {
  return classes.map(({ index }) => flat.subarray(index * concepts.length, (index + 1) * concepts.length));
}

const weights = classRows(unpackFloats(data.weights));
const cooccurrence = classRows(unpack(data.cooccurrence, Uint8Array));

const totalWeight = new Float64Array(concepts.length);
for (const row of weights) {
  for (let at = 0; at < row.length; at++) totalWeight[at] += Math.abs(row[at]);
}

function weightOf(category, concept) {
  return weights[category.index][concept.index];
}

/** The share of the class's training images that show the concept. */
function shareOf(category, concept) {
  return cooccurrence[category.index][concept.index] / 100;
}

/** The concepts with a weight for this class, those that speak most for it first. */
function conceptsOf(category) {
  const weight = (concept) => weightOf(category, concept);
  return descending(concepts.filter(weight), weight);
}

/** The classes with a weight for this concept, those that it speaks most for first. */
function classesOf(concept) {
  const weight = (category) => weightOf(category, concept);
  return descending(classes.filter(weight), weight);
}

const confusions = data.confusion
  .map(([truth, answer, count]) => ({
    truth: classesByName.get(truth),
    answer: classesByName.get(answer),
    count,
  }))
  .filter(({ truth, answer }) => truth && answer);

const mixUps = descending(
  confusions.filter(({ truth, answer }) => truth !== answer),
  ({ count }) => count,
);
