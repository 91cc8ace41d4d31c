// Showing a place's result. The result enters the state whole, so its parts always belong together.

import { questionsOf } from "../facts/questions.js";
import { BLANK_CONTROLS, BLANK_FLAGGED, BLANK_LIST, state, update } from "../state.js";
import { mark } from "./address.js";
import { resultAt } from "./results.js";
import { modelScope, showJob } from "./running.js";

export function leaveResult() {
  modelScope.renew();
  update({ result: null, updating: null, outdated: null, controls: BLANK_CONTROLS, items: BLANK_LIST });
  update({ rivals: [], backtest: null, nextBacktest: null, invariants: null, accuracy: null, flagged: BLANK_FLAGGED });
}

export async function open(wanted, signal) {
  const before = state.result?.place.model === wanted.model ? state.result : null;
  if (before) update({ updating: wanted, problem: null });
  else {
    leaveResult();
    showJob({ name: state.job?.name ?? "Opening…", stage: "Fetching the forecast…", settled: true });
  }
  const result = await resultAt(wanted, before, signal);
  signal.throwIfAborted();
  mark(result.place, { replace: true });
  update(
    { screen: "result", job: null, result, updating: null, controls: controlsFor(result, before) },
    { focus: state.screen === "result" ? undefined : "result-name" },
  );
}

// The controls, less what was typed or picked for something that `result` no longer shows.
function controlsFor(result, before) {
  const isOtherItem = result.place.item !== before?.place.item;
  const isOtherHorizon = result.fits[0].forecast?.horizon !== before?.fits[0].forecast?.horizon;
  const asked = (place) => JSON.stringify(questionsOf(place ?? {}));
  return {
    ...state.controls,
    ...((isOtherItem || isOtherHorizon) && { horizon: null, range: null, detail: null, pages: {} }),
    ...(isOtherItem && { taken: null }),
    ...(asked(result.place) !== asked(before?.place) && { question: {} }),
  };
}

// The same place again, since readings have come. Nothing that the user is doing is disturbed.
export async function reopen(signal) {
  const before = state.result;
  const result = await resultAt(before.place, { ...before, history: null }, signal);
  signal.throwIfAborted();
  if (state.result === before) update({ result });
}
