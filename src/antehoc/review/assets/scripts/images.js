// The explained images, doubtful ones first.

const VERDICTS = {
  suspect_label: {
    title: "Labels to check",
    lead: "The model is confident that these belong to another class. The label may be what is wrong.",
    tag: "span.tag.caution",
    word: "Label in doubt",
  },
  mistake: {
    title: "Mistakes",
    lead: "The model's answer differs from the label.",
    tag: "span.tag.wrong",
    word: "Mistake",
  },
  correct: {
    title: "Right answers",
    lead: "Is it right for the right reasons?",
    tag: "span.tag.right",
    word: "Right",
  },
};

const caseGroups = Object.keys(VERDICTS)
  .map((verdict) => ({
    ...VERDICTS[verdict],
    members: cases.filter((entry) => entry.verdict === verdict),
    memory: {},
  }))
  .filter(({ members }) => members.length);

function caseHref(entry) {
  return `#images/${entry.index}`;
}

function imagesView(index) {
  if (cases[index]) return caseView(cases[index]);
  const omitted = data.casesOffered - cases.length;
  const omission = omitted > 0 && ` To keep this file small, ${omitted} more were left out.`;
  if (!cases.length) {
    return [
      heading("Images"),
      emptyState(
        "This page has no images to explain.",
        omission || " They were out of reach when it was made.",
      ),
    ];
  }
  const lead =
    `${cases.length} of the ${counted(data.metrics.images, "image")} that the model was checked on, doubtful ones first. ` +
    "Open one to see the evidence, and to try what would change the answer.";
  return [
    heading("Images", [lead, omission]),
    caseGroups.map(({ title, lead, members, memory }) =>
      section(
        [title, " ", el("span.badge", `${members.length} on this page`)],
        lead,
        batched("div.thumbnails", members, caseCard, 10, memory),
      ),
    ),
  ];
}

function caseCard(entry) {
  const answer = classes[entry.answer].name;
  return el(
    "a.card",
    { href: caseHref(entry) },
    el("span.stage", casePhoto(entry)),
    answer === entry.truth ? clipped(answer) : [clipped(entry.truth, "Label"), clipped(answer, "Answer")],
    !entry.conceptsAgree && el("p", el("span.tag.caution", "concepts disagree")),
  );
}

function caseSection(title, belongs) {
  const members = cases.filter(belongs);
  return members.length > 0 && section(title, null, batched("div.thumbnails", members, caseCard, 10));
}
