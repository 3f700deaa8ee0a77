// "Worth a look": the audit.

import { el } from "core/dom.js";
import { chance, joined, percent } from "core/format.js";
import { classesByName, conceptsById, data } from "core/model.js";
import { CANNOT_BAN, banButton, forbidButton, subjectButton } from "widgets/corrections.js";
import { clipped, emptyState, heading, meter } from "widgets/layout.js";
import { batched } from "widgets/lists.js";
import { classLinks, conceptLink, conceptName } from "widgets/names.js";
import { cropStrip, examplesInContext, jpeg, linkedCrops, pictureStrip } from "widgets/pictures.js";
import { reachNote } from "widgets/reach.js";

const FINDING_TITLES = {
  stamp: "Looks like a stamp or watermark",
  border: "Found at the edge of the image",
  background: "Looks like background",
  companion: "A label leans on its usual companion",
  restates_class: "May only restate a class",
  single_concept: "A class hangs on one concept",
};

const CHANGE_WORDS = {
  covered: "with it covered",
  pasted: "with it pasted in",
  moved: "in other surroundings",
};

/** Without those whose concepts are all gone, which a preview still has. */
export function findings() {
  const all = data.findings.map((finding, index) => ({
    ...finding,
    title: finding.ofSurroundings
      ? "The surroundings sway the answer"
      : (FINDING_TITLES[finding.kind] ?? finding.kind),
    concepts: finding.concepts.map((id) => conceptsById.get(id)).filter(Boolean),
    classes: finding.classes.map((name) => classesByName.get(name)).filter(Boolean),
    exhibits: data.exhibits[index] ?? [],
  }));
  const standing = all.filter((finding) => finding.ofSurroundings || finding.concepts.length);
  return standing.map((finding, index) => ({ ...finding, rank: index + 1 }));
}

export function findingsView() {
  const lead =
    "Training images were changed to see what moves the answers. The largest effect comes first. " +
    "Only you can tell a shortcut from a real feature, so look at the pictures before you correct.";
  return [
    heading("Worth a look", lead),
    data.isPreview &&
      el(
        "p.callout",
        "This is the audit from before your last corrections. A new one comes with the full model.",
      ),
    findings().length
      ? [!data.canBan && el("p.callout", CANNOT_BAN), batched("ol.findings", findings(), findingCard, 12)]
      : emptyState(
          "The checks found nothing. They miss things, so ",
          el("a", { href: "#concepts" }, "look through the concepts"),
          " too.",
        ),
  ];
}

function findingCard(finding) {
  const { rank, title, reason, effect, ofSurroundings, exhibits, classes: affected } = finding;
  const [concept, ...related] = ofSurroundings ? [null, ...finding.concepts] : finding.concepts;
  return el(
    "li.finding",
    el("span.rank", rank),
    el(
      "div.words",
      el("h2", title),
      effect > 0 && el("p.effect", meter(effect), el("b", percent(effect)), " of the tried answers change"),
      el("p", reason),
      el(
        "dl.pairs",
        concept && [el("dt", "Concept"), el("dd", conceptLink(concept))],
        related.length > 0 && [el("dt", "Related"), el("dd", joined(related.map(conceptLink)))],
        affected.length > 0 && [el("dt", "Affects"), el("dd", classLinks(affected, 4))],
      ),
      ofSurroundings
        ? finding.cure.length > 0 && subjectButton()
        : concept &&
            (finding.kind === "companion"
              ? forbidButton(concept, affected[0])
              : [reachNote(concept), banButton(concept)]),
    ),
    el(
      "div.exhibits",
      concept && linkedCrops(concept, 6),
      exhibits.length > 0
        ? el("div.trials", exhibits.map(exhibitPair))
        : concept && el("div.wholes", examplesInContext(concept)),
    ),
  );
}

function exhibitPair({ change, before, after }) {
  const side = ({ picture, label, probability }, words, selector) =>
    el(
      selector,
      jpeg(picture, `An image ${words}`),
      el("figcaption", el("p.quiet", words), clipped(label), el("p.quiet", chance(probability))),
    );
  return el(
    "div.trial",
    side(before, "as it is", "figure"),
    side(after, CHANGE_WORDS[change], after.label === before.label ? "figure" : "figure.flipped"),
  );
}

export function findingTeaser({ title, ofSurroundings, exhibits, concepts: [first], classes: affected }) {
  const concept = !ofSurroundings && first;
  const pictures = exhibits.slice(0, 2).flatMap(({ before, after }) => [before.picture, after.picture]);
  return el(
    "a.card",
    { href: "#findings" },
    concept ? cropStrip(concept, 4) : pictureStrip(pictures, 4),
    el("h3", title),
    el("p.note.clipped", joined([concept && conceptName(concept), affected[0]?.name].filter(Boolean), " · ")),
  );
}
