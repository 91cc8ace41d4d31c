// Studying the shown series as a system: its invariants, and its history without the noise.

import { mostSmoothed } from "../facts/records.js";
import { endOf } from "../facts/timeline.js";
import { get, modelPath } from "../service/api.js";
import { state, update } from "../state.js";
import { action, modelScope, oneAtATime } from "./running.js";

// They take seconds, so they wait to be asked for.
export const measureInvariants = action(
  "The invariants were not measured",
  oneAtATime("invariants", async () => {
    const { model, item } = state.result.place;
    update({ problem: null });
    const found = await get(modelPath(model, "dynamics"), { item }, modelScope.signal);
    update({ invariants: { ...found, item } });
  }),
  "dynamics",
);

// The whole history, in as many requests as the service needs.
export async function smoothedStretches({ feed, place: { item }, history }, signal) {
  const stretches = [];
  const rows = mostSmoothed(feed);
  for (let start = history.whole.positions?.[0] ?? 0; start < endOf(history.whole); start += rows) {
    stretches.push(await get(modelPath(feed.id, "series"), { item, start, end: start + rows, smoothed: true }, signal));
  }
  return stretches;
}
