// New readings, their alarms, and the refit that a stale model needs.

import { vary } from "../actions/address.js";
import { refit, sendReadings } from "../actions/feeding.js";
import { showPositions } from "../actions/zooming.js";
import { tags } from "../dom.js";
import { alarmedIn } from "../facts/alarms.js";
import { figure, pointName } from "../facts/figures.js";
import { counted } from "../facts/naming.js";
import { hashOf } from "../facts/queries.js";
import { hasReadings, isHolidays, keysOf } from "../facts/records.js";
import { amend } from "../state.js";
import { accuracy } from "./accuracy.js";
import { ALARM_HEADERS, lengthAndScore, SCORE_HINT } from "./alarms.js";
import { seriesLinks } from "./panel.js";
import { foldingCard, hint, pagedGrid, press, problemAt, row, sending } from "./parts.js";

const { a, button, div, h3, input, p, textarea } = tags;

export function live(state) {
  const { place, fits, feed, anomalies } = state.result;
  if (fits.length > 1) return null;
  const [{ record }] = fits;
  return foldingCard(state, {
    id: "live",
    title: "Live readings",
    remark: feed.live
      ? feed.live.stale
        ? "The model is stale"
        : "The model is keeping up"
      : "Add new values, and get alarms",
    usually: Boolean(anomalies) || state.problem?.where === "live",
    content: () => [
      feed.live?.stale &&
        p({ class: "notice" }, "Its errors have outgrown the backtest's, or its level has drifted, so it needs a refit."),
      record.refit_of &&
        record.options.keep !== 1 && // which has deleted the model before it
        hint(
          "This is a refit. ",
          a({ href: hashOf({ model: record.refit_of, item: place.item }) }, "The model before it"),
          " has the alarms that led to it.",
        ),
      div({ class: "columns" }, readingsForm(state), alarms(state)),
      accuracy(state),
    ],
  });
}

// What a line of readings has to hold.
function shape(feed, item) {
  const { variables, column, end, frequency } = feed.input;
  const names = variables?.filter((variable) => !isHolidays(feed, variable)).map((variable) => variable.name);
  if (!names && !item) return `One value on each line${frequency && end ? ", alone or after its time" : ""}`;
  const header = [...(item ? keysOf(feed) : []), ...(names ?? [column])].filter(Boolean).join(",");
  return `A row for each reading${frequency && end ? ", dated or not," : ""} under this header:\n${header}`;
}

function readingsForm(state) {
  const {
    controls: { readings, taken },
    result: { place, feed },
    busy,
  } = state;
  const oninput = ({ target }) => amend("controls", { readings: target.value });
  const onchange = ({ target }) => {
    const [file] = target.files;
    target.value = "";
    if (file) sendReadings(file);
  };
  return sending(
    () => sendReadings(readings),
    { class: "stack" },
    textarea({ rows: 4, "aria-label": "New readings", placeholder: shape(feed, place.item), value: readings, oninput }),
    input({ id: "readings-file", type: "file", hidden: true, onchange }),
    row(
      button({ class: "primary", "aria-disabled": String(busy.includes("readings")) }, "Add the readings"),
      press("Add a file", () => document.getElementById("readings-file").click()),
      hasReadings(feed) && press("Refit", refit),
    ),
    problemAt(state, "live"),
    p({ id: "taken", class: "hint", role: "status" }, busy.includes("readings") ? "Sending…" : taken && receipt(taken)),
  );
}

function receipt(taken) {
  const parts = taken.items ?? [taken];
  const total = (name) => parts.reduce((sum, part) => sum + part[name].length, 0);
  const expected = !taken.items && taken.expected.at(-1);
  const alarmed = total("anomalies") ? counted(total("anomalies"), "alarm") : "no alarm";
  return [
    `Took ${counted(total("positions"), "reading")}, with ${alarmed}`,
    taken.items && total("anomalies") > 0 && [" in ", seriesLinks(alarmedIn(taken))],
    ".",
    ...taken.warnings.map((warning) => ` ${warning.message}`),
    typeof expected === "number" && ` For the last it expected ${figure(expected)}.`,
  ];
}

function alarms(state) {
  const { anomalies, place } = state.result;
  const others = state.flagged.alarmed.filter((id) => id !== place.item);
  if (!anomalies) {
    const look = () => {
      amend("unfolded", { live: true }, { focus: "live-title" });
      vary({ alarms: "on" });
    };
    return div(hint("It can also say which stretches of the history were strange."), press("Look for alarms", look));
  }

  function cellsAt(index) {
    const alarm = anomalies.at(-1 - index);
    const { start, end, timestamp } = alarm;
    const when = pointName(timestamp, start);
    const link = press(when, () => showPositions(start, end), {
      class: "link",
      "aria-label": `Show the alarm at ${when}`,
    });
    return [link, ...lengthAndScore(alarm)];
  }

  return div(
    h3(anomalies.length ? counted(anomalies.length, "alarm") : "No alarms", place.item && ` in ${place.item}`),
    others.length > 0 && p({ id: "other-alarms" }, "Other series have alarms: ", seriesLinks(others), "."),
    anomalies.length > 0 && [
      pagedGrid(state, "alarm-table", "Alarms, newest first", ALARM_HEADERS, anomalies.length, cellsAt),
      hint(SCORE_HINT),
    ],
  );
}
