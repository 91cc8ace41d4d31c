// Which of a panel's series need a look: those with alarms, and those with no forecast.

import { get, modelPath } from "../service/api.js";
import { amend, state } from "../state.js";
import { newestAlarms } from "./alarms.js";
import { allItems } from "./listing.js";
import { memberOf } from "./results.js";
import { action, modelScope, Scope } from "./running.js";

export const MOST_NAMED = 5; // in one notice
const MOST_FAILURES = 50;

const scope = new Scope(modelScope);

// The fit only counts them, so the series are looked through until they are found.
export const findFailures = action("The series cannot be listed", async () => {
  const [{ record }] = state.result.fits;
  const wanted = Math.min(record.report.panel?.failed ?? 0, MOST_FAILURES);
  if (!wanted) return;
  let failed = [];
  for await (const page of allItems(record, modelScope.signal)) {
    failed = [...failed, ...page.filter((item) => item.error).map((item) => item.id)].slice(0, wanted);
    amend("flagged", { failed });
    if (failed.length === wanted) return;
  }
});

// How many series have no forecast, with those that were not looked for.
export const failureCount = (record, { failed }) =>
  failed.length + Math.max(record.report.panel.failed - MOST_FAILURES, 0);

// Bring the flags in line with the readings, whether those came here or elsewhere.
export async function refreshFlags() {
  const { feed, place } = state.result;
  if (!place.item || !feed.live) return;
  const signal = scope.renew();
  await Promise.all([refreshAlarmed(feed, place.item, signal), refreshFailed(feed, place.item, signal)]);
}

// The latest first. The service's list keeps an alarm whose reading was corrected, so the series that are named or
// shown are asked whether theirs still stands. Asking all would take a request for each.
async function refreshAlarmed(feed, shown, signal) {
  const { items, after } = await newestAlarms({ model: feed.id }, state.flagged.after, signal);
  const alarmed = new Set();
  const corrected = new Set(state.flagged.corrected);
  for (const alarm of items) {
    if (corrected.has(alarm.number) || alarmed.has(alarm.item)) continue;
    const isInSight = alarmed.size < MOST_NAMED || alarm.item === shown;
    if (isInSight && (await isCorrected(alarm, signal))) corrected.add(alarm.number);
    else alarmed.add(alarm.item);
  }
  amend("flagged", { alarmed: [...alarmed], corrected: [...corrected], after });
}

async function isCorrected({ model, item, start, end }, signal) {
  try {
    const { anomalies } = await get(modelPath(model, "anomalies"), { item, start, end: end + 1 }, signal);
    return !anomalies.length;
  } catch (error) {
    if (![404, 422].includes(error.status)) throw error;
    return false; // A refit has deleted the model that raised it, or the series has just been taken back.
  }
}

// Readings start such a series afresh.
async function refreshFailed(feed, shown, signal) {
  const inSight = state.flagged.failed.filter((id, index) => index < MOST_NAMED || id === shown);
  const members = await Promise.all(inSight.map((id) => memberOf(feed, id, signal)));
  const mended = members.filter((member) => member && !member.error).map((member) => member.id);
  if (mended.length) amend("flagged", { failed: state.flagged.failed.filter((id) => !mended.includes(id)) });
}
