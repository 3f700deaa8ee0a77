// The controls that rename, ban and forbid.

import { announce, el, once, watching } from "core/dom.js";
import {
  about,
  chosenName,
  isAwaitingConcepts,
  keyOf,
  labelsOf,
  pendingEdit,
  relabel,
  rename,
  toggleEdit,
} from "core/edits.js";
import { data } from "core/model.js";
import { remembered } from "core/router.js";
import { dropdown } from "widgets/layout.js";
import { conceptTitle, isSuggested } from "widgets/names.js";
import { reachNote } from "widgets/reach.js";

export const CANNOT_BAN =
  "This kind of model cannot drop a concept without being trained again, so concepts can be renamed " +
  "here but not banned. Models trained with the “parts” method allow both.";

/** A button that makes an edit, and takes it back. `labels` are for before and after. */
export function editButton(selector, title, edit, labels) {
  const button = el(selector, { onclick: once(() => toggleEdit(title, edit)), "data-focus": keyOf(edit) });
  return watching(button, () => {
    const isMade = Boolean(pendingEdit(edit.kind, edit.id, edit.label));
    button.textContent = labels[Number(isMade)];
    button.title = title;
    button.classList.toggle("chosen", isMade);
    button.ariaDisabled = String(
      isAwaitingConcepts() || (edit.kind === "forbid" && Boolean(pendingEdit("ban", edit.id))),
    );
  });
}

export function banEdit(concept) {
  return { kind: "ban", ...about(concept) };
}

export function banButton(concept, { small = false } = {}) {
  const [selector, label] = small ? ["button.danger.small", "Ban"] : ["button.danger", "Ban this concept"];
  return (
    data.canBan &&
    editButton(selector, `Ban ${conceptTitle(concept)}`, banEdit(concept), [label, "Banned · take back"])
  );
}

export function subjectButton() {
  const title = "Look only at the subject";
  return editButton("button.danger", title, { kind: "subject" }, [title, "Only the subject · take back"]);
}

export function forbidButton(concept, category) {
  const edit = { kind: "forbid", ...about(concept), label: category.name };
  const title = `Forbid ${conceptTitle(concept)} for ${category.name}`;
  return (
    data.canBan &&
    editButton("button.danger.small", title, edit, ["Forbid for this class", "Forbidden · take back"])
  );
}

/** `afterwards` takes the focus, because the button goes away. */
export function acceptButton(concept, afterwards) {
  if (!concept.suggestion) return null;
  function onclick() {
    rename(concept, concept.suggestion);
    afterwards();
  }
  const button = el("button.small", { onclick, title: `Accept “${concept.suggestion}”` }, "Accept the name");
  return watching(button, () => (button.hidden = !isSuggested(concept)));
}

export function correctionPanel(concept) {
  const advice = "Ban it if no class should rely on it, as with a stamp, a ruler or the background.";
  return el(
    "section.panel",
    el("h2", "Correct it"),
    renameField(concept),
    el("p.note", data.canBan ? advice : CANNOT_BAN),
    reachNote(concept),
    banButton(concept),
    el("p.note", "Known in files and commands as ", el("code", concept.id), "."),
  );
}

/** The name counts as it is typed, so that leaving the view loses nothing. */
function renameField(concept) {
  let unsaved = 0;
  async function oninput() {
    unsaved++;
    await rename(concept, input.value);
    unsaved--;
  }
  const placeholder = "What do the pictures have in common?";
  const input = el("input", {
    type: "text",
    placeholder,
    autocomplete: "off",
    "data-focus": "name",
    oninput,
  });
  // Another tab, or an undo, may change it.
  watching(input, () => {
    const name = chosenName(concept) ?? "";
    if (!unsaved && input.value.trim() !== name) input.value = name;
  });
  function onsubmit(event) {
    event.preventDefault();
    if (pendingEdit("name", concept.id)) announce("The name is in your review.");
  }
  const accept = acceptButton(concept, () => input.focus());
  return el("div.rename", el("form", { onsubmit }, el("label", el("span", "Name"), input)), accept);
}

function labelBoxes(image) {
  const box = (name) => {
    const onchange = () =>
      relabel(
        image,
        data.classes.filter((other) => (other === name ? input.checked : labelsOf(image).includes(other))),
      );
    const input = watching(
      el("input", { type: "checkbox", onchange, "data-focus": name }),
      (node) => (node.checked = labelsOf(image).includes(name)),
    );
    return el("label", input, name);
  };
  const memory = remembered("labels");
  const ontoggle = ({ target }) => (memory.isOpen = target.open);
  return el(
    "details",
    { open: memory.isOpen && "", ontoggle },
    el("summary", "Correct its labels"),
    el("div.row.ticks", data.classes.map(box)),
  );
}

export function labelPicker(image) {
  if (data.severalLabels) return labelBoxes(image);
  const picker = dropdown("Label", data.classes, 0, (at) => relabel(image, [data.classes[at]]));
  return watching(picker, () => (picker.lastChild.selectedIndex = data.classes.indexOf(labelsOf(image)[0])));
}
