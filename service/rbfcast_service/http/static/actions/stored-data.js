// Fetching what a model was fitted on, with its readings, as the data of another job.

import { panelData, seriesData } from "../facts/data.js";
import { get, modelPath } from "../service/api.js";
import { allItems } from "./listing.js";

export async function storedSeries(record, signal) {
  const read = await get(modelPath(record.id, "series"), {}, signal);
  const steps = read.timestamps && !record.live && record.input.future;
  const ahead = steps ? (await get("predict", { model: record.id, horizon: steps }, signal)).timestamps : null;
  return seriesData(record, read, ahead);
}

// `report` is given the share of the series that have come.
export async function storedPanel(record, signal, report) {
  const items = [];
  for await (const page of allItems(record, signal, true)) {
    items.push(...page);
    report(Math.min(items.length / record.input.series, 1));
  }
  return panelData(
    record,
    items.filter((item) => item.history),
  );
}
