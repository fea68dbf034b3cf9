// What is left of each quota and budget of a key.

import { isMetered, service } from "../service.js";
import { h } from "../ui/dom.js";
import { bar } from "../ui/widgets.js";
import { capitalised, count, duration, moneyLeft, plural } from "../ui/wording.js";

const PERIODS = { day: "today", month: "this month", total: "in total" };

function ofBudget({ unit, shared, per, limit, remaining, held, resets_in: renewsIn }) {
  const noun = unit === "money" ? "budget" : "tokens";
  const name = capitalised(`${shared ? "group's shared " : ""}${noun} ${PERIODS[per]}`);
  const write = unit === "money" ? moneyLeft : count;
  return { name, left: remaining, limit, held, renewsIn, write };
}

/** Whether the key may use a model that costs tokens. */
const usesTokens = ({ routes }) =>
  service.models.some((model) => isMetered(model) && (routes?.includes(model.id) ?? true));

function quotasOf(me) {
  const { limits, remaining, resets_in: resets, budgets = [] } = me;
  if (!limits) return [];
  const requests = (name, field, renewsIn) => {
    return { name, left: remaining[field], limit: limits[field], renewsIn, write: count };
  };
  return [
    { ...requests("Requests this minute", "rpm", resets.minute), isRolling: true },
    requests("Requests today", "daily", resets.day),
    ...budgets.filter(({ unit }) => unit === "money" || usesTokens(me)).map(ofBudget),
  ];
}

/** A sentence for each that has run out. What calls in flight hold may still come back. */
export const spentQuotas = (me) =>
  quotasOf(me)
    .filter(({ left, held }) => left === 0 && !held)
    .map(({ name, limit, renewsIn }) => {
      const remedy = limit && renewsIn ? `More in ${duration(renewsIn)}` : "Ask the owner for more";
      return `${name}: none left. ${remedy}.`;
    });

function footnote({ left, limit, held, renewsIn, isRolling, write }) {
  if (held) return `Calls in flight hold ${write(held)}`;
  if (left === limit || !renewsIn) return "";
  return isRolling ? "Counts the last 60 seconds" : `Renews in ${duration(renewsIn)}`;
}

function meter(quota) {
  const { name, left, limit, write } = quota;
  const figure = [h("strong", {}, write(left)), ` of ${write(limit)} left`];
  return h(
    "div.quota",
    { "data-spent": left === 0 },
    h("dt", {}, name),
    h("dd", {}, figure, bar(limit && left / limit)),
    h("dd.hint", {}, footnote(quota)),
  );
}

export const quotaList = (me) => me.limits && h("dl.quotas", {}, quotasOf(me).map(meter));

/** In a few words, what is left for calling `model`. */
export function leftFor(model, { remaining } = {}) {
  if (!remaining) return [];
  return [
    `${plural(remaining.rpm, "request")} this minute`,
    `${count(remaining.daily)} today`,
    isMetered(model) && plural(remaining.tokens, "token"),
    model.price && "budget" in remaining && moneyLeft(remaining.budget),
  ].filter(Boolean);
}
