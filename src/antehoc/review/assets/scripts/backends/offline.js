// The back end of report.html: its data lies in the page, and the browser keeps the journal.

import { pendingCount } from "core/edits.js";
import { descending, images, loadModel, unpackExamples, unpackFloats } from "core/model.js";
import { adoptJournal, journal } from "core/store.js";
import { jpegSource } from "widgets/pictures.js";

export function offlineBackend(payload) {
  loadModel(
    payload,
    unpackExamples(payload),
    payload.cases.map(({ listed }) => listed),
  );
  const cases = new Map(payload.cases.map((entry, at) => [images[at].key, entry]));
  const storageKey = `antehoc-journal:${payload.run}:${JSON.stringify(payload.edits.map(({ id, name }) => [id, name]))}`;

  /** Storage may be switched off, or full. The journal then lasts as long as the page. */
  function read() {
    try {
      const stored = self.isKept && localStorage.getItem(storageKey);
      return stored ? JSON.parse(stored) : journal;
    } catch {
      self.isKept = false;
      return journal;
    }
  }

  function change(transform) {
    const next = transform(read());
    try {
      localStorage.setItem(storageKey, JSON.stringify(next));
    } catch {
      self.isKept = false;
    }
    adoptJournal(next);
  }

  const self = {
    isLive: false,
    isKept: true,
    origin: {
      format: payload.reviewFormat,
      run: payload.run,
      backbone: payload.backbone,
      concepts: payload.edits,
      subject: payload.hasSubject,
      labels: payload.relabelled,
    },
    ancestors: payload.ancestors,
    change,
    start() {
      adoptJournal(read());
      addEventListener("storage", () => adoptJournal(read()));
      addEventListener("beforeunload", (event) => !self.isKept && pendingCount() && event.preventDefault());
    },
    photo: (key) => cases.has(key) && jpegSource(cases.get(key).photo),
    sizeOf: (key) => cases.get(key)?.size,
    explain: (key) => cases.get(key),
    showing({ index }) {
      const found = [...cases].map(([key, entry]) => [key, unpackFloats(entry.activations)[index]]);
      return descending(
        found.filter(([, activation]) => activation > 0),
        ([, activation]) => activation,
      );
    },
  };
  return self;
}
