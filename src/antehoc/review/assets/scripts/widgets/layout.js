// The pieces that several views are made of.

import { el, fill } from "core/dom.js";
import { cssPercent } from "core/format.js";
import { classLink } from "widgets/names.js";

export function heading(title, lead, ...above) {
  return el("header.heading", above, el("h1", { tabindex: -1 }, title), lead && el("p.lead", lead));
}

export function section(title, lead, ...content) {
  return el("section", el("h2", title), lead && el("p.note", lead), content);
}

/** One line, cut short where it must be; pointing at it shows all of `text`. */
export function clipped(text, prefix) {
  return el("p.clipped", { title: text }, prefix && el("span.quiet", prefix), text);
}

export function emptyState(...message) {
  return el("p.empty", message);
}

/** A bar for a value from -1 to 1; a negative one differs in colour. */
export function meter(value) {
  return el(value < 0 ? "span.meter.against" : "span.meter", {
    style: { "--value": cssPercent(Math.abs(value)) },
  });
}

/** A table cell shaded by a share. */
export function shadedCell(selector, share, title, content) {
  return el(
    `${selector}.shaded${share > 0.55 ? ".deep" : ""}`,
    { title, style: { "--share": share } },
    content,
  );
}

/** Lets a wide table scroll sideways, by keyboard too. */
export function scrollable(label, table) {
  return el("div.scrollable", { tabindex: 0, role: "region", "aria-label": label }, table);
}

export function searchBox(label, value, onChange) {
  const oninput = (event) => onChange(event.target.value);
  return el("input.search", { type: "search", placeholder: label, "aria-label": label, value, oninput });
}

export function dropdown(label, options, selected, onChange) {
  const select = el(
    "select",
    { "aria-label": label, onchange: () => onChange(select.selectedIndex) },
    options.map((text, index) => el("option", { selected: index === selected && "" }, text)),
  );
  return el("label.dropdown", el("span", label), select);
}

export function rowHeader(category) {
  return el("th", { scope: "row", title: category.name }, classLink(category));
}

export function columnHeader(title, label, below) {
  return el("th", { scope: "col", title }, el("span.upright", label), below);
}

/** Stands in until the promise gives what to show. */
export function awaited(promise, waiting) {
  const node = el("div", el("p.note", waiting));
  promise.then(
    (content) => fill(node, content),
    (error) => fill(node, el("p.callout.caution", error.message)),
  );
  return node;
}
