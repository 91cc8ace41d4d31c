// New jobs on a stored model's series, as it was read.

import { without } from "../facts/drafts.js";
import { asName, nameOf } from "../facts/naming.js";
import { submit } from "../service/jobs.js";
import { state, update } from "../state.js";
import { go } from "./address.js";
import { describeOptions } from "./options.js";
import { placeScope, showJob, tell } from "./running.js";
import { storedSeries } from "./stored-data.js";

// Reading has done its work, and `keep` belongs to the name.
export async function fitOptionsOf(record) {
  const reading = (await describeOptions()).filter((field) => field.reading).map((field) => field.name);
  return without(record.options, [...reading, "keep"]);
}

// `start` queues a fit, and `placeOf` says where its id leads. If it is refused, the result stays.
export async function fitFromResult(job, start, placeOf) {
  if (state.screen !== "result") return;
  const signal = placeScope.renew();
  showJob(job);
  try {
    go(placeOf((await start(signal)).id));
  } catch (error) {
    if (signal.aborted) return;
    update({ screen: "result", job: null, updating: null });
    tell(error, "The new fit was not accepted");
  }
}

export function fitAgain(record, remark, optionsOf, placeOf) {
  const name = asName(`${[...nameOf(record)].slice(0, 170).join("")} (${remark})`);
  async function start(signal) {
    const [data, options] = await Promise.all([storedSeries(record, signal), fitOptionsOf(record)]);
    return submit("fit", { json: { ...data, ...optionsOf(options), name }, signal });
  }
  return fitFromResult({ name, stage: "Reading…" }, start, placeOf);
}

export function believeEverything() {
  const [{ record }] = state.result.fits;
  fitAgain(
    record,
    "all values",
    (options) => ({ ...options, outliers: "keep" }),
    (model) => ({ model }),
  );
}
