// Which of a panel's series need a look: those with alarms, and those with no forecast.

import { amend, state } from "../state.js";
import { newestAlarms } from "./alarms.js";
import { allItems } from "./listing.js";
import { action, modelScope, Scope } from "./running.js";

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

// The series whose readings have raised alarms, here or elsewhere, with the latest first.
export async function refreshAlarmed() {
  const { feed, place } = state.result;
  if (!place.item || !feed.live) return;
  const signal = scope.renew();
  const { items, after } = await newestAlarms({ model: feed.id }, state.flagged.after, signal);
  amend("flagged", { alarmed: [...new Set(items.map((alarm) => alarm.item))], after });
}
