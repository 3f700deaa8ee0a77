// The boxes drawn so far, and what they are for.

import { announce, el, fill, following, once } from "core/dom.js";
import { chosenName, clearSketch, makeEdit, sketchEdit } from "core/edits.js";
import { fileName } from "core/format.js";
import { concepts } from "core/model.js";
import { remembered } from "core/router.js";
import { backend, openStage, sketch, stages } from "core/store.js";
import { describeEdit } from "views/review.js";
import { boxStyle } from "widgets/drawing.js";
import { emptyState, heading, section } from "widgets/layout.js";
import { imageHref } from "widgets/names.js";
import { framedPhoto, jpeg } from "widgets/pictures.js";
import { reachPreview } from "widgets/reach.js";

const PURPOSES = [
  {
    purpose: "teach",
    title: "Teach it as a concept",
    advice: "Five to ten boxes. The classes that show it will rely on it.",
    button: "Teach it",
  },
  {
    purpose: "ban",
    title: "Ban it",
    advice: "The model goes without whatever is like it, in every image.",
    button: "Ban it",
  },
  {
    purpose: "subject",
    title: "Make it the subject",
    advice:
      "About ten boxes. The model then looks at nothing else. That takes minutes, and all classes choose their concepts anew.",
    button: "Look only at this",
  },
];

export function boxesView() {
  const lead = "Box one thing in several images, and in each all there is of it. Then say what it is for.";
  return [
    heading("Boxes", lead),
    following(el("div"), () => [...sketch.values()].map(({ key, boxes }) => [key, boxes]), sketchPanel),
  ];
}

function sketchPanel() {
  if (!sketch.size)
    return emptyState(
      "None yet. Open an ",
      el("a", { href: "#images" }, "image"),
      ", and choose “Draw boxes”.",
    );
  const card = ({ key, image, boxes, picture }) =>
    el(
      "a.card",
      { href: imageHref({ key }), "aria-label": fileName(image) },
      framedPhoto(
        key,
        picture && jpeg(picture),
        boxes.map((box) => el("span.box", { style: boxStyle(box) })),
      ),
    );
  const memory = remembered("name", { name: "" });
  const oninput = () => (memory.name = name.value);
  const name = el("input", {
    type: "text",
    autocomplete: "off",
    value: memory.name,
    "data-focus": "name",
    oninput,
  });
  const reach = el("div");
  return [
    el("div.thumbnails", [...sketch.values()].map(card)),
    el(
      "div.toolbar",
      el("label.dropdown", el("span", "What is it called?"), name),
      el("button", { onclick: clearSketch }, "Clear the boxes"),
    ),
    el(
      "div.cards",
      PURPOSES.map((each) => purposePanel(each, name, reach)),
    ),
    reach,
  ];
}

function purposePanel({ purpose, title, advice, button }, nameInput, reach) {
  function nameProblem(name) {
    if (!name) return "Give it a name first.";
    const taught = [...stages[openStage()].values()].map(({ drawing }) => drawing?.name);
    const isTaken =
      taught.includes(name) || concepts.some((concept) => [concept.id, chosenName(concept)].includes(name));
    return isTaken && `There is a concept “${name}” already.`;
  }
  async function use() {
    const name = nameInput.value.trim();
    const problem = purpose === "teach" && nameProblem(name);
    if (problem) {
      nameInput.focus();
      return announce(problem);
    }
    const edit = sketchEdit(purpose, name);
    nameInput.value = remembered("name").name = "";
    await makeEdit(describeEdit(edit), edit, { clearsSketch: true });
    location.hash = backend.isLive ? "changes" : "review";
  }
  function preview() {
    fill(reach, section(`${title}: its reach`, null, reachPreview(sketchEdit(purpose, "…")))).scrollIntoView({
      block: "center",
    });
  }
  const canPreview = backend.isLive && purpose !== "subject";
  return el(
    "section.panel",
    el("h2", title),
    el("p.note", advice),
    el(
      "div.row",
      el("button.primary", { onclick: once(use) }, button),
      canPreview && el("button", { onclick: preview }, "Show its reach"),
    ),
  );
}
