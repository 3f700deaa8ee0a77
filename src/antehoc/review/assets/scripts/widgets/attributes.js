// An image's attributes: each is one choice, beside what people have marked.

import { el, isShown } from "core/dom.js";
import { chance } from "core/format.js";
import { concepts, data, descending, siblingsOf } from "core/model.js";
import { dropdown, section } from "widgets/layout.js";
import { batched } from "widgets/lists.js";

/** `{ title, options, found, marked }`, where an option is `{ name, values }` and `values` a Map by concept. */
function attributeChoices({ annotations }, { activations }) {
  const firsts = concepts.filter(
    ({ index }) => index === data.conceptGroups.indexOf(data.conceptGroups[index]),
  );
  return firsts
    .filter(({ id }) => !data.continuous.includes(id))
    .map((first) => {
      const title = data.attributeTitles[first.index];
      const members = siblingsOf(first) ?? [first];
      const only = (chosen) => new Map(members.map((member) => [member, Number(member === chosen)]));
      const options = siblingsOf(first)
        ? members.map((member) => ({ name: member.id.slice(title.length + 1), values: only(member) }))
        : [
            { name: "no", values: only(null) },
            { name: "yes", values: only(first) },
          ];
      const shares = (values) =>
        members.length > 1
          ? members.map(({ index }) => values[index])
          : [1 - values[first.index], values[first.index]];
      const likeliest = (values) => options[shares(values).indexOf(Math.max(...shares(values)))];
      const marked = isShown(annotations?.[first.index]) ? likeliest(annotations) : null;
      return {
        title: title.replaceAll("_", " "),
        members,
        options,
        found: likeliest(activations),
        sureness: Math.max(...shares(activations)),
        marked,
      };
    });
}

/** `trial` is as for `sumTable`. Gives the element, and a way to bring it up to date. */
export function attributePanel(trial) {
  const choices = descending(attributeChoices(trial.entry, trial.terms), ({ found, marked }) =>
    Number(Boolean(marked) && found !== marked),
  );
  const updates = [];
  function row({ title, members, options, found, sureness, marked }) {
    const names = [`as found: ${found.name} (${chance(sureness)})`, ...options.map(({ name }) => name)];
    const choose = (at) =>
      trial.set(at ? options[at - 1].values : new Map(members.map((member) => [member, null])));
    const picker = dropdown(title, names, 0, choose);
    const isChosen = ({ values }) =>
      [...values].every(([concept, value]) => trial.changes.get(concept) === value);
    updates.push(() => (picker.lastChild.selectedIndex = 1 + options.findIndex(isChosen)));
    updates.at(-1)();
    return el(
      "li",
      picker,
      el(
        marked && marked !== found ? "span.worse" : "span.quiet",
        marked ? `marked ${marked.name}` : "not marked",
      ),
    );
  }
  const marks = new Map(choices.flatMap(({ marked }) => [...(marked?.values ?? [])]));
  const node =
    choices.length > 0 &&
    section(
      "Its attributes",
      "What the model has found, beside what people have marked. Disagreements come first.",
      batched("ul.attributes", choices, row, 12),
      marks.size > 0 && el("button.small", { onclick: () => trial.set(marks) }, "Set all as marked"),
    );
  return { node, draw: () => updates.forEach((update) => update()) };
}
