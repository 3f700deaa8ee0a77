// Small line charts.

import { el, isShown, svg } from "core/dom.js";
import { percent } from "core/format.js";

const PLOT = { width: 340, height: 190, left: 42, right: 330, top: 10, bottom: 152 };
const LINE_COLOURS = 6;

/** Round values that cover a range in about four steps. */
function ticks(low, high, smallestStep) {
  const rough = Math.max(smallestStep, (high - low) / 4);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough * 0.999);
  const first = Math.floor(low / step + 1e-9);
  const count = Math.max(1, Math.ceil(high / step - 1e-9) - first);
  return Array.from({ length: count + 1 }, (_, at) => Number(((first + at) * step).toPrecision(12)));
}

export function scale(low, high, from, to) {
  return (value) => (high === low ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from));
}

/** `series` is a list of `{ name, points, dot }`, each point `[x, y]`. Null where there is nothing to draw. */
export function lineChart({ title, note, xLabel, shares, series }) {
  const lines = series
    .map((line) => ({ ...line, points: line.points.filter(([, y]) => isShown(y)) }))
    .filter(({ points }) => points.length);
  if (!lines.length) return null;
  const [xs, ys] = [0, 1].map((axis) => lines.flatMap(({ points }) => points.map((point) => point[axis])));
  const [first, last] = [Math.min(...xs), Math.max(...xs)];
  const lowest = shares ? Math.min(0.99, ...ys) : 0;
  const levels = ticks(lowest, Math.max(...ys), shares ? 0.01 : 0.001);
  const x = scale(first, last, PLOT.left, PLOT.right);
  const y = scale(levels[0], levels.at(-1), PLOT.bottom, PLOT.top);
  const spell = shares ? percent : (value) => String(Number(value.toPrecision(3)));
  const colour = (rank) => `series-${rank % LINE_COLOURS}`;
  const summary = lines.map(
    ({ name, points }) => `${name}: ${spell(points[0][1])} to ${spell(points.at(-1)[1])}`,
  );
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": summary.join("; ") },
    levels.map((level) => [
      svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y(level), y2: y(level) }),
      svg("text.level", { x: PLOT.left - 7, y: y(level) + 4 }, spell(level)),
    ]),
    ticks(first, last, 1)
      .filter((tick) => first <= tick && tick <= last)
      .map((tick) => svg("text", { x: x(tick), y: PLOT.bottom + 16 }, tick)),
    svg("text", { x: (PLOT.left + PLOT.right) / 2, y: PLOT.height - 4 }, xLabel),
    lines.map(({ points, dot = points.at(-1) }, rank) =>
      svg(
        `g.${colour(rank)}`,
        svg("polyline", { points: points.map(([across, up]) => `${x(across)},${y(up)}`).join(" ") }),
        svg("circle", { cx: x(dot[0]), cy: y(dot[1]), r: 4 }),
      ),
    ),
  );
  const legend = lines.map(({ name }, rank) => el(`span.${colour(rank)}`, name));
  return el(
    "figure.chart",
    el("figcaption", el("h3", title), el("p.note", note)),
    drawing,
    el("p.legend", legend),
  );
}
