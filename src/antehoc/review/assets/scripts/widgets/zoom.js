// An image in its own proportions, which can be enlarged and scrolled.

import { el, fill, restyle } from "core/dom.js";
import { data } from "core/model.js";
import { remembered } from "core/router.js";
import { MOST_OBLONG, casePhoto, pins } from "widgets/pictures.js";

const ZOOM_PER_TILE = 3;

/** `show(marks)` draws the pins and `centre(peak)` scrolls to a place. `layers` lie over the photo. */
export function zoomable(entry, ...layers) {
  const ratio = entry.size[0] / entry.size[1];
  const stage = el("div.stage.scrolling", { tabindex: 0, "aria-label": "The image" });
  const pinLayer = el("span");
  const photo = casePhoto(entry, pinLayer, layers);
  let marks = [];
  // A strip would be a mere line, so it starts enlarged.
  const oblong = Math.max(ratio, 1 / ratio);
  const start = oblong > MOST_OBLONG ? oblong / MOST_OBLONG : 1;
  const slider = el("input", {
    type: "range",
    min: 1,
    max: Math.max(2 * start, ZOOM_PER_TILE * Math.max(...data.tiles)),
    step: "any",
    "aria-label": "Zoom",
    oninput() {
      const middle = [
        (stage.scrollLeft + stage.clientWidth / 2) / stage.scrollWidth,
        (stage.scrollTop + stage.clientHeight / 2) / stage.scrollHeight,
      ];
      draw();
      centre(middle);
    },
  });
  const memory = remembered("zoom", { zoom: start });
  slider.value = memory.zoom;

  function draw() {
    memory.zoom = slider.valueAsNumber;
    restyle(photo, { "--ratio": ratio, "--zoom": slider.valueAsNumber });
    fill(pinLayer, pins(marks, ratio, slider.valueAsNumber));
  }
  function centre([x, y]) {
    const [left, top] = [x * stage.scrollWidth, y * stage.scrollHeight];
    stage.scrollTo(left - stage.clientWidth / 2, top - stage.clientHeight / 2);
  }
  function show(wanted) {
    marks = wanted;
    draw();
    if (marks.length) requestAnimationFrame(() => centre(marks[0].peak));
  }
  return { stage: fill(stage, photo), photo, slider: el("label.zoom", "Zoom", slider), show, centre };
}
