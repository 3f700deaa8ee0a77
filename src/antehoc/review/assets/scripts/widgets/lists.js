// Lists that say how much they hold, and the way through one from item to item.

import { el, fill } from "core/dom.js";
import { remembered } from "core/router.js";
import { dropdown, emptyState, searchBox } from "widgets/layout.js";

let trail = { from: "", title: "", hrefs: [] };

/** Draws `items` a batch at a time. With `hrefOf`, an item that is opened from here leads on to the next. */
export function batched(
  selector,
  items,
  draw,
  batch,
  { hrefOf, name = selector, memory = remembered(name) } = {},
) {
  function onclick() {
    const title = document.querySelector("h1").textContent;
    if (hrefOf) trail = { from: location.hash, title, hrefs: items.map(hrefOf) };
  }
  const list = el(selector, { onclick });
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
    list.append(...items.slice(list.children.length, count).map((item) => draw(item)));
    memory.shown = count;
    more.hidden = count >= items.length;
    more.textContent = `Show more (${Math.max(0, items.length - count).toLocaleString("en")} left)`;
  }
  extend(memory.shown ?? batch);
  return [list, more];
}

/** A list with search and sorting. `orders` maps a label to a comparison. */
export function catalogue({ items, searchLabel, matches, orders, selector, draw, batch, hrefOf }) {
  const memory = remembered("catalogue", { query: "", order: 0 });
  const results = el("div");
  const tally = el("span.tally", { role: "status" });
  function update(change) {
    const { query, order } = Object.assign(memory, change);
    const found = items.filter((item) => matches(item, query)).sort(Object.values(orders)[order]);
    tally.textContent = query ? `${found.length} of ${items.length}` : "";
    fill(
      results,
      found.length
        ? batched(selector, found, draw, batch, { hrefOf, memory })
        : emptyState("Nothing matches."),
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

/** The way back and on through the list that one came from, or else through the `usual` one. */
export function pager(href, usual) {
  const { from, title, hrefs } = trail.hrefs.includes(href) ? trail : usual;
  const at = hrefs.indexOf(href);
  const link = (other, rel, label) => at >= 0 && other && el("a", { href: other, rel }, label);
  return el(
    "div.pager",
    el("a.back.clipped", { href: from }, `← ${title}`),
    at >= 0 && el("span", `${(at + 1).toLocaleString("en")} of ${hrefs.length.toLocaleString("en")}`),
    link(hrefs[at - 1], "prev", "Previous"),
    link(hrefs[at + 1], "next", "Next"),
  );
}
