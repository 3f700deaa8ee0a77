// The bar that is always in sight: what the model is doing, what the last edit did, and undo.

import { el, following, once, watching } from "core/dom.js";
import { pendingCount } from "core/edits.js";
import { data } from "core/model.js";
import { backend, journal, redoable, travel, undoable } from "core/store.js";
import { shortChangeSummary } from "views/changes.js";

const PHASES = {
  fitting: "Making the model",
  refining: "A preview. Making it in full, with the audit",
  saving: "Saving",
};

export function dock() {
  const travelButton = (label, steps, entryOf) =>
    watching(el("button.small", { onclick: once(() => travel(steps)) }, label), (button) => {
      button.ariaDisabled = String(!entryOf());
      button.title = entryOf()?.title ?? "";
    });
  const message = following(el("p", { role: "status" }), dockState, () => dockMessage(dockState()));
  const bar = el(
    "div.dock",
    message,
    backend.isLive && progressBar(),
    travelButton("Undo", -1, undoable),
    travelButton("Redo", 1, redoable),
  );
  return watching(bar, () => {
    const state = dockState();
    bar.hidden = !state.warning && !state.isBusy && !journal.entries.length;
    bar.classList.toggle("caution", Boolean(state.warning));
  });
}

function dockState() {
  const { phase, error, isCurrent, model } = backend.state ?? {};
  const isLoaded = !backend.isLive || (isCurrent && model === data?.id);
  return {
    warning: dockWarning(error),
    title: undoable()?.title,
    isBusy: backend.isLive && (phase in PHASES || model !== data?.id),
    isStopped: backend.isLive && !phase && (!isCurrent || data?.isPreview),
    outcome: backend.isLive && isLoaded && pendingCount() > 0 && data.changes && shortChangeSummary(),
  };
}

function dockWarning(error) {
  if (backend.isGone)
    return "The server has stopped. Your edits are kept: run antehoc review again, and open its new address.";
  if (!backend.isKept && pendingCount())
    return "This browser cannot remember your corrections. Save them before you close the page.";
  return error;
}

function dockMessage({ warning, title, isStopped, outcome }) {
  if (warning) return el("b", warning);
  return [
    title && el("b", title),
    outcome && [" · ", el("a", { href: "#changes" }, outcome)],
    isStopped && [
      " · The model is not finished. ",
      el("button.small", { onclick: () => backend.resume() }, "Finish it"),
    ],
  ];
}

function progressBar() {
  const words = el("span");
  const bar = el("progress", { "aria-label": "Progress" });
  async function onclick() {
    const isNeeded = backend.state.phase === "fitting";
    await backend.cancel();
    if (isNeeded) travel(-1);
  }
  const cancel = el("button.small", { onclick }, "Cancel");
  return watching(el("span.progress", words, bar, cancel), (node) => {
    const { phase, step, share } = backend.state;
    node.hidden = backend.isGone || !(phase in PHASES);
    words.textContent = [PHASES[phase], step.toLowerCase()].filter(Boolean).join(": ");
    bar.value = share;
    cancel.hidden = !data;
  });
}
