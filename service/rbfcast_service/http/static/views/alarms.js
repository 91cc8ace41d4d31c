// The alarms of all models in one list.

import { go } from "../actions/address.js";
import { openAlarm } from "../actions/alarms.js";
import { tags } from "../dom.js";
import { localTime, pointName } from "../facts/figures.js";
import { counted, shortId } from "../facts/naming.js";
import { field, hint, pagedGrid, pick, press } from "./parts.js";

const { div, h1, p, section } = tags;

const PERIODS = [
  ["1", "the last hour"],
  ["24", "the last day"],
  ["168", "the last week"],
  ["0", "all that are stored"],
];

export const SCORE_HINT =
  "A score of 6 comes by chance once in a million readings, and each point more is ten times rarer.";

export const ALARM_HEADERS = ["From", "Readings", "Score"];

// The cells that follow an alarm's time.
export const lengthAndScore = ({ start, end, score }) => [(end - start + 1).toLocaleString(), score.toFixed(1)];

export function allAlarms(state) {
  const { hours, items, after } = state.alarms;

  function cellsAt(index) {
    const { name, model, item, start, timestamp, raised_at: raised } = items[index];
    const series = [name ?? shortId({ id: model }), item].filter(Boolean).join(": ");
    const when = pointName(timestamp, start);
    const link = press(series, () => openAlarm(items[index]), {
      id: `alarm-${items[index].number}`,
      class: "link",
      "aria-label": `Show the alarm of ${series} at ${when}`,
    });
    return [link, when, ...lengthAndScore(items[index]), localTime(raised)];
  }

  const headers = ["Series", ...ALARM_HEADERS, "Raised"];
  const period = pick(String(hours), PERIODS, (chosen) => go({ view: "alarms", hours: chosen }, { replace: true }));
  return section(
    { id: "all-alarms", class: "card" },
    div({ class: "row spread" }, h1({ id: "alarms-title", tabindex: -1 }, "Alarms"), field("Period", period)),
    p({ id: "alarm-count", class: "hint", role: "status" }, countWords(items, after)),
    items?.length > 0 && pagedGrid(state, "all-alarms-table", "Alarms, newest first", headers, items.length, cellsAt),
    items?.length > 0 && hint(SCORE_HINT, " An alarm stays here if its reading is corrected later."),
  );
}

function countWords(items, after) {
  if (!items) return "Loading…";
  if (!items.length) return "None in this period. Alarms come from the readings that a model is given after its fit.";
  return `${after ? "The newest " : ""}${counted(items.length, "alarm")} in the readings of all models.`;
}
