// The alarms that readings have raised, across models, series and refits.

import { get, LARGEST_PAGE } from "../service/api.js";
import { amend, state, update } from "../state.js";
import { go } from "./address.js";
import { recordOrNull } from "./records.js";
import { action, oneAtATime } from "./running.js";
import { showPositions } from "./zooming.js";

const KEPT = 500; // of the newest
const HOUR_MILLISECONDS = 3_600_000;

// {items, after}, with the newest first. Pass `after` again to skip the older ones that were dropped.
// Those that are kept are read anew each time, since an alarm may grow or be taken back.
export async function newestAlarms(query, after, signal) {
  let kept = [];
  for (let cursor = after; ;) {
    const { items, next } = await get("anomalies", { ...query, after: cursor, limit: LARGEST_PAGE }, signal);
    const all = [...kept, ...items];
    after = all.at(-KEPT - 1)?.number ?? after;
    kept = all.slice(-KEPT);
    if (items.length < LARGEST_PAGE) return { items: kept.toReversed(), after };
    cursor = next;
  }
}

export async function refreshAlarms(signal) {
  const { hours, after } = state.alarms;
  const since = hours ? new Date(Date.now() - hours * HOUR_MILLISECONDS).toISOString() : undefined;
  amend("alarms", await newestAlarms({ since }, after, signal));
}

// The model that raised it may have been deleted by a refit of the same name.
export const openAlarm = action(
  "This alarm cannot be shown",
  oneAtATime("alarm", async (alarm) => {
    const record = (await recordOrNull(alarm.model)) ?? (alarm.name && (await recordOrNull(alarm.name)));
    const model = record?.id ?? alarm.model;
    update({ sought: { ...alarm, model } });
    go({ model, item: alarm.item });
  }),
);

// Once its model is on show.
export function zoomToSoughtAlarm() {
  const { sought, result } = state;
  if (!sought) return;
  update({ sought: null });
  if (sought.model === result.place.model && result.history) showPositions(sought.start, sought.end);
}
