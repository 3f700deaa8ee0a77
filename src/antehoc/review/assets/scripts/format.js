// Numbers and names as people read them.

/** Only all is 100%: a share just below it gets more digits. */
function percent(share, digits = 0) {
  if (!isShown(share)) return "–";
  const text = (100 * share).toFixed(digits);
  return Number(text) === 100 && share < 1 && digits < 3 ? percent(share, digits + 1) : `${text}%`;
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
