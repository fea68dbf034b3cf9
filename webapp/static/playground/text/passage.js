// The text, highlighted by the labels of the windows that cover each part of it.

import { h } from "../../ui/dom.js";

/** The stretches between window edges, each with the indexes of the windows over it. */
function stretchesOf(length, windows) {
  const edges = new Set([0, length, ...windows.flatMap(({ start, end }) => [start, end])]);
  const sorted = [...edges].sort((a, b) => a - b);
  return sorted.slice(1).map((end, index) => {
    const start = sorted[index];
    const covers = (at) => windows[at].start <= start && end <= windows[at].end;
    return { start, end, over: [...windows.keys()].filter(covers) };
  });
}

/** A window may begin with the space before its first word, which would look like a slip. */
function trimmed(characters, { start, end }) {
  const word = characters.slice(start, end).findIndex((character) => character.trim());
  return { start: start + Math.max(word, 0), end };
}

/** The best label that the windows `over` a stretch earned, and the window that it is `at`. */
function strongest(windows, over, followed) {
  const earned = over.flatMap((at) =>
    windows[at].labels.map((label) => ({ at, label, score: windows[at].scores[label] })),
  );
  const wanted = earned.filter(({ label }) => followed === null || label === followed);
  return wanted.sort((a, b) => b.score - a.score)[0];
}

/** `characters` are code points, which is what `start` and `end` count. */
export function passage(characters, windows, colourOf, onPick) {
  const stretches = stretchesOf(
    characters.length,
    windows.map((each) => trimmed(characters, each)),
  );
  let winners = [];
  const spans = stretches.map(({ start, end, over }, index) => {
    const onclick = over.length > 0 && (() => onPick(winners[index]?.at ?? over.at(-1)));
    return h(
      "span",
      { onclick, "data-unscored": !over.length },
      characters.slice(start, end).join(""),
    );
  });
  const attributes = {
    dir: "auto",
    tabindex: "0",
    role: "group",
    "aria-label": "Highlighted text",
  };
  const element = h("div.passage", attributes, spans);

  function paint(followed) {
    winners = stretches.map(({ over }) => strongest(windows, over, followed));
    let previous;
    winners.forEach(({ label } = {}, index) => {
      const span = spans[index];
      const startsRun = label !== previous;
      if (span.textContent.trim()) previous = label;
      for (const name of ["data-label", "data-tag"]) span.removeAttribute(name);
      if (label === undefined) return;
      span.dataset.label = label;
      span.style.setProperty("--colour", colourOf(label));
      // Each run is named where it starts, so that colour is not the only sign.
      if (startsRun) span.dataset.tag = label;
    });
  }
  function mark(picked) {
    spans.forEach((span, at) =>
      span.toggleAttribute("data-picked", stretches[at].over.includes(picked)),
    );
  }
  function scrollToMark() {
    const { offsetTop } = element.querySelector("[data-picked]");
    element.scrollTop = offsetTop - element.clientHeight / 4;
  }
  return { element, paint, mark, scrollToMark };
}
