// Addresses, as in `#concepts/c12` or `#images?show=mistake`, and what each view remembers for the way back.

import { fill, isShown } from "core/dom.js";
import { emptyState, heading } from "widgets/layout.js";

const FOCUSABLE = "a[href]:not([tabindex]), button, input, select, summary, [tabindex='0']";

const memories = new Map();
let shownAddress = null;
let drawings = 0;

/** What the shown view keeps under a name: its searches, sliders and how much of each list is open. */
export function remembered(name, initial = {}) {
  const memory = memoryOf(shownAddress);
  if (!memory.has(name)) memory.set(name, initial);
  return memory.get(name);
}

function memoryOf(hash) {
  if (!memories.has(hash)) memories.set(hash, new Map());
  return memories.get(hash);
}

export function currentAddress() {
  const [path, query] = location.hash.slice(1).split("?");
  const [key, ...rest] = path.split("/");
  return { key, path: rest, query: new URLSearchParams(query) };
}

function focusName(node) {
  return node.dataset.focus ?? node.getAttribute("href") ?? node.ariaLabel ?? node.tagName;
}

/** The focused element, as its name and its place among those of that name. */
function focusMark(main) {
  const focused = document.activeElement;
  if (!main.contains(focused)) return null;
  const name = focusName(focused);
  return {
    name,
    at: namesakes(main, name).indexOf(focused),
    selection: [focused.selectionStart, focused.selectionEnd],
  };
}

function namesakes(main, name) {
  return [...main.querySelectorAll(FOCUSABLE)].filter((node) => focusName(node) === name);
}

/** Draws the address's view, also when only the model has changed, and puts the reader back in place. */
export async function showView(draw) {
  const main = document.getElementById("view");
  const [isFirst, isSame, drawing] = [shownAddress === null, shownAddress === location.hash, ++drawings];
  const followedRel = !isSame && document.activeElement?.rel;
  if (!main.ariaBusy) memoryOf(shownAddress).set("place", { scroll: scrollY, focus: focusMark(main) });
  shownAddress = location.hash;
  main.ariaBusy = "true";
  let content;
  try {
    content = draw(currentAddress());
    if (content instanceof Promise) content = await content;
  } catch (error) {
    if (error instanceof TypeError) reportError(error);
    content = [heading("This cannot be shown"), emptyState(error.message)];
  }
  if (drawing !== drawings) return;
  fill(main, content).ariaBusy = null;
  const { scroll = 0, focus } = remembered("place");
  scrollTo(0, scroll);
  // Staying on "Next" lets one key leaf through the items.
  const followed = followedRel && main.querySelector(`a[rel=${followedRel}]`);
  const returned = !followed && focus && namesakes(main, focus.name)[focus.at];
  if (!isFirst && (!isSame || focus))
    (followed || returned || main.querySelector("h1")).focus({ preventScroll: true });
  if (returned && isShown(focus.selection[0])) returned.setSelectionRange(...focus.selection);
}

/** Goes to another state of the same view, such as another filter, where the reader is. */
export function replaceAddress(hash) {
  memoryOf(hash).set("place", { scroll: scrollY, focus: focusMark(document.getElementById("view")) });
  location.replace(hash);
}

/** A file has its answers at once, and a server soon. */
export function whenReady(answer, use) {
  return answer instanceof Promise ? answer.then(use) : use(answer);
}
