// The panel of a table's model that the form of numbers does not suit: its rows as JSON.

import { call } from "./api.js";
import { fill, foreign, h } from "./dom.js";
import { panel as jsonPanel } from "./json-panel.js";
import { session, watch } from "./session.js";
import { disclosure } from "./widgets.js";
import { count } from "./wording.js";

const MAX_CATEGORIES_SHOWN = 30;

function describe({ name, type, nullable, categories, ignored }, index) {
  const shown = (categories ?? []).slice(0, MAX_CATEGORIES_SHOWN);
  const more = (categories?.length ?? 0) - shown.length;
  return h(
    "li",
    {},
    h("code", {}, foreign(name ?? `[${index}]`)),
    ignored ? " is ignored" : ` ${type}${nullable ? " or null" : ""}`,
    shown.map((value, at) => [at ? ", " : ": ", foreign(JSON.stringify(value))]),
    more > 0 && ` and ${count(more)} more`,
  );
}

export function panel(model, options) {
  const list = h("ul.hint", {}, model.columns.map(describe));
  let askedWith = "";
  // Categories are shown to approved keys only, so the list is read again when one arrives.
  watch(async () => {
    const key = !session.me || session.me.status === "approved" ? session.key : "";
    if (key === askedWith) return;
    askedWith = key;
    const listed = key ? await call("/v1/models", { key }).catch(() => null) : null;
    const { columns } = listed?.data.find(({ id }) => id === model.id) ?? model;
    if (key === askedWith) fill(list, columns.map(describe));
  });
  const plain = jsonPanel(model, options);
  const columns = disclosure("Columns and their values", () => list);
  return { ...plain, inputs: [...plain.inputs, columns], verb: "Predict" };
}
