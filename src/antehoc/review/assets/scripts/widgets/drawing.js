// Drawing boxes on an image, by mouse, finger or keyboard.

import { el, fill, following, restyle, watching } from "core/dom.js";
import { setBoxes } from "core/edits.js";
import { counted, cssPercent } from "core/format.js";
import { remembered } from "core/router.js";
import { sketch } from "core/store.js";
import { placedAt } from "widgets/pictures.js";

const SMALLEST_BOX = 4; // pixels on the screen
const KEY_STEP = 0.02;
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

export function boxStyle([top, left, bottom, right]) {
  return { ...placedAt([left, top]), width: cssPercent(right - left), height: cssPercent(bottom - top) };
}

function withinImage(share) {
  return Number(Math.min(1, Math.max(0, share)).toFixed(4));
}

/** Where a pointer is on an element, as fractions across and down. */
export function pointOn(node, { clientX, clientY }) {
  const { left, top, width, height } = node.getBoundingClientRect();
  return [withinImage((clientX - left) / width), withinImage((clientY - top) / height)];
}

/** Gives the `layer` to lay over the photo, and the `tools` to show beside it. */
export function boxDrawing(entry) {
  const memory = remembered("drawing", { isOn: sketch.size > 0 });
  const boxes = () => sketch.get(entry.key)?.boxes ?? [];
  const keep = (title, wanted, merge) =>
    setBoxes(title, entry, wanted, entry.split ? "" : entry.photo, merge);
  const drawn = el("span");
  const band = el("span.box", { hidden: "" });
  let start = null;

  function spanned(event) {
    const [x, y] = pointOn(layer, event);
    return [Math.min(y, start[1]), Math.min(x, start[0]), Math.max(y, start[1]), Math.max(x, start[0])];
  }
  function onpointerdown(event) {
    if (!memory.isOn || event.button || event.target.closest("button")) return;
    start = pointOn(layer, event);
    layer.setPointerCapture(event.pointerId);
  }
  function onpointermove(event) {
    band.hidden = !start;
    if (start) restyle(band, boxStyle(spanned(event)));
  }
  function onpointerup(event) {
    const box = start && spanned(event);
    onpointercancel();
    const side =
      box && Math.min((box[2] - box[0]) * layer.offsetHeight, (box[3] - box[1]) * layer.offsetWidth);
    if (side >= SMALLEST_BOX) keep("Draw a box", [...boxes(), box]);
  }
  function onpointercancel() {
    start = null;
    band.hidden = true;
  }
  const layer = el(
    "span.canvas",
    { onpointerdown, onpointermove, onpointerup, onpointercancel },
    drawn,
    band,
  );

  function boxNode(at) {
    const remove = () => keep("Remove a box", boxes().toSpliced(at, 1));
    function onkeydown(event) {
      if (["Delete", "Backspace"].includes(event.key)) return remove();
      if (!ARROWS[event.key]) return;
      event.preventDefault();
      const [down, across] = ARROWS[event.key].map((sign) => sign * KEY_STEP);
      const moves = event.shiftKey ? [0, 0, down, across] : [down, across, down, across];
      node.box = node.box.map((edge, side) => withinImage(edge + moves[side]));
      if (node.box[2] > node.box[0] && node.box[3] > node.box[1])
        keep("Move a box", boxes().with(at, node.box), `${entry.key} ${at}`);
      else node.box = boxes()[at];
    }
    const label = `Box ${at + 1}. Arrows move it, Shift and arrows resize it, and Delete removes it.`;
    const cross = el("button", { onclick: remove, tabindex: -1, "aria-label": "Remove this box" }, "×");
    const node = el("span.box", { tabindex: 0, role: "group", "aria-label": label, onkeydown }, cross);
    return node;
  }
  watching(drawn, () => {
    if (drawn.children.length !== boxes().length)
      fill(
        drawn,
        boxes().map((_, at) => boxNode(at)),
      );
    boxes().forEach((box, at) => restyle(Object.assign(drawn.children[at], { box }), boxStyle(box)));
  });

  async function addByKeyboard() {
    await keep("Draw a box", [...boxes(), [0.4, 0.4, 0.6, 0.6]]);
    drawn.lastChild?.focus();
  }
  const toggle = el("button.small", { onclick: () => turn(!memory.isOn) }, "Draw boxes");
  const help = el(
    "p.note",
    "Drag around the thing, or ",
    el("button.link", { onclick: addByKeyboard }, "add a box to move with the arrow keys"),
    ". ",
    following(
      el("span"),
      () => sketch.size,
      () =>
        sketch.size > 0 && el("a", { href: "#boxes" }, `Use the boxes on ${counted(sketch.size, "image")}`),
    ),
  );
  function turn(isOn) {
    memory.isOn = isOn;
    toggle.ariaPressed = String(isOn);
    help.hidden = !isOn;
    layer.classList.toggle("drawing", isOn);
  }
  turn(memory.isOn);
  return { layer, toggle, help, isOn: () => memory.isOn };
}
