// What an image's answer is as the sliders move, and what would change it.

import { el, fill } from "core/dom.js";
import { chance, decimal, joined } from "core/format.js";
import { data, siblingsOf } from "core/model.js";
import { answersOf, probabilities, ranking, scoresAfter, smallestFlip } from "core/whatif.js";
import { batched } from "widgets/lists.js";
import { conceptLink } from "widgets/names.js";
import { linkedCrops } from "widgets/pictures.js";

/** Stays in sight while the sliders move. */
export function outcomeBar(terms, changes, reset) {
  const verdict = el("p", { role: "status" });
  const undo = el("button.small", { onclick: reset }, "Reset");
  const node = el("div.outcome", verdict, undo);
  const names = (scores) =>
    String(
      answersOf(scores)
        .map(({ index }) => index)
        .sort(),
    );
  function draw() {
    const scores = scoresAfter(terms, changes);
    const [leader, second] = ranking(scores);
    const chances = probabilities(scores);
    const likelihood = ({ index }) => el("data", { value: chances[index] }, chance(chances[index]));
    const lead = second && decimal(scores[leader.index] - scores[second.index]);
    const shortfall = leader.name === data.normal && `, whose evidence falls short by ${lead}`;
    const found = answersOf(scores).map((category) => [
      el("b", category.name),
      " (",
      likelihood(category),
      ")",
    ]);
    const subject = data.answersByConcepts ? "the answer is " : "the concepts point to ";
    const start = changes.size ? "With your changes, " : "As it stands, ";
    if (data.severalLabels)
      fill(verdict, el("span", start, found.length ? ["it finds ", joined(found)] : "it finds no label"));
    else
      fill(
        verdict,
        el("span", start, subject, found),
        second && el("span.note", "Next comes ", second.name, " (", likelihood(second), ")", shortfall),
      );
    node.classList.toggle("flipped", names(scores) !== names(terms.scores));
    undo.ariaDisabled = String(!changes.size);
  }
  return { node, draw };
}

export function flipPanel(terms, applyChanges) {
  const flip = smallestFlip(terms);
  const title = el("h2", "The smallest change that flips it");
  if (!flip)
    return el("div.panel.flip", title, el("p", "No setting of the concepts leads to another class."));
  const [winner] = ranking(scoresAfter(terms, flip));
  const moves = [...flip]
    .filter(([concept, value]) => value || !siblingsOf(concept))
    .map(([concept, value]) =>
      el(
        "li",
        linkedCrops(concept, 1),
        el(
          "span",
          conceptLink(concept),
          ` from ${decimal(terms.activations[concept.index])} to `,
          el("b", decimal(value)),
        ),
      ),
    );
  return el(
    "div.panel.flip",
    title,
    moves.length > 1 && el("p.note", `No single change is enough. It takes ${moves.length}:`),
    batched("ul", moves, (move) => move, 4),
    el(
      "p",
      data.answersByConcepts ? "The answer becomes " : "The concepts then point to ",
      el("b", winner.name),
      ".",
    ),
    el("button", { onclick: () => applyChanges(flip) }, "Try it"),
  );
}
