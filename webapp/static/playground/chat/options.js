// What a chat sends beside its messages: instructions, tools and sampling settings.

import { literal } from "../../reference/literals.js";
import { fieldsOf, jsonOf } from "../../reference/schema.js";
import { operationAt, service } from "../../service.js";
import { h } from "../../ui/dom.js";
import {
  announceEdit,
  button,
  field,
  jsonIn,
  mistake,
  optional,
  textarea,
} from "../../ui/forms.js";
import { settings } from "../inputs.js";

const SAMPLE_TOOL = {
  type: "function",
  function: {
    name: "get_weather",
    description: "Today's weather in a city.",
    parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
  },
};

function toolsField() {
  const attributes = { rows: 3, spellcheck: "false", dir: "ltr", class: "code" };
  const control = textarea({ ...attributes, "data-field": "tools" });
  function insertSample() {
    control.value = literal([SAMPLE_TOOL], JSON.stringify);
    announceEdit(control);
  }
  function read() {
    if (!control.value.trim()) return {};
    const tools = [jsonIn(control)].flat();
    if (tools.every((tool) => typeof tool?.function?.name === "string")) return { tools };
    throw mistake(control, "Each tool needs a `function` with a `name`, as in the sample.");
  }
  const sample = button("Insert a sample tool", insertSample, ".quiet.add");
  control.addEventListener("input", () => (sample.hidden = Boolean(control.value.trim())));
  const hint = "JSON, in OpenAI's format. You type in what a tool returns.";
  return { element: [field(optional("Tools"), control, hint), sample], read };
}

function samplingFields(model, path) {
  const all = fieldsOf(service.spec, jsonOf(operationAt(path).requestBody).schema);
  const named = (wanted) => all.find(({ name }) => name === wanted);
  // The path's ceiling is the highest of all its models'.
  const limit = { ...named("max_tokens").schema, maximum: model.limits.max_tokens };
  return [{ name: "max_tokens", schema: limit }, named("temperature"), named("reasoning_effort")];
}

export function chatOptions(model, path, example) {
  const instructions = textarea({ rows: 2 });
  const tools = toolsField();
  const sampling = settings(samplingFields(model, path), example);
  const folded = [sampling.element, field(optional("Instructions"), instructions), tools.element];
  const summary = h("summary", {}, "Settings, instructions and tools");
  return {
    element: h("details", {}, summary, h("div.stack", {}, folded)),
    opening: () =>
      instructions.value.trim() ? [{ role: "system", content: instructions.value }] : [],
    read: () => ({ ...tools.read(), ...sampling.read() }),
  };
}
