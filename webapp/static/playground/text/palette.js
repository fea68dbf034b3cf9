// Colours for a model's labels, which they keep from one text to the next.

/** More than this cannot be told apart. */
export const COLOURS = 6;

/** Call it with the labels to be shown. When colours run out, the longest unused is given away. */
export function palette() {
  // The least recently shown come first.
  const numbers = new Map();
  function renew(label, number) {
    numbers.delete(label);
    numbers.set(label, number);
  }
  function spareNumber() {
    if (numbers.size < COLOURS) return numbers.size + 1;
    const [[label, number]] = numbers;
    numbers.delete(label);
    return number;
  }
  return (labels) => {
    labels
      .filter((label) => numbers.has(label))
      .forEach((label) => renew(label, numbers.get(label)));
    labels.filter((label) => !numbers.has(label)).forEach((label) => renew(label, spareNumber()));
    return new Map(labels.map((label) => [label, `var(--series-${numbers.get(label)})`]));
  };
}
