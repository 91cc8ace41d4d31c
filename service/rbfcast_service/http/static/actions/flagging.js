// Which of a panel's series need a look: those with alarms, and those with no forecast.

import { amend, state } from "../state.js";
import { allItems } from "./listing.js";
import { action, modelScope } from "./running.js";

const MOST_FAILURES = 50;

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

// The latest come first.
export const flagAlarmed = (ids) => amend("flagged", { alarmed: [...new Set([...ids, ...state.flagged.alarmed])] });
