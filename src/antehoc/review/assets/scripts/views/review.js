// The review: what the reader has corrected, and the ways to make a model of it.

import { announce, el, following, once, watching } from "core/dom.js";
import { about, pendingCount, takeBack } from "core/edits.js";
import { counted, fileName, joined } from "core/format.js";
import { concepts, conceptsById, data } from "core/model.js";
import { reviewDownload } from "core/review_file.js";
import { remembered } from "core/router.js";
import { backend, openStage, stages } from "core/store.js";
import { CANNOT_BAN, editButton } from "widgets/corrections.js";
import { fileButton } from "widgets/files.js";
import { emptyState, heading, section } from "widgets/layout.js";
import { batched } from "widgets/lists.js";
import { conceptHref, conceptTitle, imageHref } from "widgets/names.js";
import { pictureStrip } from "widgets/pictures.js";

export function reviewView() {
  const lead = backend.isLive
    ? "Your corrections gather here, and are kept until you come back. The run itself stays as it is: saving makes a new one."
    : "The corrections that you make on this page gather here. The model stays as it is until they are applied.";
  const pendingKeys = () => stages.map((stage) => [...stage.values()].map(describeEdit));
  const applied = appliedEdits();
  return [
    heading("Your review", lead),
    !data.canBan && el("p.callout", CANNOT_BAN),
    el(
      "div.columns",
      section("Corrections", null, following(el("div", { tabindex: -1 }), pendingKeys, pendingList)),
      el("div.panels", backend.isLive && savePanel(), filePanel()),
    ),
    applied.length > 0 &&
      section(
        "Already applied",
        "Earlier corrections that this model has been through.",
        batched("ul.rows", applied, appliedRow, 20),
      ),
  ];
}

export function describeEdit({ kind, title, name, label, labels, image, drawing }) {
  if (drawing) {
    const what = { teach: "Teach", ban: "Ban", subject: "Look only at" }[drawing.purpose];
    return `${what} ${drawing.name ? `“${drawing.name}”` : "the thing"}, from boxes on ${counted(drawing.images.length, "image")}`;
  }
  return {
    name: () => (name ? `Name it “${name}”` : `Take the name off ${title}`),
    ban: () => `Ban ${title}`,
    forbid: () => `Forbid ${title} for ${label}`,
    unban: () => `Lift the ban of ${title}`,
    unforbid: () => `Allow ${title} again for ${label}`,
    subject: () => "Look only at the subject",
    "no subject": () => "Look at the whole image again",
    label: () => `Label ${fileName(image)} as ${labels.join(", ") || "nothing"}`,
  }[kind]();
}

function pendingList() {
  const link = (href, label) => el("a", { href }, label);
  const bans = data.canBan && [", or ban what is ", link("#findings", "worth a look")];
  if (!pendingCount())
    return emptyState("None yet. Open a ", link("#concepts", "concept"), " to name it", bans, ".");
  const rows = stages.flatMap((stage, at) =>
    [...stage.values()].map((edit) => pendingRow(edit, at === openStage())),
  );
  return el("ul.rows", rows);
}

/** Later edits rest on those of a closed stage, so only Undo takes those back. */
function pendingRow(edit, isOpen) {
  const concept = conceptsById.get(edit.id);
  const href = edit.kind === "label" ? imageHref({ key: edit.id }) : concept && conceptHref(concept);
  function onclick({ target }) {
    target.closest("[tabindex]").focus({ preventScroll: true });
    takeBack(`Take back: ${describeEdit(edit)}`, edit);
  }
  const isOrphan = !backend.isLive && isOpen && edit.signature && !concept;
  return el(
    "li.illustrated",
    edit.crop && pictureStrip([edit.crop], 1),
    el(
      "div",
      href ? el("a", { href }, describeEdit(edit)) : describeEdit(edit),
      isOrphan && el("p.note", "This model has no such concept. The edit holds only for what is like it."),
    ),
    isOpen && el("button.small", { onclick: once(onclick) }, "Take back"),
  );
}

/** Each as `{ text, undo }`, where `undo` is the edit that takes it back. Only names that a concept bears count. */
function appliedEdits() {
  const named = concepts.filter((concept) => concept.name && concept.kind !== "taught");
  const rows = named.map((concept) => ({
    text: [`Concept ${concept.id} is named `, el("a", { href: conceptHref(concept) }, concept.name)],
    undo: { kind: "name", ...about(concept), name: "", was: concept.name },
  }));
  for (const { id, name, ban, forbid } of data.edits) {
    const title = conceptsById.has(id)
      ? conceptTitle(conceptsById.get(id))
      : ban && name
        ? `“${name}”`
        : `Concept ${id}`;
    if (ban) rows.push({ text: `${title} is banned`, undo: { kind: "unban", id, title } });
    for (const label of forbid)
      rows.push({ text: `${title} is forbidden for ${label}`, undo: { kind: "unforbid", id, title, label } });
  }
  if (data.hasSubject && data.canTeach)
    rows.push({ text: "It looks only at the subject", undo: { kind: "no subject" } });
  for (const { image, key, labels, was } of backend.origin.labels)
    rows.push({
      text: `${fileName(image)} is labelled ${labels.join(", ")}`,
      undo: { kind: "label", id: key, image, labels: was, was: labels },
    });
  return rows;
}

function appliedRow({ text, undo }) {
  return el(
    "li",
    el("span", text),
    editButton("button.small", describeEdit(undo), undo, ["Take back", "Keep it"]),
  );
}

function savePanel() {
  const name = el("input", {
    type: "text",
    autocomplete: "off",
    "data-focus": "run",
    oninput: () => (memory.name = name.value),
  });
  const memory = remembered("save");
  watching(
    name,
    () => document.activeElement === name || (name.value = memory.name ?? backend.state.freeName ?? ""),
  );
  function onsubmit(event) {
    event.preventDefault();
    backend.save(name.value).then(
      () => delete memory.name,
      (error) => announce(error.message),
    );
  }
  const save = watching(el("button.primary", "Save as a new run"), (button) => {
    button.disabled = !pendingCount() || backend.state.phase === "saving";
  });
  const result = following(
    el("p.note", { role: "status" }),
    () => [backend.state.saved, backend.state.folder],
    () =>
      backend.state.saved
        ? ["Saved as ", el("code", backend.state.saved), "."]
        : ["It goes into ", el("code", backend.state.folder), "."],
  );
  return el(
    "section.panel",
    el("h2", "Save the model"),
    el("form.rename", { onsubmit }, el("label", el("span", "Folder name"), name), save),
    result,
  );
}

function filePanel() {
  const save = el(
    backend.isLive ? "button" : "button.primary",
    { onclick: downloadReview },
    "Save the review",
  );
  const command = () => ["antehoc edit RUN", `--review ${reviewDownload().name}`, "--out NEW_RUN"];
  return el(
    "section.panel",
    el("h2", backend.isLive ? "As a file" : "Send it back"),
    !backend.isLive &&
      el(
        "p",
        "Save the file and send it to whoever trained the model. Until then, this browser remembers your corrections.",
      ),
    el(
      "div.row",
      watching(save, () => (save.disabled = !pendingCount())),
      fileButton("Open a saved review", ".json"),
    ),
    el("p", "This command applies it, which makes a new model and keeps the old one:"),
    el(
      "pre",
      following(el("code"), command, () =>
        joined(
          command().map((part) => el("span", part)),
          " ",
        ),
      ),
    ),
    el("p.note", "RUN is this model's folder, and NEW_RUN a folder for the corrected one."),
  );
}

function downloadReview() {
  const { text, name } = reviewDownload();
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  announce(`Look for ${name} among your downloads.`);
}
