// Building elements. Strings only ever become text nodes, so a user's names cannot become markup.

/** `el("a.card", { href }, "text", child)`. The attributes are optional; lists nest; null and false are left out. */
function el(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return assemble(document.createElement(tag), classes, content);
}

function svg(selector, ...content) {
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

function fill(node, ...content) {
  node.replaceChildren(...content.flat(Infinity).filter(isShown));
  return node;
}

function isShown(value) {
  return value !== null && value !== undefined && value !== false;
}

// The content security policy refuses style attributes, but not this.
function restyle(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
}

let announcementTimer;

/** Says briefly what just happened, on screen and to screen readers. */
function announce(message) {
  const region = document.getElementById("announcement");
  region.textContent = message;
  clearTimeout(announcementTimer);
  announcementTimer = setTimeout(() => fill(region), 4000);
}
