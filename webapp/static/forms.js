// Labelled fields, and forms that show what went wrong.

import { Problem } from "./api.js";
import { fill, h, newId } from "./dom.js";
import { notice } from "./notices.js";

export const input = (attributes = {}) =>
  h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });

export function textarea(attributes, value = "") {
  const element = h("textarea", { autocomplete: "off", dir: "auto", ...attributes });
  return Object.assign(element, { value });
}

export function field(label, control, hint) {
  control.id = newId();
  const help = hint && h("p.hint", { id: newId() }, hint);
  if (help) control.setAttribute("aria-describedby", help.id);
  return h("div.field", {}, h("label", { for: control.id }, label), control, help);
}

export const mistake = (control, message) => new Problem(message, { control });

function pointAt(control) {
  control.setAttribute("aria-invalid", "true");
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

export function required(control, message) {
  if (!control.value.trim()) throw mistake(control, message);
  return control.value;
}

/** The key or token in a field. */
export function credential(control, noun) {
  const value = required(control, `Paste the ${noun} first.`)
    .trim()
    .replace(/^Bearer +/i, "");
  if (/^[!-~]+$/.test(value)) return value;
  throw mistake(control, `That is not a ${noun}: it has a space or an unusual character in it.`);
}

/** Runs `action` once at a time. Its button is never disabled, since that would lose the focus. */
export function form(action, ...children) {
  const problems = h("div.problems", { role: "alert" });
  function setBusy(isBusy) {
    element.toggleAttribute("data-busy", isBusy);
    element.querySelectorAll("[type=submit]").forEach((each) => (each.ariaDisabled = isBusy));
  }
  async function onsubmit(event) {
    event.preventDefault();
    if (element.hasAttribute("data-busy")) return;
    setBusy(true);
    element
      .querySelectorAll("[aria-invalid]")
      .forEach((each) => each.removeAttribute("aria-invalid"));
    fill(problems);
    try {
      await action();
    } catch (error) {
      fill(problems, notice(error));
      if (error.control) pointAt(error.control);
    } finally {
      setBusy(false);
    }
  }
  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  }
  const oninput = (event) => event.target.removeAttribute("aria-invalid");
  const element = h("form", { novalidate: true, onsubmit, onkeydown, oninput }, children, problems);
  return element;
}

export const submit = (label) => h("button.primary", { type: "submit" }, label);

export const button = (label, onclick, classes = "") =>
  h(`button${classes}`, { type: "button", onclick }, label);

export const actions = (...children) => h("div.actions", {}, children);
