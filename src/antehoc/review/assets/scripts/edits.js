// The corrections that the reader has made and not yet applied.

const STORAGE_KEY = `antehoc-review:${data.run}`;
const SUBJECT_KEY = `antehoc-subject:${data.run}`;
const NO_EDIT = { name: null, ban: false, forbid: [] };
const pending = new Map();
const editWatchers = new WeakMap();
let editsAreKept = true;
let wantsSubject = false;

function editOf(concept) {
  return pending.get(concept) ?? NO_EDIT;
}

function pendingCount() {
  return pending.size + Number(wantsSubject);
}

function changeEdit(concept, change) {
  recordEdit(concept, { ...editOf(concept), ...change });
  store(STORAGE_KEY, [...pending].map(([{ id }, edit]) => ({ id, ...edit })));
}

function askForSubject(wanted) {
  wantsSubject = wanted;
  store(SUBJECT_KEY, wanted);
}

function store(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    editsAreKept = false;
  }
  refreshWatchers();
}

function recordEdit(concept, edit) {
  if (edit.name || edit.ban || edit.forbid.length) pending.set(concept, edit);
  else pending.delete(concept);
}

/** Storage may be switched off, or hold what another page left there: keep only what fits this run. */
function restoreEdits() {
  try {
    const stored = JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "[]");
    wantsSubject = localStorage.getItem(SUBJECT_KEY) === "true";
    pending.clear();
    for (const { id, name, ban, forbid } of stored.filter(({ id }) => conceptsById.has(id))) {
      recordEdit(conceptsById.get(id), {
        name: typeof name === "string" ? name : null,
        ban: data.canBan && ban === true,
        forbid: data.canBan ? forbid.filter((name) => classesByName.has(name)) : [],
      });
    }
  } catch {
    editsAreKept = false;
  }
  refreshWatchers();
}

/** Runs `update(node)` now and after every edit. Updating in place keeps the keyboard's focus where it is. */
function watching(node, update) {
  node.dataset.watching = "";
  editWatchers.set(node, update);
  update(node);
  return node;
}

function refreshWatchers() {
  for (const node of document.querySelectorAll("[data-watching]")) editWatchers.get(node)(node);
}

/** The content of `review.json`. It repeats the applied edits, so that a new training gets them too. */
function reviewFile() {
  return {
    format: data.reviewFormat,
    run: data.run,
    backbone: data.backbone,
    subject: data.hasSubject || wantsSubject,
    concepts: [
      ...data.edits,
      ...[...pending].map(([{ id, signature }, edit]) => ({ id, ...edit, signature })),
    ],
  };
}
