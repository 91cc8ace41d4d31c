// A second fit of the same series, on the same terms.

import { differingTerms, isPanel, isSameSeries } from "../facts/records.js";
import { get } from "../service/api.js";
import { state, update } from "../state.js";
import { vary } from "./address.js";
import { fitAgain } from "./refitting.js";
import { action, modelScope } from "./running.js";

const SEARCHED = 100; // of the newest models
// Those that every method takes, and that set the task rather than the method's own way of doing it.
const SHARED = ["horizon", "dimension", "delay", "lead", "centers", "refine", "minimum", "maximum", "outliers", "seed"];

export const findRivals = action("The other models cannot be listed", async () => {
  const [{ record }] = state.result.fits;
  if (isPanel(record)) return;
  const { items } = await get("models", { limit: SEARCHED, status: "succeeded" }, modelScope.signal);
  const fair = (rival) =>
    rival.id !== record.id && isSameSeries(record, rival) && !differingTerms(record, rival).length;
  update({ rivals: items.filter(fair) });
});

// `choice` is "id:…" or "method:…".
export function compare(choice) {
  const [[kind, value], { place, fits }] = [choice.split(":"), state.result];
  if (kind === "id") return vary({ compare: value });
  const shared = (options) => ({ ...Object.fromEntries(SHARED.map((name) => [name, options[name]])), method: value });
  return fitAgain(fits[0].record, value, shared, (id) => ({ ...place, compare: id }));
}
