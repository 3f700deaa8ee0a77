// Building elements. Strings only ever become text nodes, so a user's names cannot become markup.

/** `el("a.card", { href }, "text", child)`. The attributes are optional; lists nest; null and false are left out. */
export function el(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return assemble(document.createElement(tag), classes, content);
}

export function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return assemble(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

function assemble(node, classes, content) {
  node.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") restyle(node, value);
    else if (isShown(value)) node.setAttribute(name, value);
  }
  return fill(node, content);
}

const watchers = new WeakMap();

/** Runs `update(node)` now and whenever the store changes. Updating in place keeps the keyboard's focus. */
export function watching(node, update) {
  node.dataset.watching = "";
  watchers.set(node, update);
  update(node);
  return node;
}

export function refreshWatchers() {
  for (const node of document.querySelectorAll("[data-watching]")) watchers.get(node)(node);
}

/** A watcher that draws `content()` anew only when `state()` has changed. */
export function following(node, state, content) {
  let drawn;
  return watching(node, () => {
    const now = JSON.stringify(state());
    if (now !== drawn) fill(node, content());
    drawn = now;
  });
}

/** A click handler that takes a double click for one, since the second would hit what has moved there. */
export function once(action) {
  return (event) => event.detail === 2 || action(event);
}

export function fill(node, ...content) {
  node.replaceChildren(...content.flat(Infinity).filter(isShown));
  return node;
}

export function isShown(value) {
  return value !== null && value !== undefined && value !== false;
}

// The content security policy refuses style attributes, but not this.
export function restyle(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
}

let announcementTimer;

/** Says briefly what just happened, on screen and to screen readers. */
export function announce(message) {
  const region = document.getElementById("announcement");
  region.textContent = message;
  clearTimeout(announcementTimer);
  announcementTimer = setTimeout(() => fill(region), 6000);
}
