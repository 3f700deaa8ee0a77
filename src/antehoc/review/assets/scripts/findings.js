// "Worth a look": the audit.

const FINDING_TITLES = {
  stamp: "Looks like a stamp or watermark",
  border: "Found at the edge of the image",
  background: "Looks like background",
  restates_class: "May only restate a class",
  single_concept: "A class hangs on one concept",
};

const findings = data.findings.map((finding, index) => ({
  ...finding,
  rank: index + 1,
  title: FINDING_TITLES[finding.kind] ?? finding.kind,
  concepts: finding.concepts.map((id) => conceptsById.get(id)).filter(Boolean),
  classes: finding.classes.map((name) => classesByName.get(name)).filter(Boolean),
}));

const findingsMemory = {};

function findingsView() {
  const lead =
    "Automatic checks for things that a model should not rely on, most urgent first. They are hints: " +
    "you know the subject, so look at the pictures, and leave alone what shows a real feature.";
  return [
    heading("Worth a look", lead),
    findings.length
      ? [
          !data.canBan && el("p.callout", CANNOT_BAN),
          batched("ol.findings", findings, findingCard, 12, findingsMemory),
        ]
      : emptyState(
          "The checks found nothing. They miss things, so ",
          el("a", { href: "#concepts" }, "look through the concepts"),
          " too.",
        ),
  ];
}

function findingCard({ rank, title, reason, concepts: [concept, ...related], classes: affected }) {
  return el(
    "li.finding",
    el("span.rank", rank),
    el(
      "div.words",
      el("h2", title),
      el("p", reason),
      el(
        "dl.pairs",
        concept && [el("dt", "Concept"), el("dd", conceptLink(concept))],
        related.length > 0 && [el("dt", "Related"), el("dd", joined(related.map(conceptLink)))],
        affected.length > 0 && [el("dt", "Affects"), el("dd", classLinks(affected, 4))],
      ),
      concept && banButton(concept),
    ),
    concept && el("div.exhibits", linkedCrops(concept, 6), el("div.wholes", examplesInContext(concept))),
  );
}

function findingTeaser({ title, concepts: [concept], classes: affected }) {
  return el(
    "a.card",
    { href: concept ? conceptHref(concept) : "#findings" },
    concept && cropStrip(concept, 4),
    el("h3", title),
    el("p.note.clipped", joined([concept && conceptName(concept), affected[0]?.name].filter(Boolean), " · ")),
  );
}
