// What concepts and classes are called, and links to them.

function chosenName(concept) {
  return editOf(concept).name ?? concept.name;
}

function isSuggested(concept) {
  return !chosenName(concept) && Boolean(concept.suggestion);
}

function conceptTitle(concept) {
  if (isSuggested(concept)) return `${concept.suggestion}?`;
  if (chosenName(concept)) return chosenName(concept);
  // An annotation's id is its column, as in `cell_size=small`.
  return concept.kind === "given" ? concept.id.replaceAll("_", " ").replace("=", ": ") : `Concept ${concept.id}`;
}

/** The title as an element that follows renames and bans. */
function conceptName(concept) {
  return watching(el("span.name"), (node) => {
    node.textContent = conceptTitle(concept);
    node.title = isSuggested(concept) ? "A suggested name, which nobody has checked" : "";
    node.classList.toggle("suggested", isSuggested(concept));
    node.classList.toggle("banned", editOf(concept).ban);
  });
}

function conceptHref(concept) {
  return `#concepts/${encodeURIComponent(concept.id)}`;
}

function classHref(...categories) {
  return ["#classes", ...categories.map(({ index }) => index)].join("/");
}

function conceptLink(concept) {
  return el("a", { href: conceptHref(concept) }, conceptName(concept));
}

function classLink(category) {
  return el("a", { href: classHref(category) }, category.name);
}

/** Links to the first few classes, and the number of the others. */
function classLinks(categories, most) {
  const others = categories.length - most;
  return [joined(categories.slice(0, most).map(classLink)), others > 0 && ` and ${others} more`];
}
