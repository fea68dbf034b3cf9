// Where a chat's next turn is written: a message, or the result of each tool that was called.

import { fill, foreign, h } from "../../ui/dom.js";
import { announceEdit, field, required, textarea } from "../../ui/forms.js";
import { longText } from "../inputs.js";

export function composer(model, example) {
  const message = longText("Message", {
    most: model.limits.max_prompt_characters,
    rows: 4,
    value: example.prompt,
    ifEmpty: "Write a message first.",
  });
  const element = h("div.stack", {}, message.element);
  let results = [];

  const controls = () =>
    results.length ? results.map(({ control }) => control) : [message.control];
  function read() {
    if (!results.length) return [{ role: "user", content: message.read() }];
    return results.map(({ id, control }) => {
      const content = required(control, "Write what the tool returns.");
      return { role: "tool", tool_call_id: id, content };
    });
  }
  /** Makes room for what follows `sent`. What has been typed since then stays. */
  function moveOn(sent, calls = []) {
    const hadFocus = element.contains(document.activeElement);
    if (message.control.value === sent?.content) message.control.value = "";
    results = calls.map((call) => ({ ...call, control: textarea({ rows: 2 }) }));
    const fields = results.map(({ name, arguments: given, control }) =>
      field(["Result of ", foreign(name)], control, h("code", {}, given)),
    );
    message.element.hidden = fields.length > 0;
    fill(element, message.element, fields);
    announceEdit(message.control);
    if (hadFocus) controls()[0].focus();
  }
  const isBlank = () => controls().every(({ value }) => !value.trim());
  return { element, read, moveOn, isBlank, focus: () => controls()[0].focus() };
}
