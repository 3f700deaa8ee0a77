// The first view: how good the model is, how it works, and where to go next.

const share = (value) => percent(value, 1);

// Key, how to spell it, what it is in plain words, and what it means.
const METRICS = [
  [
    "auc",
    (value) => value.toFixed(3),
    "area under the ROC curve",
    "How often an image of one side scores above one of the other, whatever the threshold.",
  ],
  [
    "faithfulness",
    share,
    "right from the concepts alone",
    "Whether the concepts are enough to find the answer.",
  ],
  [
    "fidelity",
    share,
    "agreement with the black box",
    "How often the concepts and the black box name the same class.",
  ],
  [
    "concepts_per_answer",
    (value) => value.toFixed(1),
    "concepts in a typical answer",
    "Together they carry 95% of its evidence. Fewer are easier to check.",
  ],
  [
    "intervention_accuracy",
    share,
    "right with the strong concepts off",
    `Low is good: it shows that they matter. Switching off as many at random leaves ${share(data.metrics.random_intervention_accuracy)}.`,
  ],
  [
    "calibration_error",
    (value) => (100 * value).toFixed(1),
    "points of misplaced confidence",
    "The average gap between how sure the model says it is and how often it is right.",
  ],
  [
    "unfamiliar_share",
    share,
    "of the images are unfamiliar",
    "The model found little in them that it knows.",
  ],
  [
    "attribute_f1",
    share,
    "match with your annotations",
    "How well it detects the features that people marked.",
  ],
  [
    "explanation_error",
    decimal,
    "distance from your annotations",
    "How far its concepts are from what people marked. Lower is better.",
  ],
  [
    "given_evidence_share",
    share,
    "of the evidence is from annotations",
    "Any other comes from concepts that the model found itself.",
  ],
];

const NOTE_TITLES = {
  skipped: "Skipped",
  duplicate: "Duplicates",
  leak: "Training images found again among the images to check on",
  warning: "Warnings",
};

function overviewView() {
  return [
    data.changes && el("p.callout", changeSummary(), " ", el("a", { href: "#changes" }, "See what changed")),
    el("div.hero", introduction(), workedExample()),
    findings.length > 0 &&
      section(
        "Worth a look",
        [
          "What the automatic checks doubt most. ",
          el("a", { href: "#findings" }, `See ${counted(findings.length, "finding")} with reasons`),
        ],
        el("div.cards", findings.slice(0, 4).map(findingTeaser)),
      ),
    section(
      "Can the explanations be trusted?",
      null,
      el("div.trust", metricList(), el("div.charts", evidenceCharts())),
    ),
    confusionSection(),
    trainingSection(),
    notesSection(),
  ];
}

function introduction() {
  const { accuracy, balanced_accuracy: balanced, faithfulness, fidelity, images } = data.metrics;
  // Where classes are uneven, plain accuracy can be high with a class given up, so it does not lead.
  const weakest = classesByName.get(data.weakestClass);
  const leading = weakest ? balanced : accuracy;
  const reference = data.metrics[weakest ? "reference_balanced_accuracy" : "reference_accuracy"];
  const blackBoxAnswers = faithfulness !== accuracy || cases.some((entry) => !entry.answeredByConcepts);
  const caveat = blackBoxAnswers
    ? `This model's answers come from a black box. The concepts point to the same class for ${share(fidelity)} of the images, and explain only those.`
    : "The black box learned from the same images, but cannot show its reasons.";
  const bar = (selector, label, value) =>
    el(selector, el("span", label), meter(value), el("b", share(value)));
  const [worst] = descending(data.columns, (column) => -column.worst_group.accuracy);
  const step = (href, link, rest) => el("li", el("a", { href }, link), rest);
  return el(
    "div",
    heading(
      weakest
        ? `Right on ${share(balanced)} of each class, on average`
        : `Right on ${share(accuracy)} of ${counted(images, "image")}`,
      `This model tells ${counted(classes.length, "class", "classes")} apart by looking for ` +
        `${counted(concepts.length, "concept")}: things in a picture that you can see and judge yourself.`,
    ),
    el(
      "div.versus",
      bar("p", "This model", leading),
      blackBoxAnswers
        ? !weakest && bar("p.reference", "Its concepts", faithfulness)
        : bar("p.reference", "A black box", reference),
      weakest && bar("p.weakest", ["Weakest: ", classLink(weakest)], weakest.accuracy),
      worst && bar("p.rival", el("a", { href: "#groups" }, `Worst group by ${worst.title}`), worst.worst_group.accuracy),
      el(
        "p.note",
        caveat,
        weakest
          ? ` The classes differ in size, so each counts equally here. Of all ${counted(images, "image")}, ${share(accuracy)} are right.`
          : ` With every class counting equally, however rare, this model is right on ${share(balanced)}.`,
      ),
    ),
    el(
      "ol.steps",
      step("#concepts", "See what it looks for", ", and name what you recognise."),
      cases.length > 0 && step("#images", "See why it answered as it did", ", mistakes first."),
      data.canBan && step("#findings", "Strike out what it should not rely on", "."),
      step("#review", "Save your corrections", " and send them back."),
    ),
  );
}

/** One right answer with its evidence: it teaches how to read the rest of the page. */
function workedExample() {
  const right = cases.filter(
    ({ verdict, conceptsAgree, truth }) => verdict === "correct" && conceptsAgree && truth !== data.normal,
  );
  const [entry] = descending(right, ({ probability }) => probability);
  if (!entry) return null;
  const answer = classes[entry.answer];
  const terms = unpackSum(entry);
  const contribution = ({ index }) => terms.rows[answer.index][index] * terms.activations[index];
  const evidence = listedConcepts(terms, answer)
    .filter((concept) => contribution(concept) > 0 && peakOf(terms, concept))
    .slice(0, 3)
    .map((concept, rank) => ({ concept, number: rank + 1, peak: peakOf(terms, concept), tone: "own" }));
  return el(
    "figure.worked",
    el("div.stage", casePhoto(entry, pins(entry, evidence))),
    el(
      "figcaption",
      el(
        "p",
        "One of its surest answers is ",
        el("a", { href: caseHref(entry) }, answer.name),
        evidence.length > 0 && ". It finds:",
      ),
      evidence.map(({ concept, number, peak }) =>
        el(
          "div.likeness",
          el("span.pin.own", number),
          closeUp(entry, peak),
          el("span.quiet", "is like"),
          linkedCrops(concept, 3),
          conceptLink(concept),
        ),
      ),
    ),
  );
}

function metricList() {
  return el(
    "div.metrics",
    METRICS.filter(([key]) => isShown(data.metrics[key])).map(([key, spell, label, meaning]) =>
      el(
        "div",
        { title: key },
        el("p.figure", spell(data.metrics[key])),
        el("h3", label),
        el("p.note", meaning),
      ),
    ),
  );
}

function evidenceCharts() {
  const curve = (name, values) => ({ name, points: [...(values ?? []).entries()] });
  return [
    lineChart({
      title: "Taking the evidence away",
      note: "If the reasons shown are the real ones, removing the largest first hurts most.",
      xLabel: "concepts removed from each answer",
      shares: true,
      series: [
        curve("largest first", data.deletionCurve),
        curve("in random order", data.randomDeletionCurve),
      ],
    }),
    lineChart({
      title: "Putting concepts right",
      note: "How often it is right after its least certain concepts are set to what people marked.",
      xLabel: "concepts corrected",
      shares: true,
      series: [curve("right answers", data.correctionCurve)],
    }),
  ];
}

function trainingSection() {
  const stages = [...new Set(data.history.map(({ stage }) => stage))];
  const charts = stages.flatMap((stage) => {
    const epochs = data.history.filter((epoch) => epoch.stage === stage);
    const line = (name, read) => ({ name, points: epochs.map((epoch) => [epoch.epoch, read(epoch)]) });
    const losses = [
      ...new Set(epochs.flatMap((epoch) => Object.keys(epoch.losses).filter((name) => epoch.losses[name]))),
    ];
    const suffix = stages.length > 1 ? ` (${stage})` : "";
    const xLabel = "passes through the training images";
    const differs = epochs.some(({ validation }) => validation.accuracy !== validation.faithfulness);
    return [
      lineChart({
        title: `Right answers${suffix}`,
        note: "On images that were set aside during training.",
        xLabel,
        shares: true,
        series: [
          line("the model", ({ validation }) => validation.accuracy),
          line("the concepts alone", ({ validation }) => differs && validation.faithfulness),
        ],
      }),
      lineChart({
        title: `Error while learning${suffix}`,
        note: "It should fall and then level off.",
        xLabel,
        series: [
          ...losses.map((name) => line(name, (epoch) => epoch.losses[name])),
          line("on images set aside", ({ validation }) => validation.loss),
        ],
      }),
    ];
  });
  return section(
    "How it was trained",
    null,
    el(
      "dl.facts",
      data.facts.map(([name, value]) => el("div", el("dt", name), el("dd", value))),
    ),
    el("div.charts", charts),
  );
}

function notesSection() {
  const groups = Object.entries(NOTE_TITLES).map(([kind, title]) => {
    const notes = data.notes.filter((note) => note.kind === kind);
    const draw = ({ subject, message }) => el("li", el("code", subject), el("span.quiet", message));
    return (
      notes.length > 0 &&
      el(
        "details",
        el("summary", title, " ", el("span.badge", notes.length)),
        batched("ul.notes", notes, draw, 50),
      )
    );
  });
  return section(
    "Files left out or in doubt",
    data.notes.length ? null : "No file was skipped or found twice.",
    groups,
  );
}
