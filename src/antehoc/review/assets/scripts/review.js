// The review: what the reader has corrected, and the file that carries it back.

const EDIT_COMMAND = "antehoc edit RUN --review review.json --out NEW_RUN";

function reviewView() {
  return [
    heading(
      "Your review",
      "The corrections that you make on this page gather here. The model stays as it is until they are applied.",
    ),
    !data.canBan && el("p.callout", CANNOT_BAN),
    el("div.columns", section("Corrections", null, watching(el("div"), drawPending)), savePanel()),
    data.edits.length > 0 &&
      section(
        "Already applied",
        "Earlier corrections that this model has been through.",
        batched("ul.rows", data.edits, appliedEdit, 20),
      ),
  ];
}

/** An edit as its separate decisions, each with the change that takes it back. */
function decisions({ name, ban, forbid }) {
  return [
    name && { text: ["Named ", el("b", name)], undo: { name: null } },
    ban && { text: el("b", "Banned for every class"), undo: { ban: false } },
    ...forbid.map((forbidden) => ({
      text: ["Forbidden for ", el("b", forbidden)],
      undo: { forbid: forbid.filter((other) => other !== forbidden) },
    })),
  ].filter(Boolean);
}

function drawPending(node) {
  const link = (href, label) => el("a", { href }, label);
  if (!pendingCount()) {
    const bans = data.canBan && [", or ban what is ", link("#findings", "worth a look")];
    return fill(
      node,
      emptyState("None yet. Open a ", link("#concepts", "concept"), " to name it", bans, "."),
    );
  }
  function row([concept, edit]) {
    const lines = decisions(edit).map(({ text, undo }) => {
      const onclick = () => {
        changeEdit(concept, undo);
        announce("Taken back.");
        node.focus({ preventScroll: true });
      };
      return el("p.decision", el("span", text), el("button.small", { onclick }, "Undo"));
    });
    return el("li.illustrated", linkedCrops(concept, 3), el("div", conceptLink(concept), lines));
  }
  function undoSubject() {
    askForSubject(false);
    announce("Taken back.");
    node.focus({ preventScroll: true });
  }
  const subject = el("p.decision", el("b", "Look only at the subject"), el("button.small", { onclick: undoSubject }, "Undo"));
  node.tabIndex = -1;
  return fill(node, el("ul.rows", wantsSubject && el("li", subject), [...pending].map(row)));
}

function appliedEdit(edit) {
  const concept = conceptsById.get(edit.id);
  return el(
    "li",
    el("span", concept ? conceptLink(concept) : `Concept ${edit.id}`),
    el(
      "span",
      joined(
        decisions(edit).map(({ text }) => text),
        " · ",
      ),
    ),
  );
}

function savePanel() {
  const save = el("button.primary", { onclick: downloadReview }, "Save review.json");
  return el(
    "section.panel",
    el("h2", "Send it back"),
    el("p", "Save the file and send it to whoever trained the model."),
    watching(save, () => (save.disabled = !pendingCount())),
    watching(el("p.note"), (note) => {
      note.textContent = editsAreKept
        ? "Until then, this browser remembers your corrections."
        : "This browser cannot remember your corrections. Save them before you close the page.";
    }),
    el("p", "They apply it with this command, which makes a new model and keeps the old one:"),
    el(
      "pre",
      el(
        "code",
        joined(
          EDIT_COMMAND.split(/ (?=--)/).map((part) => el("span", part)),
          " ",
        ),
      ),
    ),
    el("p.note", "RUN is this model's folder, and NEW_RUN a folder for the corrected one."),
  );
}

function downloadReview() {
  const file = new Blob([`${JSON.stringify(reviewFile(), null, 2)}\n`], { type: "application/json" });
  const href = URL.createObjectURL(file);
  el("a", { href, download: "review.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  announce("Look for review.json among your downloads.");
}
