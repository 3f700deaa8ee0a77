// One class's score as a staircase of bars, with a slider for each concept.

import { el, fill, restyle } from "core/dom.js";
import { counted, cssPercent, decimal, signed } from "core/format.js";
import { concepts, data, descending, siblingsOf, sum } from "core/model.js";
import { backend } from "core/store.js";
import { SLIDER_STEPS } from "core/whatif.js";
import { withoutConcepts } from "views/classes.js";
import { scale } from "widgets/charts.js";
import { classLink, conceptLink, conceptTitle, imagesHref } from "widgets/names.js";
import { closeUp, linkedCrops } from "widgets/pictures.js";

/** The concepts that get a row of their own: the largest terms, then largest contribution first. */
export function listedConcepts({ rows, activations }, category) {
  const row = rows[category.index];
  const contribution = ({ index }) => row[index] * activations[index];
  const used = concepts.filter(({ index }) => row[index]);
  const largest = descending(used, (concept) => Math.abs(contribution(concept)));
  return descending(largest.slice(0, data.listedConcepts), contribution);
}

/**
 * `trial` is the state of the image's view: `{ entry, terms, changes, set, markOf, light }`.
 * Gives the element, the levels that its steps reach, and a way to draw them within a range.
 */
export function sumTable(trial, category, listed, tone) {
  const { terms, changes } = trial;
  const row = terms.rows[category.index];
  const strength = (concept) => changes.get(concept) ?? terms.activations[concept.index];
  const contribution = (concept) => row[concept.index] * strength(concept);
  const folded = concepts.filter((concept) => row[concept.index] && !listed.includes(concept));
  const sliders = listed.map((concept) => sliderCell(trial, concept, category, strength));
  const steps = [
    sumStep("div.term.slight", el("span.what", "Starting score"), () => terms.biases[category.index]),
    ...listed.map((concept, at) => sumStep("div.term", sliders[at].node, () => contribution(concept))),
    folded.length > 0 &&
      sumStep("div.term.slight", el("span.what", `All others (${counted(folded.length, "concept")})`), () =>
        sum(folded.map(contribution)),
      ),
  ].filter(Boolean);
  const total = sumStep("div.term.total", el("span.what", "Score"));
  const isLabel = trial.entry.labels.includes(category.name);
  const title = el(
    "h2",
    el("span.quiet", "For "),
    classLink(category),
    isLabel && el("span.tag", "the label"),
  );
  const legend = el(
    "div.term.captions",
    el("div.what.evidence", el("span", "Here"), el("span", "Its examples"), el("span", "Strength")),
    el("span", "Adds to the score"),
  );

  function levels() {
    let level = 0;
    return [0, ...steps.map(({ amount }) => (level += amount()))];
  }
  function draw(range) {
    const reached = levels();
    steps.forEach((step, at) => step.draw(reached[at], reached[at + 1], range, signed));
    total.draw(0, reached.at(-1), range, decimal);
    for (const slider of sliders) slider.draw();
  }
  const node = el(
    `section.sum.${tone}`,
    title,
    listed.length ? legend : el("p.note", withoutConcepts(category)),
    steps.map((step) => step.node),
    total.node,
  );
  return { node, levels, draw };
}

function sumStep(selector, label, amount) {
  const bar = el("span.bar");
  const track = el("span.track", bar);
  const figure = el("data");
  function draw(from, to, [low, high], spell) {
    const along = scale(low, high, 0, 1);
    restyle(track, {
      "--zero": cssPercent(along(0)),
      "--from": cssPercent(along(Math.min(from, to))),
      "--length": cssPercent(Math.abs(along(to) - along(from))),
    });
    bar.classList.toggle("against", to < from);
    figure.value = to - from;
    figure.textContent = spell(to - from);
  }
  return { node: el(selector, label, track, figure), amount, draw };
}

function sliderCell(trial, concept, category, strength) {
  const { entry, terms, changes } = trial;
  const weight = terms.rows[category.index][concept.index];
  const mark = trial.markOf(concept);
  const found = terms.activations[concept.index];
  const reading = el("span.reading");
  const slider = el("input", {
    type: "range",
    min: 0,
    max: 1,
    step: 1 / SLIDER_STEPS,
    "aria-label": `Strength of ${conceptTitle(concept)}`,
    "data-concept": concept.id,
    oninput: () => trial.set(new Map([[concept, slider.valueAsNumber]])),
  });
  const node = el(
    "div.what.evidence",
    {
      onpointerenter: () => trial.light(concept),
      // A finger leaves as soon as it has tapped.
      onpointerleave: ({ pointerType }) => pointerType === "mouse" && trial.light(null),
      onfocusin: () => trial.light(concept),
      onfocusout: () => trial.light(null),
    },
    el(
      "span.here",
      mark
        ? [
            similarLink(entry, mark.peak, closeUp(entry, mark.peak, entry.heats[concept.index])),
            el(`span.pin.${mark.tone}`, mark.number),
          ]
        : el("span.blank", "not found"),
    ),
    linkedCrops(concept, 2, category),
    el("div.control", conceptLink(concept), !siblingsOf(concept) && slider, reading),
  );
  function draw() {
    slider.value = strength(concept);
    fill(
      reading,
      el(changes.has(concept) ? "mark" : "span", decimal(strength(concept))),
      ` × weight ${decimal(weight)}`,
      changes.has(concept) && ` (was ${decimal(found)})`,
    );
  }
  return { node, draw };
}

/** With a server, `content` leads to the images that have a patch like the one at `[x, y]`. */
export function similarLink({ key }, [x, y], content) {
  const href = imagesHref({ like: key, x: x.toFixed(3), y: y.toFixed(3) });
  return backend.isLive ? el("a", { href, title: "Find images like this spot" }, content) : content;
}
