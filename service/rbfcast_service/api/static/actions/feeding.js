// New readings for the shown model, and its refit.

import { nameOf } from "../facts/naming.js";
import { modelPath, post, Problem } from "../service/api.js";
import { newKey, submit } from "../service/jobs.js";
import { amend, state, update } from "../state.js";
import { reopen } from "./opening.js";
import { fitFromResult } from "./refitting.js";
import { action, modelScope, oneAtATime, placeScope } from "./running.js";

// `body` is text or a file, which is read as the fit's was.
export const sendReadings = action(
  "These readings were not taken",
  oneAtATime("readings", async (body) => {
    if (!(body.size ?? body.trim().length)) throw new Problem({ detail: "there are none; give one on each line" });
    update({ problem: null });
    const { place } = state.result;
    const request = { body, headers: { "Idempotency-Key": newKey() }, signal: modelScope.signal };
    const taken = await post(modelPath(place.model, "observations"), request);
    amend("controls", { taken, detail: null, range: null, ...(body === state.controls.readings && { readings: "" }) });
    await reopen(placeScope.signal);
  }),
  "live",
);

export function refit() {
  const { place, feed } = state.result;
  const start = (signal) => submit(modelPath(feed.id, "refit"), { signal });
  fitFromResult(nameOf(feed), start, (model) => ({ model, item: place.item }));
}
