// What is shown follows the address.

import { placeOf } from "../facts/queries.js";
import { remove } from "../service/jobs.js";
import { BLANK_DRAFT, state, update } from "../state.js";
import { findBacktest } from "./backtesting.js";
import { findRivals } from "./comparing.js";
import { continueExample } from "./examples.js";
import { storedModels } from "./listing.js";
import { leaveResult, open } from "./opening.js";
import { go, mark, placeScope, tell } from "./running.js";
import { watch } from "./watching.js";

export async function follow() {
  const [place, signal, before] = [placeOf(location.hash), placeScope.renew(), state.result];
  if (!place.model) return showStart();
  try {
    await open(place, signal);
    if (before?.fits[0].record.id !== state.result.fits[0].record.id) findBacktest();
    if (before?.fits[0].diagnostics !== state.result.fits[0].diagnostics) findRivals();
    continueExample();
  } catch (error) {
    if (signal.aborted) return;
    fallBack(place, error);
  }
  if (state.result) watch(signal);
}

function showStart() {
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
  const origin = state.origins.find(({ model }) => model === place.model);
  if (error.failed && origin) update({ draft: { ...origin.draft, refused: true } });
  mark({}, { replace: true });
  showStart();
  tell(error, "This model cannot be shown");
}

export function startAfresh() {
  update({ draft: BLANK_DRAFT, unfolded: {}, visited: null });
  go({});
}

export function cancel() {
  const [{ record }, place, { draft }] = [state.job, placeOf(location.hash), state];
  if (record) {
    remove(`models/${record.id}`);
    return go(place.compare === record.id ? { ...place, compare: null } : { model: record.refit_of }, {
      replace: true,
    });
  }
  // What the user has typed or settled stays, in plain sight.
  if (draft.source?.kind === "example") update({ draft: BLANK_DRAFT });
  else if (!draft.confirmed) update({ draft: { ...BLANK_DRAFT, pasted: draft.pasted, options: draft.options } });
  go(place);
}
