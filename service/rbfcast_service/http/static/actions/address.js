// Changing the address, which `navigation.js` then follows.

import { hashOf } from "../facts/queries.js";
import { horizonOf } from "../facts/requests.js";
import { reveal, state } from "../state.js";

// Data that is being read or given its roles has a place of its own, so that Back leads to the screen before it.
export const DRAFT_PLACE = { draft: "on" };

// Changes the address alone.
export function mark(place, { replace = false } = {}) {
  const hash = hashOf(place);
  if (hash !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](null, "", hash);
}

export function go(place, how) {
  mark(place, how);
  dispatchEvent(new Event("hashchange"));
}

// To the shown result, with some of its place changed.
export const vary = (changes) => go({ ...(state.updating ?? state.result.place), ...changes });

// To another series of the panel. The horizon is kept, or it would follow each one's plan, as would all sums and files.
export function showSeries(id) {
  const { result, updating } = state;
  const horizon = (updating ?? result.place).horizon ?? (result.plan && String(horizonOf(result)));
  vary({ item: id, edits: [], horizon });
  reveal("result-name");
}
