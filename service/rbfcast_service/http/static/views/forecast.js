// The forecast: its chart, its numbers, and what can be asked of it.

import { vary } from "../actions/address.js";
import { downloadAll, downloadForecast } from "../actions/downloads.js";
import { showEverything, zoomBy, zoomTo } from "../actions/zooming.js";
import { forecastFigure, rowsOf } from "../charts/forecast.js";
import { chart } from "../charts/plot.js";
import { tags } from "../dom.js";
import { about, counted, fileStem, nameOf } from "../facts/naming.js";
import { hashOf } from "../facts/queries.js";
import { chosenTarget, ofTarget, targetsOf } from "../facts/records.js";
import { MOST_STEPS } from "../facts/requests.js";
import { momentOf } from "../facts/timeline.js";
import { explained } from "../facts/wording.js";
import { amend } from "../state.js";
import { numbers } from "./numbers.js";
import { count, field, folding, notices, pick, press, row, sending, tick } from "./parts.js";

const { a, button, div, h1, p, section } = tags;

const FRAME_PIXELS = 80; // for the axis and the legend

export function forecast(state) {
  const { place, fits, failure, isNewItem } = state.result;
  const [{ record }] = fits;
  const heading = div(
    { class: "heading" },
    h1({ id: "result-name", tabindex: -1 }, place.item ? `${nameOf(record)}: ${place.item}` : nameOf(record)),
    p({ class: "hint" }, about(record)),
  );
  if (failure || isNewItem) {
    const words = failure
      ? `It has no forecast. ${explained(failure).text}`
      : "It has no history to draw yet. Its forecast is below, under “Totals, limits and reasons”.";
    return section({ class: "card" }, heading, p({ class: "notice" }, words));
  }
  return section(
    { id: "forecast", class: "card" },
    div({ class: "row spread" }, heading, horizonForm(state)),
    notices(cautions(state.result), { id: "warnings" }),
    picture(state),
    div({ class: "row spread" }, zoomButtons(), row(targetPicker(state), pathsTick(state))),
    folding(state, { id: "numbers", title: "The numbers", content: () => table(state) }),
  );
}

function horizonForm({ result, controls }) {
  const typed = controls.horizon ?? result.fits[0].forecast.horizon;
  return sending(
    () => vary({ horizon: String(Number(typed)) }),
    { class: "row" },
    field(
      "Steps ahead",
      count(typed, (horizon) => amend("controls", { horizon }), { id: "horizon", max: MOST_STEPS }),
    ),
    button("Update"),
    press("Download CSV", downloadForecast, { class: "primary" }),
    // A panel's stands under its list of series.
    !result.place.item && result.fits.length === 1 && press("Workbook", () => downloadAll("xlsx")),
  );
}

function cautions({ place, fits, feed, history, anomalies }) {
  // Those that another line says too are left out.
  const repeats = (code, { report }) =>
    code === "no_timestamps" || (code === "no_better_than_naive" && !report.useful_steps);
  const said = fits.flatMap(({ forecast: { warnings }, label, record }) =>
    warnings
      .filter(({ code }) => !repeats(code, record))
      .map(({ message }) => (fits.length > 1 ? `${label}: ` : "") + message),
  );
  const successor = a({ href: hashOf({ model: feed.id, item: place.item }) }, "its refit");
  return [
    ...said,
    feed.id !== place.model && [
      "This model has been replaced. The history and the forecast are those of ",
      successor,
      ".",
    ],
    history.whole.timestamps &&
      !fits[0].forecast.timestamps &&
      "The forecast passes the year 9999, so time is counted in steps.",
    anomalies?.length > 0 &&
      `${counted(anomalies.length, "alarm")}, shaded in the chart and listed under “Live readings”.`,
  ].filter(Boolean);
}

function picture({ result, controls: { range, detail }, dark }) {
  function dragged(change, layout) {
    if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) zoomTo(layout.xaxis.range.map(momentOf));
  }
  return chart({
    id: "forecast-chart",
    label: "History, forecast and intervals",
    height: rowsOf(result).reduce((sum, chartRow) => sum + chartRow.pixels, FRAME_PIXELS),
    dark,
    urgent: true,
    inputs: [result, range, detail],
    figure: (palette) => forecastFigure(result, { range, detail }, palette),
    file: fileStem(
      result.fits.map((fit) => fit.record),
      result.place.item,
    ),
    events: { plotly_relayout: dragged, plotly_doubleclick: () => zoomTo(null) },
  });
}

function zoomButtons() {
  const step = (sign, name, work) => press(sign, work, { "aria-label": name, title: name, "data-repeats": true });
  return div(
    { class: "joined", role: "group", "aria-label": "Zoom" },
    step("‹", "Earlier", () => zoomBy(1, -0.5)),
    step("−", "Zoom out", () => zoomBy(2, 0)),
    step("+", "Zoom in", () => zoomBy(0.5, 0)),
    step("›", "Later", () => zoomBy(1, 0.5)),
    press("All", showEverything),
    press("Reset", () => zoomTo(null)),
  );
}

function targetPicker({ result, updating }) {
  const names = targetsOf(result.fits[0].record);
  const choices = names.map((name) => [name, name]);
  const chosen = names[chosenTarget({ ...result, place: updating ?? result.place })];
  return (
    names.length > 1 &&
    field(
      "Details of",
      pick(chosen, choices, (target) => vary({ target })),
    )
  );
}

function pathsTick({ result, updating }) {
  return tick("Sample paths", Boolean((updating ?? result.place).paths), (on) => vary({ paths: on ? "on" : null }));
}

function table(state) {
  const { fits } = state.result;
  const target = chosenTarget(state.result);
  const targets = fits.map((fit) => [fits.length > 1 ? fit.label : "Forecast", ofTarget(fit.forecast, target)]);
  return numbers(state, "forecast-table", "The forecast", fits[0].forecast.timestamps, targets);
}
