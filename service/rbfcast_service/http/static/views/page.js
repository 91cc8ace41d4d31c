// The whole page, from the state.

import { answer, proceed } from "../actions/drafting.js";
import { cancel, retry, startAfresh } from "../actions/navigation.js";
import { switchTheme } from "../actions/theme.js";
import { tags } from "../dom.js";
import { allAlarms } from "./alarms.js";
import { bar, press, problemAt } from "./parts.js";
import { result } from "./result.js";
import { start } from "./start.js";

const { a, div, h1, header, img, main, nav, section, span } = tags;

const SCREENS = { start, running, result, alarms: allAlarms, unopened: () => null };

export const page = (state) => [
  top(state),
  main(outage(state), outdated(state), problem(state), SCREENS[state.screen](state)),
];

function top({ dark }) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // for another tab or window
    event.preventDefault();
    startAfresh();
  };
  const theme = dark ? "Light theme" : "Dark theme";
  return header(
    a(
      { class: "brand", href: "#", onclick },
      img({ src: "static/icon.svg", alt: "", width: 26, height: 26 }),
      "rbfcast",
    ),
    nav(
      a({ href: "#", onclick }, "New forecast"),
      a({ href: "#view=alarms" }, "Alarms"),
      a({ href: "docs" }, "API"),
      press(span({ class: "half-moon" }), switchTheme, {
        class: "bare",
        "aria-label": theme,
        title: theme,
        "data-repeats": true,
      }),
    ),
  );
}

function outage({ outage: down, job, removals }) {
  const after = job?.record
    ? " The fit goes on once it is back."
    : removals.length
      ? " What you cancelled is stopped then."
      : "";
  return (
    down &&
    div({ id: "outage", role: "alert" }, `The service does not answer. The page keeps trying until it does.${after}`)
  );
}

// Unless a problem says the same.
function outdated({ outdated: cause, problem: shown }) {
  if (!cause || (cause.code === shown?.code && shown.where === "page")) return null;
  const remedy = cause.code === "unauthorized" && press("Enter the key", retry, { class: "link" });
  return div({ id: "outdated", role: "alert" }, `What is shown may be out of date. ${cause.text} `, remedy);
}

function problem(state) {
  const { problem: shown, draft, screen } = state;
  if (shown?.code === "unauthorized") return problemAt(state, "page", press("Enter the key", retry));
  if (screen === "unopened") return problemAt(state, "page", press("Try again", retry));
  if (screen !== "start" || !draft.source) return problemAt(state, "page");
  const choices = (shown?.choices ?? []).map((choice) =>
    press(choice.name ?? `Column ${choice.column ?? choice.time_column}`, () => answer(choice)),
  );
  return problemAt(state, "page", choices.length ? choices : draft.refused && press("Try again", proceed));
}

function running({ job, outage: down }) {
  return section(
    { id: "running", class: "card" },
    h1({ id: "running-name", tabindex: -1 }, job.name),
    bar(job.fraction, { "aria-labelledby": "stage" }),
    div(
      { class: "row spread" },
      span({ id: "stage", class: "hint", role: "status" }, down ? "Waiting for the service…" : job.stage),
      !job.settled && press("Cancel", cancel),
    ),
  );
}
