// The back end of `antehoc review`: a server keeps the journal, and makes the model that goes with it.

import { announce, refreshWatchers } from "core/dom.js";
import { data, loadModel, unpackExamples } from "core/model.js";
import { laterOrigin, reviewOf, stageReview } from "core/review_file.js";
import { EMPTY_JOURNAL, adoptJournal, replay } from "core/store.js";

const POLL_MS = { busy: 100, idle: 800 };
const TYPING_MS = 1500; // a new model would redraw the field that is being typed in

function address(path, query = {}) {
  const token = new URLSearchParams(location.search).get("token");
  return `${path}?${new URLSearchParams({ ...query, token })}`;
}

async function ask(path, { query, json, ...request } = {}) {
  const body = json === undefined ? request.body : JSON.stringify(json);
  const response = await fetch(address(path, query), {
    method: body ? "POST" : "GET",
    ...request,
    body,
  }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** `onModel` is called whenever another model has been loaded. */
export async function liveBackend(onModel) {
  const first = await ask("draft");
  let draft = first;
  let examples = new Map(); // by their hash
  let changes = Promise.resolve();
  let unsent = 0;
  let lastTyped = 0;
  let isPointing = false;
  let wake = () => {};

  function adoptDraft(latest) {
    if (latest.version < draft.version) return;
    draft = latest;
    adoptJournal(draft.journal ?? EMPTY_JOURNAL);
  }

  /** If another tab was quicker, the change is made again on top of that one's. */
  async function send(transform) {
    let answer;
    do {
      const next = transform(draft.journal ?? EMPTY_JOURNAL);
      const json = { version: draft.version, journal: next, review: reviewOf(replay(next).stages) };
      answer = await ask("draft", { method: "PUT", json });
      self.state = answer.state;
      adoptDraft(answer);
    } while (!answer.isMade);
    wake();
  }

  async function fetchModel() {
    const payload = await ask("model", { json: [...examples.keys()] });
    const sent = unpackExamples(payload);
    const byId = new Map(payload.exampleHashes.map(([id, hash]) => [id, sent.get(id) ?? examples.get(hash)]));
    examples = new Map(payload.exampleHashes.map(([id, hash]) => [hash, byId.get(id)]));
    loadModel(payload, byId, payload.images);
    await onModel();
  }

  async function poll() {
    const state = await ask("state");
    if (state.version > draft.version) adoptDraft(await ask("draft"));
    const isInUse = isPointing || Date.now() - lastTyped < TYPING_MS;
    if (state.model && state.model !== data?.id && !isInUse) await fetchModel();
    if (state.version >= draft.version) self.state = state;
  }

  async function keepPolling() {
    for (;;) {
      self.isGone = await poll().then(
        () => false,
        () => true,
      );
      refreshWatchers();
      const isBusy =
        !self.isGone && (["fitting", "saving"].includes(self.state.phase) || self.state.model !== data?.id);
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, isBusy ? POLL_MS.busy : POLL_MS.idle);
      });
    }
  }

  async function command(path, query) {
    await changes;
    self.state = await ask(path, { method: "POST", query });
    wake();
  }

  const self = {
    isLive: true,
    isKept: true,
    isGone: false,
    state: { phase: "fitting", step: "", share: 0 },
    origin: first.origin,
    ancestors: first.ancestors,
    change(transform) {
      unsent++;
      changes = changes
        .then(() => send(transform))
        .catch((error) => announce(`That was not kept. ${error.message}`))
        .finally(() => unsent--);
      return changes;
    },
    start() {
      adoptDraft(first);
      addEventListener(
        "input",
        ({ target }) => target.matches("[type=text], [type=search]") && (lastTyped = Date.now()),
      );
      for (const type of ["submit", "click"]) addEventListener(type, () => (lastTyped = 0));
      for (const type of ["pointerdown", "pointerup", "pointercancel", "blur"])
        addEventListener(
          type,
          (event) =>
            (isPointing = type === "pointerdown" && event.button === 0 && !event.target.closest("select")),
        );
      addEventListener("beforeunload", (event) => unsent && event.preventDefault());
      keepPolling();
    },
    photo: (key, size = "small") => address(`photo/${size}/${key}`),
    async explain(key) {
      const entry = await ask(`case/${key}`);
      if (entry.model !== data.id) throw new Error("The model is just changing.");
      return entry;
    },
    showing: ({ id }) => ask("showing", { query: { concept: id } }),
    like: (key, x, y) => ask("like", { query: { key, x, y } }),
    reach: (edit) => ask("reach", { json: stageReview([edit], laterOrigin()) }),
    upload(file) {
      if (file.size > first.mostBytes)
        throw new Error(`${file.name} is over ${first.mostBytes / 2 ** 20} MB.`);
      return ask("upload", { body: file, query: { name: file.name } });
    },
    save: (name) => command("save", { name }),
    cancel: () => command("cancel"),
    resume: () => command("resume"),
  };
  return self;
}
