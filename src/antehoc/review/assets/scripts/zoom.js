// An image in its own proportions, which can be enlarged and scrolled.

const ZOOM_PER_TILE = 3;

/** `show(marks)` draws the pins and `centre(peak)` scrolls to a place. `beam` lies over the photo. */
function zoomable(entry, beam) {
  const ratio = entry.size[0] / entry.size[1];
  const stage = el("div.stage.scrolling", { tabindex: 0, "aria-label": "The image" });
  const pinLayer = el("span");
  const photo = casePhoto(entry, beam, pinLayer);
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
  slider.value = start;

  function draw() {
    restyle(photo, { "--ratio": ratio, "--zoom": slider.valueAsNumber });
    fill(pinLayer, pins(entry, marks, ratio, slider.valueAsNumber));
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
  return { nodes: [fill(stage, photo), el("label.zoom", "Zoom", slider)], show, centre };
}
