// Numbers, waits and sentences as people read them.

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
