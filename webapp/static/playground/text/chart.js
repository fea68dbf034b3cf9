// Scores along the document: a line for each label, through the middle of each window.

import { fill, h, svg } from "../../ui/dom.js";
import { axis } from "../../ui/widgets.js";
import { count } from "../../ui/wording.js";

const MAX_DOTS = 40;

const middle = ({ start, end }) => (start + end) / 2;

/** A target route skips text, and no line is drawn over what was not scored. */
function unbrokenRuns(characters, windows) {
  const runs = [];
  for (const each of windows) {
    const last = runs.at(-1)?.at(-1);
    if (last && !characters.slice(last.end, each.start).join("").trim()) runs.at(-1).push(each);
    else runs.push([each]);
  }
  return runs;
}

export function chart(characters, windows, colourOf, onPick) {
  const x = (position) => (100 * position) / characters.length;
  const runs = unbrokenRuns(characters, windows);

  function series(label, isFaint) {
    const point = (position, { scores }) => `${x(position)},${100 - 100 * scores[label]}`;
    const dot = (each) => point(middle(each), each);
    const line = (run) => [
      point(run[0].start, run[0]),
      run.map(dot),
      point(run.at(-1).end, run.at(-1)),
    ];
    const dots = windows.length <= MAX_DOTS ? windows.map((each) => `M${dot(each)}h0`) : [];
    return svg(
      "g.series",
      { "--colour": colourOf(label), "data-label": label, "data-faint": isFaint },
      runs.map((run) => svg("polyline", { points: line(run).flat().join(" ") })),
      svg("path", { d: dots.join("") }),
    );
  }
  function onclick(event) {
    const { left, width } = plot.getBoundingClientRect();
    const distances = windows.map((each) =>
      Math.abs(x(middle(each)) - (100 * (event.clientX - left)) / width),
    );
    onPick(distances.indexOf(Math.min(...distances)));
  }
  const [band, lines] = [svg("rect.band", { height: 100, width: 0 }), svg("g")];
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", onclick },
    band,
    svg("path.grid", { d: "M0,0H100M0,50H100M0,100H100" }),
    lines,
  );
  const element = h(
    "div.chart",
    {},
    axis("up", ["100%", "50%", "0%"]),
    plot,
    axis("along", ["Start", `${count(characters.length)} characters`]),
  );

  function paint(labels, followed) {
    plot.setAttribute("aria-label", `Scores along the text for ${labels.join(", ")}`);
    fill(
      lines,
      labels.toReversed().map((label) => series(label, followed !== null && label !== followed)),
    );
  }
  function mark(picked) {
    const { start, end } = windows[picked];
    band.setAttribute("x", x(start));
    band.setAttribute("width", x(end - start));
  }
  return { element, paint, mark };
}
