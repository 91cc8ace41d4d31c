// How numbers and times are written.

const USUAL_DIGITS = 5;
const MOST_DIGITS = 12;
const MOST_DECIMALS = 20;
const SMALLEST_PLAIN = 1e-9; // Beyond these, a number has an exponent.
const LARGEST_PLAIN = 1e15;
const FORMATS = []; // by their decimals. Making one takes far longer than using it.

// The significant digits that tell the bounds of a step's narrowest interval apart.
export function digitsAt({ forecast, intervals: [{ lower, upper }] }, step) {
  const width = upper[step] - lower[step];
  const needed = width > 0 ? Math.ceil(Math.log10(Math.abs(forecast[step]) / width)) + 2 : 0;
  return Math.min(Math.max(needed, USUAL_DIGITS), MOST_DIGITS);
}

// A value that is small beside `scale` is rounded as that would be.
export function figure(value, digits = USUAL_DIGITS, scale = 0) {
  if (value === null || value === undefined) return "–";
  const size = Math.max(Math.abs(value), scale) || 1;
  if (size < SMALLEST_PLAIN || size >= LARGEST_PLAIN) return value ? value.toExponential(digits - 1) : "0";
  const decimals = Math.min(Math.max(digits - 1 - Math.floor(Math.log10(size)), 1), MOST_DECIMALS);
  FORMATS[decimals] ??= new Intl.NumberFormat([], { maximumFractionDigits: decimals, signDisplay: "negative" });
  return FORMATS[decimals].format(value);
}

// A value that belongs to one step of a target's forecast, such as a bound, as exactly as that step is known.
export function figureAt(target, step, value) {
  const { lower, upper } = target.intervals.at(-1);
  const scale = Math.max(Math.abs(target.forecast[step]), (upper[step] - lower[step]) / 2);
  return figure(value, digitsAt(target, step), scale);
}

export const percent = (percentage) => (percentage === null ? "–" : `${Math.round(percentage)}%`);

// A chance is read from sample paths, so it is never written as a certainty.
export function chanceWords(chance) {
  if (chance < 0.01) return "under 1%";
  return chance > 0.99 ? "over 99%" : percent(100 * chance);
}

export const readableTime = (timestamp) => timestamp.replace(/T(\d\d:\d\d)(:00(?!\.))?/, " $1");

// Of an instant, on the user's own clock.
export const localTime = (instant) => new Date(instant).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const pointName = (timestamp, position) =>
  timestamp ? readableTime(timestamp) : `Point ${(position + 1).toLocaleString()}`;
