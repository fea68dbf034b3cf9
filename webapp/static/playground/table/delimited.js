// Cutting pasted text into lines of cells, as spreadsheets, CSV files, NumPy and Python write them.

const QUOTED = /(?<=^|[\s;,[(])(?:"((?:[^"]|"")*)"|'([^'\n]*)')(?=$|[\s;,\])])/g;
const STAND_IN = /\0(\d+)\0/g;
// Where one of these occurs it parts the cells, and a comma or a space may be inside a number.
const SURE_SEPARATORS = [/\t/, /;/, /, +/];

/** Only a tuple loses its parentheses: around one number, they are an accountant's minus. */
function withoutBrackets(text) {
  const tuple = text.match(/^\s*\(([^(),]*, [^()]*?),?\)\s*$/);
  if (tuple) return tuple[1];
  if (!text.trimStart().startsWith("[")) return text;
  // NumPy wraps a long row over several lines.
  const unwrapped = text.replace(/\[[^[\]]*\]/g, (row) => row.replace(/\s*\n\s*/g, " "));
  return unwrapped.replace(/,? *\],?|\[/g, "");
}

/**
 * The `lines` that are not blank, and `cellsOf(line, separator)`.
 * Nothing between quotes parts lines or cells.
 */
export function delimited(text) {
  const quoted = [];
  const keep = (_, double, single) =>
    `\0${quoted.push(double?.replaceAll('""', '"') ?? single) - 1}\0`;
  const lines = withoutBrackets(text.replaceAll("\0", "").replace(QUOTED, keep))
    .split(/[\r\n]+/)
    .filter((line) => line.trim())
    .map((line) => line.replace(/^ +| +$/g, ""));
  const cellsOf = (line, separator) =>
    (separator ? line.split(separator) : [line]).map((cell) =>
      cell.trim().replace(STAND_IN, (_, index) => quoted[index]),
    );
  return { lines, cellsOf };
}

/** Those that could part the cells of this line, the likeliest first. */
export function separatorsOf(line) {
  const sure = SURE_SEPARATORS.find((each) => each.test(line));
  return sure ? [sure] : [/,/, / +/].filter((each) => each.test(line));
}
