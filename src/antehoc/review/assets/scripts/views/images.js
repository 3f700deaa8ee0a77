// The images, doubtful ones first, by whatever the address asks for.

import { el, fill, isShown } from "core/dom.js";
import { counted, decimal, matchesQuery } from "core/format.js";
import { concepts, conceptsById, data, descending, images, imagesByKey } from "core/model.js";
import { remembered, replaceAddress, whenReady } from "core/router.js";
import { backend } from "core/store.js";
import { caseView, unpackCase } from "views/case.js";
import { fileButton } from "widgets/files.js";
import { clipped, dropdown, emptyState, heading, searchBox, section } from "widgets/layout.js";
import { batched } from "widgets/lists.js";
import { conceptTitle, imageHref, imagesHref } from "widgets/names.js";
import { framedPhoto, placedAt } from "widgets/pictures.js";

export const VERDICTS = {
  suspect_label: { tag: "span.tag.caution", word: "Label in doubt" },
  mistake: { tag: "span.tag.wrong", word: "Mistake" },
  correct: { tag: "span.tag.right", word: "Right" },
  unlabelled: { tag: "span.tag", word: "Your image" },
};
const SPLIT_NAMES = {
  test: "Test images",
  val: "Validation images",
  train: "Training images",
  all: "All images",
};
const UNSURE = 0.6;

const KINDS = {
  all: ["Everything", () => true],
  mistake: ["Mistakes", ({ verdict }) => verdict !== "correct"],
  suspect_label: ["Labels in doubt", ({ verdict }) => verdict === "suspect_label"],
  unsure: ["Unsure answers", ({ probability }) => probability < UNSURE],
  unfamiliar: ["Unfamiliar images", ({ unfamiliar }) => unfamiliar],
  correct: ["Right answers", ({ verdict }) => verdict === "correct"],
};

/** Labels in doubt, then the surest mistakes, then right answers from the least sure on. */
export function doubtfulFirst(some) {
  const doubt = ({ verdict, probability }) =>
    verdict === "correct" ? -probability : probability + Number(verdict === "suspect_label");
  return descending(some, doubt);
}

export function imagesView([key], query) {
  if (key)
    return whenReady(backend.explain(key), (explained) =>
      explained ? caseView(unpackCase(explained)) : imageList(query),
    );
  const concept = conceptsById.get(query.get("concept"));
  if (concept) return whenReady(backend.showing(concept), (ranking) => imageList(query, ranking));
  if (!query.has("like") || !backend.isLive) return imageList(query);
  return backend
    .like(...["like", "x", "y"].map((name) => query.get(name)))
    .then((ranking) => imageList(query, ranking));
}

/** `ranking` has `[key, score, x, y]` for the only images to list, in order; the place is optional. */
function imageList(query, ranking = null) {
  if (!images.length)
    return [
      heading("Images"),
      emptyState("This page has no images to explain. They were out of reach when it was made."),
    ];
  const split = query.get("split") ?? (backend.isLive && !ranking && images.some(isChecked) ? "test" : "all");
  const [, isOfKind] = Object.hasOwn(KINDS, query.get("show")) ? KINDS[query.get("show")] : KINDS.all;
  const has = (name, values) => !query.has(name) || values.includes(query.get(name));
  const ordered =
    ranking?.map(([key, score, ...spot]) => ({ ...imagesByKey.get(key), score, spot })) ??
    doubtfulFirst(images);
  const found = ordered.filter(
    (image) =>
      image.key &&
      [image.split, "all"].includes(split) &&
      isOfKind(image) &&
      has("label", image.labels) &&
      has("answer", image.answers) &&
      data.columns.every((_, at) => has(`column${at}`, [image.values[at]])),
  );
  const results = el("div");
  const tally = el("span.tally", { role: "status" });
  const memory = remembered("search", { query: "" });
  function search(text) {
    const named = found.filter(({ image }) => matchesQuery(image, text));
    memory.query = text;
    tally.textContent = counted(named.length, "image");
    fill(results, named.length ? imageCards(named, 30) : emptyState("Nothing matches."));
  }
  search(memory.query);
  return [
    heading(query.has("like") ? "Images like that spot" : "Images", imagesLead(query)),
    el("div.toolbar.filters", imageFilters(query, split)),
    el(
      "div.toolbar",
      searchBox("Search by file name", memory.query, search),
      tally,
      backend.isLive && fileButton("Explain your own image"),
    ),
    results,
  ];
}

export function isChecked({ split }) {
  return split === "test";
}

function imagesLead(query) {
  if (query.has("like"))
    return "The best matches, from the most alike on. The ring marks each image's own spot.";
  const invitation = "Open one to see the evidence, and to try what would change the answer.";
  if (backend.isLive)
    return `Doubtful ones come first. ${invitation} You can also drop any image onto this page.`;
  const mistakes = Math.round(data.metrics.images * (1 - data.metrics.accuracy));
  const held = images.filter(KINDS.mistake[1]).length;
  const all =
    held < mistakes
      ? `${held} of its ${counted(mistakes, "mistake")}`
      : `all its ${counted(mistakes, "mistake")}`;
  const rest = images.length < data.metrics.images ? " “antehoc review” shows every image." : "";
  return `This page holds ${images.length} of the ${counted(data.metrics.images, "image")} that the model was checked on, with ${all}. ${invitation}${rest}`;
}

function imageFilters(query, split) {
  /** `options` are `[value, text]`; the value null is no filter. */
  function filter(label, name, options, current = query.get(name)) {
    function choose(at) {
      const next = new URLSearchParams(query);
      if (options[at][0] === null) next.delete(name);
      else next.set(name, options[at][0]);
      replaceAddress(imagesHref(next));
    }
    return dropdown(
      label,
      options.map(([, text]) => text),
      options.findIndex(([value]) => value === current),
      choose,
    );
  }
  const anyOf = (values) => [[null, "any"], ...values.map((value) => [value, value])];
  return [
    filter(
      "Show",
      "show",
      Object.entries(KINDS).map(([kind, [title]]) => [kind, title]),
    ),
    backend.isLive && filter("Among", "split", Object.entries(SPLIT_NAMES), split),
    filter("Label", "label", anyOf(data.classes)),
    filter("Answer", "answer", anyOf(data.classes)),
    !query.has("like") &&
      filter("Concept", "concept", [
        [null, "any"],
        ...concepts.map((concept) => [concept.id, conceptTitle(concept)]),
      ]),
    data.columns.map(({ title, values }, at) =>
      filter(title, `column${at}`, anyOf(values.map(({ value }) => value))),
    ),
  ];
}

function imageCards(some, batch) {
  return batched("div.thumbnails", some, imageCard, batch, { hrefOf: imageHref });
}

function imageCard(image) {
  const [label, answer] = [image.labels, image.answers].map((names) => names.join(", ") || "nothing");
  const tags = [
    image.verdict === "suspect_label" && "label in doubt",
    image.unfamiliar && "unfamiliar",
    !image.concepts_agree && "concepts disagree",
  ];
  return el(
    "a.card",
    { href: imageHref(image), title: image.image },
    framedPhoto(image.key, image.spot?.length > 0 && el("span.ring", { style: placedAt(image.spot) })),
    image.verdict === "correct" ? clipped(answer) : [clipped(label, "Label"), clipped(answer, "Answer")],
    el(
      "p",
      isShown(image.score) && el("span.tag", decimal(image.score)),
      tags.filter(Boolean).map((word) => el("span.tag.caution", word)),
    ),
  );
}

/** Some of the images that the model was checked on, of which there are `total`. */
export function imageSection(title, belongs, total) {
  const members = doubtfulFirst(
    images.filter((image) => (!backend.isLive || isChecked(image)) && belongs(image)),
  );
  const missing = members.length < total && `This page holds ${members.length} of the ${total}.`;
  return total > 0 && section(title, missing, imageCards(members, 10));
}
