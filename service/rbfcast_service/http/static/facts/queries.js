// Addresses: the API's, and the page's own.

import { QUESTIONS } from "./questions.js";

// A list is repeated, and an empty one is written as the API takes it.
export function withQuery(path, query = {}) {
  const items = (value) => (Array.isArray(value) && !value.length ? ["[]"] : [value ?? []].flat());
  const pairs = Object.entries(query).flatMap(([name, value]) => items(value).map((item) => [name, item]));
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

// A place is all that a result's numbers depend on, so its address reopens them.
const PLACE = [
  ...["draft", "view", "hours"],
  ...["model", "item", "compare", "horizon", "paths", "smoothed", "target", "alarms"],
  ...[...QUESTIONS, "group"],
];

export function placeOf(hash) {
  const given = new URLSearchParams(hash.slice(1));
  const parts = PLACE.filter((name) => given.get(name)).map((name) => [name, given.get(name)]);
  return { ...Object.fromEntries(parts), edits: given.getAll("set").flatMap(parsedEdit) };
}

export function hashOf({ edits = [], ...place }) {
  const parts = PLACE.filter((name) => place[name]).map((name) => [name, place[name]]);
  const written = edits.map(({ input, from, to, value }) => ["set", JSON.stringify([input, from, to, value])]);
  return `#${new URLSearchParams([...parts, ...written])}`;
}

function parsedEdit(text) {
  try {
    const [input, from, to, value] = JSON.parse(text);
    const sound = [from, to].every((step) => Number.isInteger(step) && step > 0);
    return sound && ["number", "string"].includes(typeof value) ? [{ input: String(input), from, to, value }] : [];
  } catch {
    return [];
  }
}
