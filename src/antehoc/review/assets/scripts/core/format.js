// Numbers and names as people read them.

import { isShown } from "core/dom.js";

/** Only all is 100%: a share just below it gets more digits. */
export function percent(share, digits = 0) {
  if (!isShown(share)) return "–";
  const text = (100 * share).toFixed(digits);
  return Number(text) === 100 && share < 1 && digits < 3 ? percent(share, digits + 1) : `${text}%`;
}

export function finePercent(share) {
  return percent(share, 1);
}

/** A 95% interval of a share. */
export function between(interval) {
  return interval ? `${(100 * interval[0]).toFixed(1)} to ${(100 * interval[1]).toFixed(1)}` : "";
}

export function points(difference) {
  return `${difference < 0 ? "−" : "+"}${Math.abs(100 * difference).toFixed(1)}`;
}

/** What a difference's 95% interval allows one to say. */
export function clarity([low, high]) {
  return `${low <= 0 && high >= 0 ? "within chance" : "beyond chance"}: ${points(low)} to ${points(high)}`;
}

/** A probability, never rounded to certainty. */
export function chance(probability) {
  if (probability >= 0.995) return "over 99%";
  return probability < 0.005 ? "under 1%" : percent(probability);
}

export function decimal(value) {
  return (Math.abs(value) < 0.005 ? 0 : value).toFixed(2).replace("-", "−");
}

export function signed(value) {
  return value >= 0.005 ? `+${decimal(value)}` : decimal(value);
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

export function fileName(path) {
  return path.split(/[\\/]/).at(-1);
}

export function cssPercent(share) {
  return `${100 * share}%`;
}

export function joined(items, separator = ", ") {
  return items.map((item, index) => (index ? [separator, item] : item));
}

function plain(text) {
  return text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[_\s.-]+/g, " ")
    .toLowerCase();
}

/** Whether the text has all the query's words, whatever their case, accents and separators. */
export function matchesQuery(text, query) {
  const [spaced, words] = [plain(text), plain(query).trim().split(" ")];
  return words.every((word) => spaced.includes(word));
}

export const alphabetical = new Intl.Collator("en", { numeric: true }).compare;
