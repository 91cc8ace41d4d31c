// The inputs' future: what the model holds, and what the user's edits make of it.

import { inputsOf } from "./records.js";

const storedFuture = (history, name) => {
  const future = history.variables.find((variable) => variable.name === name).future ?? [];
  return future.slice(0, future.findLastIndex((value) => value !== null) + 1);
};

export const plannedSteps = (record, history) =>
  Math.min(...inputsOf(record).map(({ name }) => storedFuture(history, name).length));

// Where the stored future ends too soon, each input stays at its last value.
export function planOf(record, history, horizon, edits) {
  const inputs = inputsOf(record).map(({ name, categories }) => {
    const stored = storedFuture(history, name);
    const last = stored.at(-1) ?? history.variables.find((variable) => variable.name === name).series.at(-1);
    const unedited = Array.from({ length: horizon }, (_, step) => (step < stored.length ? stored[step] : last));
    const values = [...unedited];
    for (const { from, to, value } of edits.filter((edit) => edit.input === name)) values.fill(value, from - 1, to);
    return { name, categories, unedited, values };
  });
  const edited = inputs.some(({ unedited, values }) => values.some((value, step) => value !== unedited[step]));
  return { inputs, edited, stored: Math.min(plannedSteps(record, history), horizon) };
}

// An edit that the new one covers is dropped, which keeps the address short.
export const withEdit = (edits, edit) => [
  ...edits.filter((earlier) => earlier.input !== edit.input || earlier.from < edit.from || earlier.to > edit.to),
  edit,
];
