// A case's photo, with its marks and all that can be done on it.

import { el, fill } from "core/dom.js";
import { decimal, fileName } from "core/format.js";
import { data } from "core/model.js";
import { backend } from "core/store.js";
import { peakOf } from "core/whatif.js";
import { labelPicker } from "widgets/corrections.js";
import { boxDrawing, pointOn } from "widgets/drawing.js";
import { placedAt, spotlight } from "widgets/pictures.js";
import { similarLink } from "widgets/sums.js";
import { zoomable } from "widgets/zoom.js";

/** Gives its `nodes`, `show(marks)` for the pins, and `light(concept)` for one concept's outline. */
export function caseViewer(entry, terms) {
  const beam = el("span");
  const drawing = data.canTeach && boxDrawing(entry);
  const viewer = zoomable(entry, beam, drawing?.layer);
  const spot = el("p.note", backend.isLive && "Click on the picture to find images like that spot.");

  function light(concept) {
    const peak = concept && peakOf(terms, concept);
    const heat = peak && entry.heats[concept.index];
    fill(beam, heat && spotlight(heat), peak && el("span.ring", { style: placedAt(peak) }));
    if (peak) viewer.centre(peak);
  }
  viewer.photo.addEventListener("click", (event) => {
    if (!backend.isLive || (drawing && drawing.isOn())) return;
    const point = pointOn(viewer.photo, event);
    fill(beam, el("span.ring", { style: placedAt(point) }));
    fill(spot, similarLink(entry, point, "Find images like this spot"));
  });
  function togglePins() {
    pinButton.ariaPressed = String(!viewer.photo.classList.toggle("bare"));
  }
  const pinButton = el("button.small", { onclick: togglePins, "aria-pressed": "true" }, "Pins");
  const nodes = [
    viewer.stage,
    el(
      "div.tools",
      el("div.row", viewer.slider, pinButton, drawing?.toggle),
      drawing?.help,
      spot,
      entry.subject && el("p.note", "The model saw only what is inside the outline."),
      el(
        "p.note",
        { title: entry.image },
        fileName(entry.image),
        ` · familiarity ${decimal(entry.familiarity)}`,
      ),
      entry.split !== "" && labelPicker(entry),
    ),
  ];
  return { nodes, show: viewer.show, light };
}
