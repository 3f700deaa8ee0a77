// Figures by the table's other columns, such as the site or the device.

import { el } from "core/dom.js";
import { between, counted, percent } from "core/format.js";
import { classes, conceptsById, data } from "core/model.js";
import { heading, meter, rowHeader, scrollable, section } from "widgets/layout.js";
import { batched } from "widgets/lists.js";
import { conceptHref, conceptLink, imagesHref } from "widgets/names.js";
import { linkedCrops } from "widgets/pictures.js";

const NOTABLE_DEPENDENCE = 0.02;

export function groupsView() {
  const lead =
    "The same figures, for each value of the table's other columns. A class that does well only where it " +
    "usually comes from has been told by that, and not by its looks.";
  return [heading("Groups", lead), data.columns.map(columnSection)];
}

function columnSection({ title, values, worst_group: worst, concepts: dependences }, column) {
  const dependent = dependences.filter(({ dependence }) => dependence >= NOTABLE_DEPENDENCE);
  return section(
    `By ${title}`,
    `The worst group is ${worst.label} with ${title} ${worst.value}: ` +
      `${percent(worst.accuracy, 1)} of ${counted(worst.images, "image")} are right.`,
    scrollable(`Right answers by ${title}`, groupTable(title, values, column)),
    el("h3", `Concepts that follow ${title}`),
    el(
      "p.note",
      dependent.length
        ? `How much of a concept's variation among the images of one class goes with ${title}. ` +
            `The others stay under ${percent(NOTABLE_DEPENDENCE)}.`
        : `None reaches ${percent(NOTABLE_DEPENDENCE)} of its variation within the classes.`,
    ),
    batched("ul.rows", dependent, dependenceRow, 5, {
      name: title,
      hrefOf: ({ concept }) => conceptHref({ id: concept }),
    }),
  );
}

function groupTable(title, values, column) {
  function cell(accuracy, count, interval, value, filters) {
    const link = el(
      "a.quiet",
      { href: imagesHref({ ...filters, [`column${column}`]: value }) },
      `of ${count.toLocaleString("en")}`,
    );
    return count
      ? el("td", el("b", percent(accuracy, 1)), " ", link, el("p.quiet", el("small", between(interval))))
      : el("td", "–");
  }
  // A class may be called "constructor".
  const of = (figures, name) => (Object.hasOwn(figures, name) ? figures[name] : 0);
  const classRow = (category) =>
    el(
      "tr",
      rowHeader(category),
      values.map((each) =>
        cell(
          of(each.class_accuracy, category.name),
          of(each.class_images, category.name),
          of(each.class_intervals, category.name),
          each.value,
          {
            label: category.name,
          },
        ),
      ),
    );
  return el(
    "table.figures",
    el(
      "thead",
      el(
        "tr",
        [title, ...values.map(({ value }) => value)].map((text) => el("th", { scope: "col" }, text)),
      ),
    ),
    el(
      "tbody",
      el(
        "tr",
        el("th", { scope: "row" }, "All classes"),
        values.map((each) => cell(each.accuracy, each.images, each.interval, each.value)),
      ),
      classes.map(classRow),
    ),
  );
}

function dependenceLine({ dependence, strongest_in: value }, what) {
  return el(
    "p.weight",
    meter(dependence),
    el("span", el("b", percent(dependence)), what),
    dependence >= NOTABLE_DEPENDENCE && el("span", `strongest for ${value}`),
  );
}

function dependenceRow(found) {
  const concept = conceptsById.get(found.concept);
  return el(
    "li.illustrated",
    linkedCrops(concept, 3),
    el("div", conceptLink(concept), dependenceLine(found)),
  );
}

export function dependenceSection({ id }) {
  const line = ({ title, concepts: all }) =>
    dependenceLine(
      all.find(({ concept }) => concept === id),
      ` goes with ${title}`,
    );
  return (
    data.columns.length > 0 &&
    section("What else it follows", "Of its variation among the images of one class:", data.columns.map(line))
  );
}
