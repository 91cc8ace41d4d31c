// The stretch of time that the forecast's chart shows. A long history is thinned, and zooming fetches its detail.

import { timelineOf } from "../facts/timeline.js";
import { amend, focusOn, state } from "../state.js";
import { stretchOf } from "./results.js";
import { action, modelScope, Scope } from "./running.js";

const FEWEST_STEPS = 4;
const STEPS_AROUND = 40; // a reading that is pointed at

const scope = new Scope(modelScope);

export const zoomTo = action("The detail cannot be shown", async (wanted) => {
  const { result } = state;
  const signal = scope.renew();
  if (!wanted) return amend("controls", { range: null, detail: null });
  const {
    everything: [first, last],
    points,
    step,
  } = timelineOf(result);
  const width = Math.min(Math.max(wanted[1] - wanted[0], FEWEST_STEPS * step), last - first);
  const from = Math.min(Math.max((wanted[0] + wanted[1] - width) / 2, first), last - width);
  amend("controls", { range: [from, from + width] });
  await fetchDetail(result, points, [from, from + width], signal);
});

// The detail of the zoomed stretch, once the history has been fetched anew.
export function refreshDetail() {
  const { result, controls } = state;
  if (!controls.range || !result.history) return;
  const signal = scope.renew();
  return fetchDetail(result, timelineOf(result).points, controls.range, signal);
}

async function fetchDetail(result, points, [from, to], signal) {
  if (!result.history.whole.positions) return;
  const start = (points.findLast((point) => point.moment <= from) ?? points[0]).position;
  const end = (points.find((point) => point.moment >= to) ?? points.at(-1)).position + 1;
  const detail = await stretchOf(result.feed, result.place, start, end, signal);
  if (state.result.history.whole === result.history.whole) amend("controls", { detail });
}

// `scale` multiplies the width, and `shift` moves by that share of it.
export function zoomBy(scale, shift) {
  const [from, to] = state.controls.range ?? timelineOf(state.result).opening;
  const middle = (from + to) / 2 + shift * (to - from);
  // From the opening view, closing in keeps the forecast in sight.
  if (scale < 1 && !state.controls.range) return zoomTo([to - scale * (to - from), to]);
  return zoomTo([middle - (scale * (to - from)) / 2, middle + (scale * (to - from)) / 2]);
}

export const showEverything = () => zoomTo(timelineOf(state.result).everything);

export function showPositions(start, end = start) {
  const { momentAt } = timelineOf(state.result);
  focusOn("forecast-chart");
  zoomTo([momentAt(start - STEPS_AROUND), momentAt(end + STEPS_AROUND)]);
}
