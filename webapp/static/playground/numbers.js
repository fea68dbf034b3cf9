// Reading numbers that people type or paste. Whatever could mean two things is refused.

const PLAIN = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const WITH_COMMA = /^[+-]?\d+,\d+(e[+-]?\d+)?$/i;
const MAYBE_THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/;
const SPACED_THOUSANDS = /^[+-]?[1-9]\d{0,2}([ \u00a0\u2009\u202f]\d{3})+([.,]\d+)?$/;

function tidy(typed) {
  const text = typed.trim().replaceAll("−", "-");
  return SPACED_THOUSANDS.test(text) ? text.replace(/\s/g, "") : text;
}

export const isOneNumber = (text) => [PLAIN, WITH_COMMA].some((form) => form.test(tidy(text)));

export const hasDecimalComma = (text) =>
  WITH_COMMA.test(tidy(text)) && !MAYBE_THOUSANDS.test(tidy(text));

/** `{ value }`, or `{ fault }`, which continues a sentence that starts with the field's name. */
export function readNumber(typed) {
  const text = tidy(typed);
  if (!text) return { fault: "needs a number" };
  if (MAYBE_THOUSANDS.test(text)) {
    const [whole, decimal] = [text.replace(",", ""), text.replace(",", ".")];
    return { fault: `could mean ${whole} or ${decimal}. Write one of those` };
  }
  if (!isOneNumber(text)) return { fault: "must be a number, such as 4.2 or -1e3" };
  const value = Number(text.replace(",", "."));
  return Number.isFinite(value) ? { value } : { fault: "is too large" };
}
