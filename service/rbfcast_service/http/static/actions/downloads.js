// Files to keep. Each holds what is on screen: it is written from those numbers, or asked for by the same request.

import { fileStem } from "../facts/naming.js";
import { isPeriod, questionsOf } from "../facts/questions.js";
import { horizonOf, plannerRequest } from "../facts/requests.js";
import { csv, forecastColumns, smoothedColumns } from "../facts/tables.js";
import { call } from "../service/api.js";
import { state } from "../state.js";
import { action, modelScope, oneAtATime } from "./running.js";
import { smoothedStretches } from "./studying.js";

const TYPES = { csv: "text/csv", xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet" };

function save(content, marks, format = "csv") {
  const records = state.result.fits.map((fit) => fit.record);
  const href = URL.createObjectURL(new Blob([content], { type: TYPES[format] }));
  Object.assign(document.createElement("a"), { href, download: `${fileStem(records, ...marks)}.${format}` }).click();
  URL.revokeObjectURL(href);
}

const downloading = (work) => action("The file was not downloaded", oneAtATime("download", work));

function fetchTable(path, { query, json }, format) {
  const headers = { Accept: TYPES[format] };
  return call(path, { method: json ? "POST" : "GET", query, json, headers, binary: true, signal: modelScope.signal });
}

const marksOf = ({ plan }, horizon) => [horizon && `${horizon} steps`, plan?.edited && "what if"];

export function downloadForecast() {
  const { result } = state;
  save(csv(forecastColumns(result)), [result.place.item, ...marksOf(result, horizonOf(result))]);
}

// The answer to the questions, for the shown series or groups, or else for `everySeries`.
export const downloadAnswer = downloading(async (format, everySeries) => {
  const { result } = state;
  const { by, total, item } = result.place;
  const { horizon } = result.answer.request.query;
  const request = plannerRequest(result, { ...questionsOf(result.place), horizon }, everySeries);
  const table = await fetchTable("predict", request, format);
  const series = everySeries ? "all series" : item;
  const totals = total && `totals ${isPeriod(total) ? "by" : "of"} ${total}`;
  save(table, [by ? `by ${by}` : series, totals, ...marksOf(result, horizon)], format);
});

// The model's forecast with no questions: of a panel, every series.
export const downloadAll = downloading(async (format) => {
  const { result } = state;
  const isOfPanel = Boolean(result.place.item);
  const table = await fetchTable("predict", plannerRequest(result, {}, isOfPanel), format);
  save(table, [isOfPanel && "all series", ...marksOf(result, horizonOf(result))], format);
});

export const downloadBacktest = downloading(async (format) => {
  save(await fetchTable(`backtests/${state.backtest.id}`, {}, format), ["backtest"], format);
});

export const downloadSmoothed = downloading(async () => {
  const { result } = state;
  const stretches = await smoothedStretches(result, modelScope.signal);
  save(csv(smoothedColumns(result.feed, stretches)), [result.place.item, "smoothed"]);
});
