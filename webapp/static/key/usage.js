// What a key has used: a column for each day, in a colour for each route.

import { isMetered, service } from "../service.js";
import { bound, store, watch } from "../store.js";
import { fill, foreign, h } from "../ui/dom.js";
import { axis, disclosure, folded, table, tabs } from "../ui/widgets.js";
import { bareMoney, count } from "../ui/wording.js";
import { key } from "./state.js";

const DAY_MS = 86_400_000;
const [DAYS_CHARTED, COLOURS, MAX_ROWS_IN_VIEW] = [30, 6, 14];

const usedDays = () => key.state.usage?.days ?? [];
const total = (rows, { field }) => rows.reduce((sum, row) => sum + row[field], 0);
const isoDay = (time) => new Date(time).toISOString().slice(0, 10);
const dateOf = (day, year) =>
  new Date(day).toLocaleDateString("en-GB", {
    day: "numeric",
    month: "short",
    year,
    timeZone: "UTC",
  });
// A request whose body named no model is counted under no route.
const routeName = (route) => route || "(no model)";

/** Up to today, by this browser's clock or by the service's, whichever is later. */
function lastDays(rows, today) {
  const end = Math.max(Date.parse(today), Date.parse(rows.at(-1).day));
  return Array.from({ length: DAYS_CHARTED }, (_, at) => isoDay(end - at * DAY_MS)).reverse();
}

/** The least round number that holds `most` and has a round half. */
function topOfScale(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return [1, 2, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= most);
}

function chart(days, rows, colourOf, measure) {
  const byDay = Map.groupBy(rows, ({ day }) => day);
  const most = Math.max(...[...byDay.values()].map((own) => total(own, measure)));
  const top = topOfScale(measure.field === "cost" ? most || 1 : Math.max(most, 2));
  const segment = (row) =>
    h("span", {
      "--share": String(row[measure.field] / top),
      "--colour": colourOf(row.route),
      title: `${dateOf(row.day)}, ${routeName(row.route)}: ${measure.write(row[measure.field])}`,
    });
  const column = (day) =>
    h(
      "div",
      {},
      byDay
        .get(day)
        ?.filter((row) => row[measure.field] > 0)
        .map(segment),
    );
  const label = `${measure.name} on each of the last ${DAYS_CHARTED} days`;
  return h(
    "div.chart",
    {},
    axis(
      "up",
      [top, top / 2, 0].map((mark) => measure.write(mark)),
    ),
    h("div.columns", { role: "img", "aria-label": label }, days.map(column)),
    axis("along", [dateOf(days[0]), `${dateOf(days.at(-1))} (UTC)`]),
  );
}

function legend(rows, colourOf, measures) {
  const totals = (own) => measures.map((measure) => measure.write(total(own, measure)));
  const lines = [...Map.groupBy(rows, ({ route }) => route)].map(([route, own]) => [
    h("span.swatch", { "--colour": colourOf(route) }, foreign(routeName(route))),
    ...totals(own),
  ]);
  if (lines.length > 1) lines.push([h("strong", {}, "Together"), ...totals(rows)]);
  return table(["Route", ...measures.map(({ name }) => name)], lines);
}

function everyDay(rows, measures) {
  const headings = ["Day", "Route", ...measures.map(({ name }) => name)];
  const line = (row) => [
    dateOf(row.day, "numeric"),
    foreign(routeName(row.route)),
    ...measures.map(({ field, write }) => write(row[field])),
  ];
  return folded(rows.toReversed(), MAX_ROWS_IN_VIEW, (some) => table(headings, some.map(line)));
}

/** In the order of first use, so that a route keeps its colour when another is added. */
function coloursOf(rows) {
  const routes = [...new Set(rows.map(({ route }) => route))];
  return (route) => {
    const index = routes.indexOf(route);
    return index < COLOURS ? `var(--series-${index + 1})` : "var(--other)";
  };
}

function offeredMeasures() {
  const { models, currency } = service;
  const isPriced = models.some(({ price }) => price);
  return [
    { field: "requests", name: "Requests", write: count },
    models.some(isMetered) && { field: "tokens", name: "Tokens", write: count },
    // With the currency beside each figure, the table would not fit a phone.
    isPriced && { field: "cost", name: `Cost (${currency})`, write: bareMoney },
  ].filter(Boolean);
}

export function usageView() {
  const measures = offeredMeasures();
  const choice = store({ index: 0 });
  const panel = h("div.charted");
  const daily = () => bound(h("div.daily"), [key], usedDays, (rows) => everyDay(rows, measures));
  const names = measures.map(({ name }) => name);
  const { list, mark } = tabs("Measure", names, panel, (index) => choice.change({ index }));
  const heading = h("h4", {}, `Used in the last ${DAYS_CHARTED} days`);
  const head = h("div.head", {}, heading, measures.length > 1 && list);
  const element = h("div.usage", {}, head, panel, disclosure("Day by day", daily));

  function draw(all, today, index) {
    element.hidden = !all.length;
    if (element.hidden) return;
    const days = lastDays(all, today);
    const rows = all.filter(({ day }) => day >= days[0]);
    const colourOf = coloursOf(rows);
    const drawn = () => [
      chart(days, rows, colourOf, measures[index]),
      legend(rows, colourOf, measures),
    ];
    fill(panel, rows.length ? drawn() : h("p.hint", {}, "Nothing. Earlier days are listed below."));
    mark(index);
  }
  watch([key, choice], () => [usedDays(), isoDay(Date.now()), choice.state.index], draw);
  return element;
}
