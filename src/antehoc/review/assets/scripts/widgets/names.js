// What concepts and classes are called, and links to them.

import { el, fill, watching } from "core/dom.js";
import { chosenName, pendingEdit } from "core/edits.js";
import { joined } from "core/format.js";

export function isSuggested(concept) {
  return !chosenName(concept) && Boolean(concept.suggestion);
}

export function conceptTitle(concept) {
  if (isSuggested(concept)) return `${concept.suggestion}?`;
  if (chosenName(concept)) return chosenName(concept);
  // An annotation's id is its column, as in `cell_size=small`.
  return concept.kind === "given"
    ? concept.id.replaceAll("_", " ").replace("=", ": ")
    : `Concept ${concept.id}`;
}

/** The title as an element that follows renames and bans. */
export function conceptName(concept) {
  return watching(el("span.name"), (node) => {
    node.textContent = conceptTitle(concept);
    node.title = isSuggested(concept) ? "A suggested name, which nobody has checked" : "";
    node.classList.toggle("suggested", isSuggested(concept));
    node.classList.toggle("banned", Boolean(pendingEdit("ban", concept.id)));
  });
}

export function conceptHref(concept) {
  return `#concepts/${encodeURIComponent(concept.id)}`;
}

export function classHref(...categories) {
  return ["#classes", ...categories.map(({ index }) => index)].join("/");
}

export function imageHref({ key }) {
  return `#images/${key}`;
}

export function imagesHref(filters) {
  return `#images?${new URLSearchParams(filters)}`;
}

export function conceptLink(concept) {
  return el("a", { href: conceptHref(concept) }, conceptName(concept));
}

export function classLink(category) {
  return el("a", { href: classHref(category) }, category.name);
}

/** Links to the first few classes, and a button for the others. */
export function classLinks(categories, most) {
  const links = (count) => joined(categories.slice(0, count).map(classLink));
  const onclick = () => fill(node, links(categories.length)).children[most].focus();
  const others = categories.length - most;
  const node = el(
    "span",
    links(most),
    others > 0 && [" and ", el("button.link", { onclick }, `${others} more`)],
  );
  return node;
}
