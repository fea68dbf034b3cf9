// Tabs, disclosures, tables, bars, the copy button and the confirmation dialog.

import { fill, h, newId } from "./dom.js";
import { actions, button } from "./forms.js";
import { count } from "./wording.js";

/** The WAI-ARIA pattern: one tab stop, and arrow keys between the tabs. */
export function tabs(name, labels, panel, onChoose) {
  Object.assign(panel, { id: newId(), role: "tabpanel" });
  const buttons = labels.map((label, index) => {
    const attributes = { type: "button", role: "tab", id: newId(), "aria-controls": panel.id };
    return h("button", { ...attributes, onclick: () => onChoose(index) }, label);
  });
  function onkeydown(event) {
    const at = buttons.indexOf(event.target);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const next = buttons.at(to % buttons.length);
    next.focus();
    next.click();
  }
  function mark(chosen) {
    buttons.forEach((each, index) => {
      each.setAttribute("aria-selected", String(index === chosen));
      each.tabIndex = index === chosen ? 0 : -1;
    });
    panel.setAttribute("aria-labelledby", buttons[chosen].id);
  }
  return { list: h("div.tabs", { role: "tablist", "aria-label": name, onkeydown }, buttons), mark };
}

/** `content` is called when it is first opened. */
export function disclosure(summary, content) {
  const body = h("div.disclosed");
  const element = h("details", {}, h("summary", {}, summary), body);
  element.addEventListener("toggle", () => fill(body, content()), { once: true });
  return element;
}

/** Draws the first `most` items with `list`, and the rest behind a disclosure. */
export function folded(items, most, list) {
  if (items.length <= most + 1) return items.length > 0 && list(items);
  const rest = items.slice(most);
  return [list(items.slice(0, most)), disclosure(`${count(rest.length)} more`, () => list(rest))];
}

export function table(headings, rows) {
  const row = (tag, attributes) => (cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(tag, attributes, cell)),
    );
  const head = h("thead", {}, row("th", { scope: "col" })(headings));
  return h("table", {}, head, h("tbody", {}, rows.map(row("td", {}))));
}

/** Short statements on one line. Those that are absent are left out. */
export const facts = (...parts) =>
  h(
    "p.facts",
    {},
    parts.filter(Boolean).map((part) => h("span", {}, part)),
  );

export const jsonBlock = (value) =>
  h("pre.json", { tabindex: "0" }, h("code", {}, JSON.stringify(value, null, 2)));

/** The marks along one side of a chart: "up" or "along". */
export const axis = (side, marks) =>
  h(
    `div.${side}`,
    { "aria-hidden": "true" },
    marks.map((each) => h("span", {}, each)),
  );

/** A picture of a share whose figure stands next to it. */
export const bar = (share) => h("span.bar", { "--share": String(share), "aria-hidden": "true" });

/** Where the browser keeps the clipboard to itself, the text is left selected. */
export function copyButton(source, label = "Copy", onCopied = () => {}) {
  async function copy() {
    element.focus(); // Safari gives a clicked button no focus, and so no blur.
    if (!source.textContent) return fill(element, "Nothing to copy");
    try {
      await navigator.clipboard.writeText(source.textContent);
      element.textContent = "Copied";
      onCopied();
    } catch {
      getSelection().selectAllChildren(source);
      element.textContent = "Press Ctrl+C";
    }
  }
  const listeners = { onclick: copy, onblur: () => fill(element, label) };
  const element = h("button.copy", { type: "button", "aria-live": "polite", ...listeners }, label);
  return element;
}

export function confirmed(question, consequence, verb) {
  const heading = h("h2", { id: newId() }, question);
  const dialog = h(
    "dialog.card",
    { "aria-labelledby": heading.id },
    heading,
    h("p", {}, consequence),
    actions(
      button("Cancel", () => dialog.close()),
      button(verb, () => dialog.close("yes"), ".danger"),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
