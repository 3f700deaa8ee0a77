// The pieces that several views are made of.

function heading(title, lead, ...above) {
  return el("header.heading", above, el("h1", { tabindex: -1 }, title), lead && el("p.lead", lead));
}

function section(title, lead, ...content) {
  return el("section", el("h2", title), lead && el("p.note", lead), content);
}

function backLink(href, label) {
  return el("a.back", { href }, `← ${label}`);
}

/** One line, cut short where it must be; pointing at it shows all of `text`. */
function clipped(text, prefix) {
  return el("p.clipped", { title: text }, prefix && el("span.quiet", prefix), text);
}

function emptyState(...message) {
  return el("p.empty", message);
}

/** A bar for a value from -1 to 1; a negative one differs in colour. */
function meter(value) {
  return el(value < 0 ? "span.meter.against" : "span.meter", {
    style: { "--value": cssPercent(Math.abs(value)) },
  });
}

/** A table cell shaded by a share. */
function shadedCell(selector, share, title, content) {
  return el(
    `${selector}.shaded${share > 0.55 ? ".deep" : ""}`,
    { title, style: { "--share": share } },
    content,
  );
}

/** Lets a wide table scroll sideways, by keyboard too. */
function scrollable(label, table) {
  return el("div.scrollable", { tabindex: 0, role: "region", "aria-label": label }, table);
}

function searchBox(label, value, onChange) {
  const oninput = (event) => onChange(event.target.value);
  return el("input.search", { type: "search", placeholder: label, "aria-label": label, value, oninput });
}

function searchText(text) {
  return text.toLowerCase().replaceAll("_", " ");
}

function dropdown(label, options, selected, onChange) {
  const select = el(
    "select",
    { onchange: () => onChange(select.selectedIndex) },
    options.map((text, index) => el("option", { selected: index === selected && "" }, text)),
  );
  return el("label.dropdown", el("span", label), select);
}

/** Draws `items` a batch at a time. `memory.shown` lets a reader come back to the same place. */
function batched(selector, items, draw, batch, memory = {}) {
  const list = el(selector);
  const more = el("button.more", {
    onclick: () => {
      const first = list.children.length;
      extend(first + batch);
      const added = list.children[first];
      added.tabIndex = Math.max(-1, added.tabIndex);
      added.focus({ preventScroll: true });
    },
  });
  function extend(count) {
    list.append(...items.slice(list.children.length, count).map(draw));
    memory.shown = count;
    more.hidden = count >= items.length;
    more.textContent = `Show more (${(items.length - count).toLocaleString("en")} left)`;
  }
  extend(memory.shown ?? batch);
  return [list, more];
}

/** A list with search and sorting. `memory` outlives the view; `orders` maps a label to a comparison. */
function catalogue({ memory, items, searchLabel, matches, orders, selector, draw, batch }) {
  const results = el("div");
  const tally = el("span.tally", { role: "status" });
  function update(change) {
    Object.assign(memory, change);
    const query = searchText(memory.query.trim());
    const found = items
      .filter((item) => !query || matches(item, query))
      .sort(Object.values(orders)[memory.order]);
    memory.found = found;
    tally.textContent = query ? `${found.length} of ${items.length}` : "";
    fill(
      results,
      found.length ? batched(selector, found, draw, batch, memory) : emptyState("Nothing matches."),
    );
  }
  update({});
  return [
    el(
      "div.toolbar",
      searchBox(searchLabel, memory.query, (query) => update({ query, shown: batch })),
      tally,
      dropdown("Order", Object.keys(orders), memory.order, (order) => update({ order, shown: batch })),
    ),
    results,
  ];
}

function rowHeader(category) {
  return el("th", { scope: "row", title: category.name }, classLink(category));
}

function columnHeader(title, label, below) {
  return el("th", { scope: "col", title }, el("span.upright", label), below);
}

/** The way back to a list, and on to the items before and after this one. */
function pager(listHref, listLabel, items, item, hrefOf) {
  const at = items.indexOf(item);
  const link = (other, rel, label) => at >= 0 && other && el("a", { href: hrefOf(other), rel }, label);
  return el(
    "div.pager",
    backLink(listHref, listLabel),
    link(items[at - 1], "prev", "Previous"),
    link(items[at + 1], "next", "Next"),
  );
}
