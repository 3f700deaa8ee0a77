// Chooses the back end, and shows the view that the address names.

import { liveBackend } from "backends/live.js";
import { offlineBackend } from "backends/offline.js";
import { el, fill, refreshWatchers, watching } from "core/dom.js";
import { pendingCount } from "core/edits.js";
import { data } from "core/model.js";
import { currentAddress, showView } from "core/router.js";
import { backend, sketch, travel, useBackend } from "core/store.js";
import { boxesView } from "views/boxes.js";
import { changesView } from "views/changes.js";
import { classesView } from "views/classes.js";
import { conceptsView } from "views/concepts.js";
import { findings, findingsView } from "views/findings.js";
import { groupsView } from "views/groups.js";
import { imagesView } from "views/images.js";
import { overviewView } from "views/overview.js";
import { reviewView } from "views/review.js";
import { dock } from "widgets/dock.js";
import { openFile } from "widgets/files.js";
import { emptyState } from "widgets/layout.js";

function views() {
  return [
    { key: "overview", label: "Overview", draw: overviewView },
    { key: "concepts", label: "Concepts", draw: conceptsView },
    { key: "classes", label: "Classes", draw: classesView },
    { key: "images", label: "Images", draw: imagesView },
    { key: "findings", label: "Worth a look", draw: findingsView, count: () => findings().length },
    data.columns.length > 0 && { key: "groups", label: "Groups", draw: groupsView },
    { key: "changes", label: "What changed", draw: changesView, isHidden: () => !data.changes },
    { key: "boxes", label: "Boxes", draw: boxesView, count: () => sketch.size, isHidden: () => !sketch.size },
    { key: "review", label: "Review", draw: reviewView, count: pendingCount },
  ].filter(Boolean);
}

function viewLink({ key, label, count, isHidden }) {
  const badge = el("span.badge");
  return watching(el("a", { href: `#${key}` }, label, badge), (link) => {
    link.hidden = Boolean(isHidden?.());
    link.ariaCurrent = key === viewAt(currentAddress()).key ? "page" : null;
    badge.hidden = !count?.();
    badge.textContent = count?.();
  });
}

function viewAt({ key }) {
  return views().find((view) => view.key === key) ?? views()[0];
}

async function show() {
  if (!data) return;
  const view = viewAt(currentAddress());
  const nav = document.getElementById("views");
  if (!nav.children.length) fill(nav, views().map(viewLink));
  document.title = `${view.label} · ${data.title}`;
  refreshWatchers();
  await showView(({ path, query }) => view.draw(path, query));
}

function undoByKeyboard(event) {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key)) return;
  if (event.target.matches("[type=text], [type=search]")) return;
  event.preventDefault();
  travel(key === "y" || event.shiftKey ? 1 : -1);
}

function takeDroppedFile(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (event.type === "drop") openFile(event.dataTransfer.files[0]);
}

const payload = document.getElementById("payload");
if (!payload) fill(document.getElementById("view"), emptyState("The model is looking at its images."));
useBackend(payload ? offlineBackend(JSON.parse(payload.textContent)) : await liveBackend(show));
backend.start();
history.scrollRestoration = "manual";
fill(document.getElementById("dock"), dock());
addEventListener("hashchange", show);
addEventListener("keydown", undoByKeyboard);
for (const type of ["dragover", "drop"]) addEventListener(type, takeDroppedFile);
show();
