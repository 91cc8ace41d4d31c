// From a result back to the draft that it came of.

import { DATA_OPTIONS, ROLE_OPTIONS, withRole, without } from "../facts/drafts.js";
import { nameOf } from "../facts/naming.js";
import { BLANK_DRAFT, state, update } from "../state.js";
import { go } from "./address.js";
import { examine, fit, reading } from "./drafting.js";

export const originOf = (record) => state.origins.find(({ model }) => model === record.id)?.draft;

// Back to a result's table. The service keeps only the columns that it used, so another tab needs the file again.
export function revise(record) {
  const origin = originOf(record);
  const options = without(record.options, [...ROLE_OPTIONS, ...(record.options.method === "auto" ? ["method"] : [])]);
  update({
    draft: origin ? { ...origin, refused: false, leftOut: [] } : { ...BLANK_DRAFT, options, awaited: nameOf(record) },
  });
  if (origin) reading(origin.source.name, (signal) => examine(signal, true));
  else go({});
}

export function forecastColumn(record, position) {
  if (state.screen !== "result") return;
  const draft = withRole(originOf(record), position, "target", true);
  update({ draft: { ...draft, options: without(draft.options, DATA_OPTIONS) } });
  reading(draft.source.name, fit);
}
