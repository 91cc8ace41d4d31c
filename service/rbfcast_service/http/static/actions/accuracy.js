// How the shown series' one-step forecasts have done on its readings. It is fetched only while its section is open.

import { get, modelPath } from "../service/api.js";
import { state, update } from "../state.js";
import { action, modelScope, Scope } from "./running.js";

const scope = new Scope(modelScope);

export async function refreshAccuracy() {
  const { feed, place, history } = state.result;
  if (!state.unfolded.accuracy || !feed.live || !history) return;
  const signal = scope.renew();
  const found = await get(modelPath(feed.id, "accuracy"), { item: place.item }, signal);
  update({ accuracy: { ...found, item: place.item } });
}

export const showAccuracy = action("The accuracy cannot be shown", refreshAccuracy, "live");
