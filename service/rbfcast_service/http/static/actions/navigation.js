// What is shown follows the address.

import { placeOf } from "../facts/queries.js";
import { remove } from "../service/jobs.js";
import { allowAsking } from "../service/key.js";
import { BLANK_ALARMS, BLANK_DRAFT, state, update } from "../state.js";
import { DRAFT_PLACE, go, mark } from "./address.js";
import { refreshAlarms, zoomToSoughtAlarm } from "./alarms.js";
import { findBacktest } from "./backtesting.js";
import { findRivals } from "./comparing.js";
import { putAside } from "./drafting.js";
import { continueExample } from "./examples.js";
import { findFailures } from "./flagging.js";
import { refreshExtras } from "./following.js";
import { storedModels } from "./listing.js";
import { leaveResult, open } from "./opening.js";
import { originOf } from "./revising.js";
import { action, placeScope, tell } from "./running.js";

const MOST_HOURS = 1e6; // Much more would reach back beyond the calendar.

export async function follow() {
  const [place, signal, before] = [placeOf(location.hash), placeScope.renew(), state.result];
  if (place.view === "alarms") return showAlarms(place, signal);
  if (!place.model) return showStart(place);
  try {
    await open(place, signal);
    if (before?.fits[0].record.id !== state.result.fits[0].record.id) {
      findBacktest();
      findFailures();
    }
    if (before?.fits[0].diagnostics !== state.result.fits[0].diagnostics) findRivals();
    continueExample();
    zoomToSoughtAlarm();
    if (before?.history?.whole !== state.result.history?.whole || !before) fetchExtras();
  } catch (error) {
    if (signal.aborted) return;
    fallBack(place, error);
  }
}

// The same address again. If the user has declined to give the key, they are asked once more.
export function retry() {
  allowAsking();
  update({ problem: null, outdated: null });
  follow();
}

const fetchExtras = action("Not all of this model can be shown", refreshExtras);

const showAlarms = action("The alarms cannot be listed", (place, signal) => {
  const hours =
    place.hours && Number(place.hours) >= 0 ? Math.min(Number(place.hours), MOST_HOURS) : BLANK_ALARMS.hours;
  const focus = state.screen === "alarms" ? undefined : "alarms-title";
  leaveResult();
  update({ screen: "alarms", job: null, problem: null, alarms: { ...BLANK_ALARMS, hours } }, { focus });
  return refreshAlarms(signal);
});

function showStart(place) {
  if (!place.draft && state.draft.source) putAside();
  if (place.draft && !state.draft.source) mark({}, { replace: true });
  const { visited, screen } = state;
  const focus = screen === "start" ? undefined : visited && !state.draft.source ? `model-${visited}` : "start-title";
  leaveResult();
  update({ screen: "start", job: null, problem: null, visited: null }, { focus });
  storedModels.refresh();
}

// What could not be shown leaves the last result as it was, and its address too.
function fallBack(place, error) {
  if (state.result) {
    mark(state.result.place, { replace: true });
    update({ screen: "result", job: null, updating: null });
    return tell(error, "The forecast stays as it was");
  }
  if (error.status === 401 || error.status >= 500) {
    // The link is sound, so it stays.
    update({ screen: "unopened", job: null });
    return tell(error, "This model cannot be shown yet");
  }
  const origin = originOf({ id: place.model });
  if (error.failed && origin) update({ draft: { ...origin, refused: true } });
  go(DRAFT_PLACE, { replace: true });
  tell(error, "This model cannot be shown");
}

export function startAfresh() {
  update({ draft: BLANK_DRAFT, unfolded: {}, visited: null });
  go({});
}

// What the user has chosen, typed or settled stays, in plain sight.
export function cancel() {
  const [{ record }, place] = [state.job, placeOf(location.hash)];
  const draft = (record && originOf(record)) ?? state.draft;
  update({ draft: draft.source?.kind === "example" ? BLANK_DRAFT : draft });
  if (!record) return go(place);
  remove(`models/${record.id}`);
  const before = record.refit_of ? { model: record.refit_of } : DRAFT_PLACE;
  go(place.compare === record.id ? { ...place, compare: null } : before, { replace: true });
}
