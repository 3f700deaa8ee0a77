// One image: its evidence, and what the answer would be with other evidence.

const PINS_PER_CLASS = 5;

function caseView(entry) {
  const terms = unpackSum(entry);
  const answer = classes[entry.answer];
  const [favourite, runnerUp] = ranking(terms.scores);
  const others = classes.filter((category) => category !== answer);
  const changes = new Map();
  const beam = el("span");
  const viewer = zoomable(entry, beam);
  const tables = el("div");
  const picker = el("div.toolbar");
  const outcome = outcomeBar(entry, terms, changes, () => applyChanges(new Map()));
  const usualRival = [favourite, classesByName.get(entry.truth), runnerUp].find(
    (category) => category && category !== answer,
  );
  let rival, marks, sums, range;

  const trial = {
    entry,
    terms,
    changes,
    markOf: (concept) => marks.get(concept),
    set(concept, value) {
      changes.set(concept, value);
      draw();
    },
    light(concept) {
      const peak = concept && peakOf(terms, concept);
      const heat = peak && entry.heats[concept.index];
      fill(beam, heat && spotlight(heat), peak && el("span.ring", { style: placedAt(peak) }));
      if (peak) viewer.centre(peak);
    },
  };

  function layOut() {
    const sides = [
      { category: answer, tone: "own" },
      { category: rival, tone: "rival" },
    ].filter(({ category }) => category);
    for (const side of sides) {
      const changed = [...changes.keys()].filter(({ index }) => terms.rows[side.category.index][index]);
      side.listed = [...new Set([...listedConcepts(terms, side.category), ...changed])];
    }
    marks = new Map();
    for (const { listed, tone } of sides) {
      for (const concept of listed) {
        const peak = peakOf(terms, concept);
        if (peak && !marks.has(concept)) marks.set(concept, { number: marks.size + 1, peak, tone });
      }
    }
    const pinned = new Set(
      sides.flatMap(({ listed }) => listed.slice(0, PINS_PER_CLASS).map((concept) => marks.get(concept))),
    );
    sums = sides.map(({ category, listed, tone }) => sumTable(trial, category, listed, tone));
    range = [0, 1e-6];
    viewer.show([...pinned].filter(Boolean));
    fill(
      tables,
      sums.map(({ node }) => node),
    );
    draw();
  }

  function draw() {
    // The scale only grows, or shrinking one bar would make the others swell.
    const levels = [...range, ...sums.flatMap((table) => table.levels())];
    range = [Math.min(...levels), Math.max(...levels)];
    for (const table of sums) table.draw(range);
    outcome.draw();
  }

  function offerRivals() {
    const choose = (at) => {
      rival = others[at];
      layOut();
    };
    fill(
      picker,
      others.length > 1 &&
        dropdown(
          "Compare with",
          others.map(({ name }) => name),
          others.indexOf(rival),
          choose,
        ),
    );
  }

  function applyChanges(wanted) {
    changes.clear();
    for (const [concept, value] of wanted) changes.set(concept, value);
    const [leader] = ranking(scoresAfter(terms, changes));
    rival = leader === answer ? usualRival : leader;
    offerRivals();
    layOut();
  }

  applyChanges(new Map());
  const guide =
    "The highest score wins. Point at a row to see where the concept was found, or move its slider to ask " +
    "“what if?”. The sliders do not change the model.";
  return [
    caseHeading(entry, answer, favourite),
    el(
      "div.case",
      el(
        "div.subject",
        viewer.nodes,
        el("p.note", { title: entry.image }, fileName(entry.image)),
        entry.subject && el("p.note", "The model saw only what is inside the outline."),
        flipPanel(entry, terms, applyChanges),
      ),
      el("div", outcome.node, el("p.note", guide), tables, picker),
    ),
  ];
}

function caseHeading(entry, answer, favourite) {
  const { tag, word } = VERDICTS[entry.verdict];
  const ordered = caseGroups.flatMap(({ members }) => members);
  const lacksSubject = entry.subject?.found === false;
  const sureness = `The model is ${chance(entry.probability)} sure`;
  const lead =
    answer.name === entry.truth
      ? `${sureness}, and the label agrees.`
      : [`${sureness}, but the label says `, el("b", entry.truth), "."];
  return [
    heading(
      [el("span.quiet", "Answer: "), answer.name],
      [el(tag, word), " ", lead],
      pager("#images", "All images", ordered, entry, caseHref),
    ),
    !entry.conceptsAgree &&
      el(
        "p.callout.caution",
        el("b", "The concepts disagree with the answer. "),
        `They point to ${favourite.name}. This model's answer comes from its black box, so the evidence below does not explain it.`,
      ),
    lacksSubject &&
      el(
        "p.callout.caution",
        el("b", "No subject was found. "),
        "The answer rests on the outlined place, which is the most like one. Do not lean on it.",
      ),
    entry.unfamiliar &&
      !lacksSubject &&
      el(
        "p.callout.caution",
        el("b", "This image is unfamiliar. "),
        "The model found little in it that it knows, so do not lean on the answer.",
      ),
  ];
}

/** Stays in sight while the sliders move. */
function outcomeBar(entry, terms, changes, reset) {
  const verdict = el("p", { role: "status" });
  const undo = el("button.small", { onclick: reset }, "Reset");
  const node = el("div.outcome", verdict, undo);
  const [favourite] = ranking(terms.scores);
  function draw() {
    const scores = scoresAfter(terms, changes);
    const [leader, second] = ranking(scores);
    const chances = probabilities(scores);
    const likelihood = ({ index }) => el("data", { value: chances[index] }, chance(chances[index]));
    const lead = second && decimal(scores[leader.index] - scores[second.index]);
    const shortfall = leader.name === data.normal && `, whose evidence falls short by ${lead}`;
    const subject = entry.answeredByConcepts ? "the answer is " : "the concepts point to ";
    fill(
      verdict,
      el(
        "span",
        changes.size ? "With your changes, " : "As it stands, ",
        subject,
        el("b", leader.name),
        " (",
        likelihood(leader),
        ")",
      ),
      second && el("span.note", "Next comes ", second.name, " (", likelihood(second), ")", shortfall),
    );
    node.classList.toggle("flipped", leader !== favourite);
    undo.ariaDisabled = String(!changes.size);
  }
  return { node, draw };
}

function flipPanel(entry, terms, applyChanges) {
  const flip = smallestFlip(terms);
  const title = el("h2", "The smallest change that flips it");
  if (!flip)
    return el("div.panel.flip", title, el("p", "No setting of the concepts leads to another class."));
  const [winner] = ranking(scoresAfter(terms, flip));
  const moves = [...flip].map(([concept, value]) =>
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
    flip.size > 1 && el("p.note", `No single concept is enough. It takes ${flip.size}:`),
    el("ul", moves.slice(0, 4), moves.length > 4 && el("li.note", `and ${moves.length - 4} more`)),
    el(
      "p",
      entry.answeredByConcepts ? "The answer becomes " : "The concepts then point to ",
      el("b", winner.name),
      ".",
    ),
    el("button", { onclick: () => applyChanges(flip) }, "Try it"),
  );
}
