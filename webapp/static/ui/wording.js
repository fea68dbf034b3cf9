// Numbers, waits and sentences as people read them.

import { service } from "../service.js";

export const count = (number) => number.toLocaleString("en-US");

export const plural = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;

/** Never rounds a doubt away to 0% or 100%. */
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return `${(share * 100).toFixed(1)}%`;
}

/** Rounded up, so that waiting this long is always enough. */
export function duration(seconds) {
  if (seconds <= 90) return plural(seconds, "second");
  if (seconds > 2 * 86_400) return plural(Math.ceil(seconds / 86_400), "day");
  const minutes = Math.ceil(seconds / 60);
  const [hours, rest] = [Math.floor(minutes / 60), minutes % 60];
  return [hours && plural(hours, "hour"), rest && plural(rest, "minute")].filter(Boolean).join(" ");
}

export const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());

/** A first word such as `window_size` or `inputs[0]` is a name, and keeps its case. */
export function sentence(text) {
  const opened = /^\S*[_[]/.test(text) ? text : capitalised(text);
  return /[.!?]$/.test(opened) ? opened : `${opened}.`;
}

/** A field's name in the API, as a label. */
export const labelOf = (name) => capitalised(name.replaceAll("_", " "));

/** Small amounts keep more decimals, since a call often costs less than a cent. */
export function bareMoney(amount, digits) {
  const decimals = amount >= 10 ? 2 : Math.max(4, 2 - Math.floor(Math.log10(amount || 1)));
  const usual = { minimumFractionDigits: 2, maximumFractionDigits: decimals };
  return amount.toLocaleString("en-US", { ...usual, ...digits });
}

const moneyWith = (digits) => (amount) => `${bareMoney(amount, digits)}\u00a0${service.currency}`;

export const money = moneyWith({});
export const exactMoney = moneyWith({ maximumFractionDigits: 9 });
/** Rounded down, so that a budget that has been used never looks whole. */
export const moneyLeft = moneyWith({ roundingMode: "trunc" });

export function charge({ tokens, estimated, cost }) {
  const parts = [
    tokens !== undefined && plural(tokens, "token"),
    cost !== undefined && money(cost),
  ];
  return `Charged ${parts.filter(Boolean).join(", ")}${estimated ? " (an estimate)" : ""}`;
}

/** Exact: in the largest unit that divides it. */
export function size(bytes) {
  const [unit, factor] =
    [
      ["MiB", 2 ** 20],
      ["KiB", 2 ** 10],
    ].find(([, each]) => bytes && bytes % each === 0) ?? [];
  return unit ? `${count(bytes / factor)} ${unit}` : plural(bytes, "byte");
}
