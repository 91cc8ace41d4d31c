// What is wrong with an option's text, by the limits in the API's description.

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const ENDLESS = 1e100; // A limit beyond this is not worth a mention.

function isWithin(schema, text) {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = schema;
  const value = Number(text);
  if (!NUMBER.test(text) || (schema.type === "integer" && !Number.isInteger(value))) return false;
  return value >= minimum && value <= maximum && value > exclusiveMinimum && value < exclusiveMaximum;
}

function rangeOf({ minimum, maximum, exclusiveMinimum, exclusiveMaximum }) {
  const written = (limit) => limit.toLocaleString("en", { maximumFractionDigits: 12 });
  const [least, most] = [minimum ?? exclusiveMinimum, maximum ?? exclusiveMaximum];
  if (!(Math.abs(least) < ENDLESS && most < ENDLESS)) return "";
  const from = minimum === undefined ? `above ${written(least)}` : written(least);
  const to = maximum === undefined ? `below ${written(most)}` : written(most);
  return ` from ${from} to ${to}`;
}

// What the value should be instead, or null if it may be right.
export function wantedInstead({ schema }, value) {
  const text = String(value ?? "").trim();
  if (!text) return null;
  if (schema.type === "integer") return isWithin(schema, text) ? null : `a whole number${rangeOf(schema)}`;
  if (schema.type === "number") return isWithin(schema, text) ? null : `a number${rangeOf(schema)}, such as 0.5`;
  if (schema.items?.type === "number") {
    const parts = text.split(/[\s,[\]]+/).filter(Boolean);
    const sound = parts.length <= schema.maxItems && parts.every((part) => isWithin(schema.items, part));
    return sound ? null : `up to ${schema.maxItems} numbers${rangeOf(schema.items)}`;
  }
  return [...text].length > schema.maxLength ? `at most ${schema.maxLength} characters long` : null;
}
