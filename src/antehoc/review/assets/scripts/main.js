// Shows the view that the address names, as in `#concepts/c12`, so that the browser's back button works.

const VIEWS = [
  { key: "overview", label: "Overview", draw: overviewView },
  { key: "concepts", label: "Concepts", draw: conceptsView },
  { key: "classes", label: "Classes", draw: classesView },
  { key: "images", label: "Images", draw: imagesView },
  { key: "findings", label: "Worth a look", draw: findingsView, count: () => findings.length },
  data.columns.length > 0 && { key: "groups", label: "Groups", draw: groupsView },
  data.changes && { key: "changes", label: "What changed", draw: changesView },
  { key: "review", label: "Review", draw: reviewView, count: pendingCount },
].filter(Boolean);

const scrollPositions = new Map();
let shownAddress = null;

function viewLink({ key, label, count }) {
  const badge =
    count &&
    watching(el("span.badge"), (node) => {
      node.textContent = count();
      node.hidden = !count();
    });
  return el("a", { href: `#${key}` }, label, badge);
}

/** Classes and images are addressed by their numbers, and concepts by their ids. */
function numberedPath() {
  return /^#(\w+)(?:\/(\d+|table))?(?:\/(\d+))?/.exec(shownAddress)?.slice(1) ?? [];
}

function showView() {
  const isFirst = shownAddress === null;
  const followedRel = document.activeElement?.rel;
  scrollPositions.set(shownAddress, scrollY);
  shownAddress = location.hash;
  const [key, ...path] = /^#(concepts)\/(.+)/.exec(shownAddress)?.slice(1) ?? numberedPath();
  const view = VIEWS.find((candidate) => candidate.key === key) ?? VIEWS[0];
  const main = fill(document.getElementById("view"), view.draw(...path));
  for (const link of document.getElementById("views").children) {
    link.ariaCurrent = link.hash === `#${view.key}` ? "page" : null;
  }
  document.title = `${view.label} · ${data.title}`;
  scrollTo(0, scrollPositions.get(shownAddress) ?? 0);
  // Staying on "Next" lets one key leaf through the items.
  const target = (followedRel && main.querySelector(`a[rel=${followedRel}]`)) || main.querySelector("h1");
  if (!isFirst) target.focus({ preventScroll: true });
}

history.scrollRestoration = "manual";
restyle(document.body, { "--usual-ratio": usualRatio() });
restoreEdits();
fill(document.getElementById("views"), VIEWS.map(viewLink));
addEventListener("hashchange", showView);
addEventListener("storage", restoreEdits);
showView();
