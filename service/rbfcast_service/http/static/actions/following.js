// Whatever is on screen follows the service. One loop asks what has changed, and fetches it again.

import { nameOf } from "../facts/naming.js";
import { feedMark, hasReadings } from "../facts/records.js";
import { explained } from "../facts/wording.js";
import { Problem } from "../service/api.js";
import { amend, state, update } from "../state.js";
import { refreshAccuracy } from "./accuracy.js";
import { go } from "./address.js";
import { refreshAlarms } from "./alarms.js";
import { refreshFlags } from "./flagging.js";
import { panelItems, storedModels } from "./listing.js";
import { reopen } from "./opening.js";
import { recordOrNull } from "./records.js";
import { placeScope, tell } from "./running.js";
import { refreshDetail } from "./zooming.js";

const CHECK_MILLISECONDS = 3000;

const CHECKS = { start: () => storedModels.keepUp(), result: checkResult, alarms: refreshAlarms };

// Other tabs hear of a deletion at once, even while they are hidden.
export const tabs = new BroadcastChannel("rbfcast");

export function followService() {
  const checkIfSeen = () => document.hidden || check();
  setInterval(checkIfSeen, CHECK_MILLISECONDS);
  document.addEventListener("visibilitychange", checkIfSeen);
  tabs.addEventListener("message", check);
}

let checking = null; // the signal of the check that is under way

// A failure is said without taking the focus, and the next check tries again.
async function check() {
  const { signal } = placeScope;
  if (checking === signal || state.updating) return;
  checking = signal;
  try {
    await CHECKS[state.screen]?.(signal);
    if (state.outdated) update({ outdated: null });
  } catch (error) {
    if (error.name === "AbortError" || error.code === "model_not_found") return; // The next check finds out why.
    if (!(error instanceof Problem)) throw error;
    update({ outdated: explained(error) });
  } finally {
    if (checking === signal) checking = null;
  }
}

// Fetch the shown result again, with all that depends on its readings.
export async function refreshResult(signal) {
  await Promise.all([reopen(signal), state.result.place.item && panelItems.keepUp()]);
  signal.throwIfAborted();
  await refreshExtras();
}

// What is fetched after a result, since it is not needed to draw that.
export const refreshExtras = () => Promise.all([refreshDetail(), refreshFlags(), refreshAccuracy()]);

async function checkResult(signal) {
  const { place, fits, feed } = state.result;
  for (const shown of new Set([...fits.map((fit) => fit.record), feed])) {
    const now = await recordOrNull(shown.id, signal);
    if (!now && shown.id === place.model) return followRefit(shown, place, signal);
    if (!now && shown.id === place.compare) return sayDeleted(shown, { ...place, compare: null });
    if (now && feedMark(now) === feedMark(shown)) continue;
    return place.compare && hasReadings(now) ? sayParted(now, place) : refreshResult(signal);
  }
}

// With the option `keep`, a refit deletes the model that it replaces, and only the name leads on to it.
async function followRefit(record, place, signal) {
  const heir = record.name && (await recordOrNull(record.name, signal));
  if (!heir?.refit_of || new Date(heir.created_at) < new Date(record.created_at)) return sayDeleted(record, {});
  const { readings } = state.controls;
  go({ ...place, model: heir.id, compare: null }, { replace: true });
  amend("controls", { readings });
}

function sayParted(record, place) {
  go({ ...place, compare: null }, { replace: true });
  tell(new Problem({ detail: `“${nameOf(record)}” has had new readings` }), "The two can no longer be compared");
}

function sayDeleted(record, remaining) {
  go(remaining, { replace: true });
  tell(
    new Problem({ detail: "its forecast and its series are no longer stored" }),
    `“${nameOf(record)}” has been deleted`,
  );
}
