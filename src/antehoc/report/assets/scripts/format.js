// Numbers and names as people read them.

function percent(share, digits = 0) {
  return share === null ? "–" : `${(100 * share).toFixed(digits)}%`;
}

/** A probability, never rounded to certainty. */
function chance(probability) {
  if (probability >= 0.995) return "over 99%";
  return probability < 0.005 ? "under 1%" : percent(probability);
}

function decimal(value) {
  return (Math.abs(value) < 0.005 ? 0 : value).toFixed(2).replace("-", "−");
}

function signed(value) {
  return value >= 0.005 ? `+${decimal(value)}` : decimal(value);
}

function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

function fileName(path) {
  return path.split(/[\\/]/).at(-1);
}

function cssPercent(share) {
  return `${100 * share}%`;
}

function joined(items, separator = ", ") {
  return items.map((item, index) => (index ? [separator, item] : item));
}

const alphabetical = new Intl.Collator("en", { numeric: true }).compare;
