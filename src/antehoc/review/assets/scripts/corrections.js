// The controls that rename, ban and forbid.

const CANNOT_BAN =
  "This kind of model cannot drop a concept without being trained again, so concepts can be renamed " +
  "here but not banned. Models trained with the “parts” method allow both.";

function banButton(concept) {
  if (!data.canBan) return null;
  function onclick() {
    const ban = !editOf(concept).ban;
    changeEdit(concept, { ban });
    announce(ban ? `Your review now bans ${conceptTitle(concept)}.` : "The ban is taken back.");
  }
  return watching(el("button.danger", { onclick }), (button) => {
    const { ban } = editOf(concept);
    button.textContent = ban ? "Banned · undo" : "Ban this concept";
    button.classList.toggle("chosen", ban);
  });
}

function subjectButton() {
  function onclick() {
    askForSubject(!wantsSubject);
    announce(wantsSubject ? "Your review now asks it to look only at the subject." : "That is taken back.");
  }
  return watching(el("button.danger", { onclick }), (button) => {
    button.textContent = wantsSubject ? "Only the subject · undo" : "Look only at the subject";
    button.classList.toggle("chosen", wantsSubject);
  });
}

function forbidButton(concept, category) {
  if (!data.canBan) return null;
  const isForbidden = () => editOf(concept).forbid.includes(category.name);
  function onclick() {
    const others = editOf(concept).forbid.filter((name) => name !== category.name);
    changeEdit(concept, { forbid: isForbidden() ? others : [...others, category.name] });
    announce(isForbidden() ? `Your review now forbids it for ${category.name}.` : "It is allowed again.");
  }
  return watching(el("button.danger.small", { onclick }), (button) => {
    button.textContent = isForbidden() ? "Forbidden · undo" : "Forbid for this class";
    button.setAttribute("aria-label", `${button.textContent}: ${conceptTitle(concept)}, ${category.name}`);
    button.classList.toggle("chosen", isForbidden());
    button.disabled = editOf(concept).ban;
  });
}

function rename(concept, text) {
  const name = text.trim();
  changeEdit(concept, { name: name && name !== concept.name ? name : null });
}

/** `afterwards` takes the focus, because the button goes away. */
function acceptButton(concept, afterwards) {
  if (!concept.suggestion) return null;
  function onclick() {
    rename(concept, concept.suggestion);
    announce(`Your review now names it “${concept.suggestion}”.`);
    afterwards();
  }
  const button = el("button.small", { onclick }, `Accept “${concept.suggestion}”`);
  return watching(button, () => (button.hidden = !isSuggested(concept)));
}

function correctionPanel(concept) {
  const advice = "Ban it if no class should rely on it, as with a stamp, a ruler or the background.";
  return el(
    "section.panel",
    el("h2", "Correct it"),
    renameField(concept),
    el("p.note", data.canBan ? advice : CANNOT_BAN),
    banButton(concept),
    el("p.note", "Known in files and commands as ", el("code", concept.id), "."),
  );
}

/** The name counts as it is typed, so that leaving the view loses nothing. */
function renameField(concept) {
  const input = el("input", {
    type: "text",
    placeholder: "What do the pictures have in common?",
    autocomplete: "off",
    value: chosenName(concept),
    oninput: () => rename(concept, input.value),
  });
  function onsubmit(event) {
    event.preventDefault();
    if (editOf(concept).name) announce("The name is in your review.");
  }
  const accept = acceptButton(concept, () => {
    input.value = concept.suggestion;
    input.focus();
  });
  return el("div.rename", el("form", { onsubmit }, el("label", el("span", "Name"), input)), accept);
}
