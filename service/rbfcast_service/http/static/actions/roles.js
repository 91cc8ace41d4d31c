// Giving a column its role in the table.

import { optionsOf, previewOptionsOf, withFoundRoles, withRole } from "../facts/drafts.js";
import { post } from "../service/api.js";
import { state, update } from "../state.js";
import { action, placeScope, Scope } from "./running.js";

const scope = new Scope(placeScope);

export function setRole(position, role) {
  const signal = scope.renew();
  update({ draft: withRole(state.draft, position, role), problem: null });
  if (["id", "run"].includes(role)) findOtherRoles(signal);
}

// A fit finds the time and the plan within one series or run, so the table shows them once those are told apart.
const findOtherRoles = action("The table cannot be read so", async (signal) => {
  const { draft } = state;
  const { id_column, run_column } = optionsOf(draft);
  const query = { ...previewOptionsOf(draft), id_column, run_column };
  try {
    const found = await post("preview", { query, body: draft.source.data, signal });
    if (state.draft.roles === draft.roles) update({ draft: withFoundRoles(state.draft, found) });
  } catch (error) {
    if (error.status !== 422) throw error; // The roles may be half given. If they stay so, the fit says why.
  }
});
