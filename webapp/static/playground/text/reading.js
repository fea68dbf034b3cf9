// A text model's reply: its labels, the passage, the chart, and one window in detail.

import { fill, foreign, h } from "../../ui/dom.js";
import { disclosure, facts, table } from "../../ui/widgets.js";
import { count, percent, plural } from "../../ui/wording.js";
import { bars } from "../bars.js";
import { chart } from "./chart.js";
import { COLOURS } from "./palette.js";
import { passage } from "./passage.js";

const FEWEST_LINES = 3;
const MAX_BARS_IN_VIEW = 3;

function windowPicker(windows, colourOf, onSlide) {
  const [caption, scores] = [h("h3"), h("div.scores")];
  const range = { type: "range", min: 1, max: windows.length, value: 1, "aria-label": "Window" };
  const slider = h("input", { ...range, oninput: () => onSlide(slider.valueAsNumber - 1) });
  function mark(picked) {
    const { start, end, labels, scores: own } = windows[picked];
    const place = `Window ${picked + 1} of ${windows.length}`;
    fill(caption, place, h("span.muted", {}, `characters ${count(start)} to ${count(end)}`));
    slider.value = picked + 1;
    slider.setAttribute("aria-valuetext", `${place}: ${labels.join(", ") || "no label"}`);
    const scored = Object.entries(own).map(([label, score]) => ({
      label,
      score,
      colour: colourOf(label),
    }));
    fill(scores, bars(scored, MAX_BARS_IN_VIEW));
  }
  return { element: h("div.window", {}, caption, windows.length > 1 && slider, scores), mark };
}

function sizes({ tokens, windows, window_size: size, overlap }) {
  const shape = `${plural(windows.length, "window")} of up to ${count(size)}`;
  return facts(plural(tokens, "token"), shape, `Overlap ${count(overlap)}`);
}

export function readingView(text, reading, palette) {
  const { windows, labels: earned, summary } = reading;
  const characters = [...text];
  const ranked = Object.keys(summary.max).sort((a, b) => summary.max[b] - summary.max[a]);
  const lineCount = Math.min(COLOURS, Math.max(earned.length, FEWEST_LINES));
  const charted = [...new Set([...earned, ...ranked])].slice(0, lineCount);
  let [followed, picked] = [null, 0];
  const colours = palette(charted);

  // Further labels are grey until they are followed.
  const colourOf = (label) =>
    colours.get(label) ?? (label === followed ? "var(--ink)" : "var(--other)");
  const highlighted = passage(characters, windows, colourOf, pick);
  const plot = chart(characters, windows, colourOf, pickAndScroll);
  const picker = windowPicker(windows, colourOf, pickAndScroll);
  const chips = [];

  function pick(index) {
    picked = index;
    picker.mark(index);
    if (windows.length > 1) [highlighted, plot].forEach((part) => part.mark(index));
  }
  function pickAndScroll(index) {
    pick(index);
    if (windows.length > 1) highlighted.scrollToMark();
  }
  function dress({ element, label }) {
    element.setAttribute("aria-pressed", String(label === followed));
    element.style.setProperty("--colour", colourOf(label));
  }
  function follow(label) {
    followed = label;
    chips.forEach(dress);
    highlighted.paint(followed);
    plot.paint([...new Set([followed ?? charted[0], ...charted])], followed);
    pick(picked);
  }
  function chip(label, figure) {
    function onclick() {
      follow(label === followed ? null : label);
      const scores = windows.map((each) => each.scores[label]);
      if (followed !== null) pickAndScroll(scores.indexOf(Math.max(...scores)));
    }
    const attributes = { type: "button", onclick, "data-below": !earned.includes(label) };
    const element = h(
      "button.chip",
      attributes,
      foreign(label),
      figure && [" ", h("small", {}, figure)],
    );
    chips.push({ element, label });
    dress(chips.at(-1));
    return element;
  }

  const withScore = (label) => chip(label, percent(summary.max[label]));
  const runnersUp = charted.filter((label) => !earned.includes(label));
  const rows = () =>
    ranked.map((each) => [chip(each), percent(summary.max[each]), percent(summary.mean[each])]);
  const view = [
    h(
      "div.chips",
      {},
      earned.length ? earned.map(withScore) : h("span", {}, "No label reached its threshold."),
      runnersUp.length > 0 && [h("span.hint", {}, "Not chosen:"), runnersUp.map(withScore)],
    ),
    highlighted.element,
    windows.length > 1 && plot.element,
    picker.element,
    disclosure(`All ${plural(ranked.length, "label")}, over the whole text`, () => [
      table(["Label", "Highest", "Mean"], rows()),
      h(
        "p.hint",
        {},
        "Thresholds suit short passages: for a long text these are a guide, not a verdict.",
      ),
    ]),
    sizes(reading),
  ];
  follow(null);
  return view;
}
