// Looking up a model that may be gone.

import { get, modelPath } from "../service/api.js";
import { POLL_MILLISECONDS } from "../service/jobs.js";

// The record of an id or a name, or null if there is none.
export function recordOrNull(reference, signal) {
  return get(modelPath(reference), {}, signal, { patience: POLL_MILLISECONDS }).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });
}
