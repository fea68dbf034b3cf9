// Labelled fields, and forms that show what went wrong.

import { Problem } from "../api.js";
import { task, watch } from "../store.js";
import { fill, h, newId } from "./dom.js";
import { notice } from "./notices.js";

// A control's `data-field` is what the service calls it in its messages.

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

export const optional = (label) => [label, " ", h("span.muted", {}, "(optional)")];

/** Tells the form of a change that the page has made to its fields. */
export const announceEdit = (element) =>
  element.dispatchEvent(new Event("input", { bubbles: true }));

export const mistake = (control, message) => new Problem(message, { control });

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

export function jsonIn(control) {
  try {
    return JSON.parse(control.value);
  } catch {
    throw mistake(control, "That is not valid JSON.");
  }
}

/** A refusal with labels in place of field names, and with the control that it opens with. */
function inFormsWords(problem, element) {
  if (!problem.code) return problem;
  let { message, control } = problem;
  const controls = [...element.querySelectorAll("[data-field]")];
  controls.sort((a, b) => b.dataset.field.length - a.dataset.field.length);
  for (const each of controls) {
    const name = each.dataset.field;
    const label = `“${each.ariaLabel ?? each.labels[0].firstChild.textContent}”`;
    const isAtFault = !control && problem.code === "invalid_input" && message.startsWith(name);
    const rest = message.slice(name.length);
    if (isAtFault && rest.startsWith(" ")) [control, message] = [each, label + rest];
    // The place inside a field of JSON stays as the service gives it.
    else if (isAtFault && rest.startsWith("[")) control = each;
    // A plain word such as `text` is also part of the sentence.
    if (/[_[]/.test(name)) message = message.replaceAll(name, () => label);
  }
  return new Problem(message, { ...problem, control });
}

export const isCtrlEnter = ({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey);

function pointAt(control) {
  control.ariaInvalid = "true";
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

/** Draws the state of `progress`. Its button is never disabled, since that would lose the focus. */
export function formOf(progress, onSubmit, children) {
  const problems = h("div.problems", { role: "alert" });
  function onsubmit(event) {
    event.preventDefault();
    onSubmit();
  }
  const onkeydown = (event) => isCtrlEnter(event) && element.requestSubmit();
  function oninput({ target }) {
    target.ariaInvalid = null;
    if (progress.state.problem?.control) progress.change({ problem: null });
  }
  function showRunning(isRunning) {
    element.toggleAttribute("data-busy", isRunning);
    element.querySelector("[type=submit]").ariaDisabled = isRunning;
  }
  function showProblem(problem) {
    const shown = problem && inFormsWords(problem, element);
    fill(problems, shown && notice(shown));
    element.querySelectorAll("[aria-invalid]").forEach((each) => (each.ariaInvalid = null));
    if (shown) problems.scrollIntoView({ block: "nearest" });
    if (shown?.control) pointAt(shown.control);
  }
  const element = h("form", { novalidate: true, onsubmit, onkeydown }, children, problems);
  // Before a field's own listener, which may mark it again.
  element.addEventListener("input", oninput, { capture: true });
  watch([progress], () => [progress.state.isRunning], showRunning);
  watch([progress], () => [progress.state.problem], showProblem);
  return element;
}

export function form(action, children) {
  const progress = task();
  return formOf(progress, () => progress.run(action), children);
}

export const submit = (label) => h("button.primary", { type: "submit" }, label);

export const button = (label, onclick, classes = "") =>
  h(`button${classes}`, { type: "button", onclick }, label);

export const actions = (...children) => h("div.actions", {}, children);
