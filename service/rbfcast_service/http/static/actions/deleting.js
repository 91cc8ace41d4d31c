// Deleting a stored model.

import { counted, nameOf } from "../facts/naming.js";
import { call, modelPath } from "../service/api.js";
import { amend, state } from "../state.js";
import { go } from "./address.js";
import { removeBacktests } from "./backtesting.js";
import { tabs } from "./following.js";
import { recordOrNull } from "./records.js";
import { action, oneAtATime } from "./running.js";

// What goes with a model beside the series that it was fitted on.
function loss({ live, input, refit_of: predecessor, replaced_by: successor, status }) {
  if (successor) return " Its refit keeps the readings.";
  if (!live || status !== "succeeded") return "";
  const added = live.points - input.points;
  const readings = added > 0 ? `The ${counted(added, "reading")}` : "Any readings";
  if (!predecessor) return ` ${readings} that it has taken will be lost too.`;
  return ` It is a refit. ${readings} that it has taken since will be lost, and do not return to the model before it.`;
}

export const deleteModel = action(
  "The model was not deleted",
  oneAtATime("delete", async (shown) => {
    const record = (await recordOrNull(shown.id)) ?? shown;
    if (!confirm(`Delete “${nameOf(record)}” and its series?${loss(record)}`)) return;
    await call(modelPath(record.id), { method: "DELETE" }).catch((error) => {
      if (error.status !== 404) throw error;
    });
    tabs.postMessage("deleted");
    const index = state.stored.items.findIndex(({ id }) => id === record.id);
    const items = state.stored.items.filter(({ id }) => id !== record.id);
    const neighbour = items[index] ?? items.at(-1);
    amend("stored", { items }, { focus: neighbour ? `model-${neighbour.id}` : "start-title" });
    if (state.result?.place.model === record.id) go({}, { replace: true });
    await removeBacktests(record);
  }),
);
