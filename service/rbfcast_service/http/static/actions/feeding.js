// New readings for the shown model, and its refit.

import { nameOf } from "../facts/naming.js";
import { modelPath, post, Problem } from "../service/api.js";
import { newKey } from "../service/jobs.js";
import { amend, state, update } from "../state.js";
import { refreshResult } from "./following.js";
import { fitFromResult } from "./refitting.js";
import { action, modelScope, oneAtATime, placeScope } from "./running.js";

const MISSHAPEN = ["unknown_column", "ambiguous_column", "empty_series"];

// `body` is text or a file, which is read as the fit's was.
export const sendReadings = action(
  "These readings were not taken",
  oneAtATime("readings", async (body) => {
    if (!(body.size ?? body.trim().length)) throw new Problem({ detail: "there are none; give one on each line" });
    update({ problem: null, controls: { ...state.controls, taken: null } });
    const { place, feed } = state.result;
    const lone = typeof body === "string" && !feed.input.variables && !place.item;
    const request = { body, headers: { "Idempotency-Key": newKey() }, signal: modelScope.signal };
    const taken = await post(modelPath(place.model, "observations"), request).catch((error) => {
      if (error.code === "ambiguous_number") throw new Problem({ detail: "write their decimals with a point" });
      if (!lone || !MISSHAPEN.includes(error.code)) throw error;
      throw new Problem({ detail: "each line should hold one number, alone or after its time" });
    });
    amend("controls", { taken, detail: null, range: null, ...(body === state.controls.readings && { readings: "" }) });
    await refreshResult(placeScope.signal);
  }),
  "live",
);

// Nothing is uploaded, and the answer may be a refit that was under way already, so there is nothing to withdraw.
export function refit() {
  const { place, feed } = state.result;
  const start = (signal) => post(modelPath(feed.id, "refit"), { headers: { "Idempotency-Key": newKey() }, signal });
  fitFromResult({ name: nameOf(feed), stage: "Asking for a refit…", settled: true }, start, (model) => ({
    model,
    item: place.item,
  }));
}
