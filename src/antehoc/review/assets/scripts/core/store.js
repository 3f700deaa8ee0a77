// The one store: a journal of all that the reader has done, which the back end keeps.
//
// An entry sets some edits, each under a key, or clears them with null. Edits lie in stages. One that
// makes all classes choose their concepts anew ends a stage, and later ones are about its result.

import { announce, refreshWatchers } from "core/dom.js";

export const EMPTY_JOURNAL = { entries: [], position: 0 };

export let backend = null;
export let journal = EMPTY_JOURNAL;
export let stages = [new Map()];
export let sketch = new Map(); // boxes that have no purpose yet, by image

export function useBackend(chosen) {
  backend = chosen;
}

export function replay({ entries, position }) {
  const state = { stages: [new Map()], sketch: new Map() };
  for (const entry of entries.slice(0, position)) {
    while (state.stages.length < entry.stages) state.stages.push(new Map());
    for (const [stage, key, edit] of entry.changes) {
      const edits = stage === null ? state.sketch : state.stages[stage];
      if (edit) edits.set(key, edit);
      else edits.delete(key);
    }
  }
  return state;
}

/** Called by the back end, whichever tab has made the change. */
export function adoptJournal(latest) {
  journal = latest;
  ({ stages, sketch } = replay(journal));
  refreshWatchers();
}

/** The stage that edits of the shown model go to. A file can only ever show the first. */
export function openStage() {
  return backend.isLive ? stages.length - 1 : 0;
}

/** `changes` are `[stage, key, edit]`. Entries of one `merge` in a row are undone as one, such as a typed name. */
export function record(title, changes, { merge = null, stageCount = 1 } = {}) {
  return backend.change(({ entries, position }) => {
    const goesOn = merge && position === entries.length && entries.at(-1)?.merge === merge;
    const kept = entries.slice(0, position - (goesOn ? 1 : 0));
    return { entries: [...kept, { title, changes, merge, stages: stageCount }], position: kept.length + 1 };
  });
}

export function undoable() {
  return journal.entries[journal.position - 1];
}

export function redoable() {
  return journal.entries[journal.position];
}

export function travel(steps) {
  const entry = steps < 0 ? undoable() : redoable();
  if (!entry) return;
  announce(`${steps < 0 ? "Undone" : "Redone"}: ${entry.title}`);
  backend.change(({ entries, position }) => ({
    entries,
    position: Math.min(entries.length, Math.max(0, position + steps)),
  }));
}
