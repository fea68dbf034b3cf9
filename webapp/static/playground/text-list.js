// A few texts, each in a field of its own, which can be added and removed.

import { fill, h } from "../ui/dom.js";
import { announceEdit, button, required, textarea, field } from "../ui/forms.js";

const FEWEST = 2;

/** `name` is the list's name in the request. The `noun`s are numbered from 1. */
export function textList(noun, { name, texts, most }) {
  const [list, controls] = [h("div.texts"), []];
  const adding = button(`Add a ${noun.toLowerCase()}`, () => add("").focus(), ".quiet.add");

  function item(control, at) {
    const label = `${noun} ${at + 1}`;
    const attributes = {
      type: "button",
      "aria-label": `Remove ${label}`,
      onclick: () => remove(at),
    };
    const removal = controls.length > FEWEST && h("button.quiet", attributes, "Remove");
    control.dataset.field = `${name}[${at}]`;
    return h("div.item", {}, field(label, control), removal);
  }
  function draw() {
    fill(list, controls.map(item));
    adding.hidden = controls.length >= most;
    announceEdit(list);
  }
  function add(text) {
    controls.push(textarea({ rows: 2 }, text));
    draw();
    return controls.at(-1);
  }
  function remove(at) {
    controls.splice(at, 1);
    draw();
    (controls[at] ?? controls.at(-1)).focus();
  }
  texts.slice(0, most).forEach(add);
  while (controls.length < Math.min(FEWEST, most)) add("");
  const read = () =>
    controls.map((control, at) => required(control, `${noun} ${at + 1} is empty.`));
  return { element: [list, adding], read };
}
