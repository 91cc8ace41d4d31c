// What the fit found, and the ways on from it: another column, or a rival.

import { vary } from "../actions/address.js";
import { compare } from "../actions/comparing.js";
import { forecastColumn, originOf, revise } from "../actions/revising.js";
import { tags } from "../dom.js";
import { rolesOf } from "../facts/drafts.js";
import { figure } from "../facts/figures.js";
import { about, counted, METHODS, nameOf, shortened } from "../facts/naming.js";
import { chosenTarget, differingTerms, hasReadings, isPanel, ofTarget } from "../facts/records.js";
import { amend, focusOn } from "../state.js";
import { field, pick, press, row, sending } from "./parts.js";

const { button, dd, div, dl, dt, h2, p, section, span } = tags;

const MOST_COLUMNS = 6; // The others are chosen in the table.

export function findings(state) {
  const { fits } = state.result;
  const [{ record }] = fits;
  return section(
    { id: "findings", class: "card" },
    fits.length > 1 && verdict(state.result),
    div(
      { class: "columns" },
      fits.map((fit) => summary(fit, fits.length > 1 ? fit.label : "What it found", state.result.member)),
    ),
    div(
      { class: "row spread footer" },
      !isPanel(record) && !hasReadings(record) && rivalForm(state),
      row(
        otherColumns(record),
        press("Change columns or options", () => revise(record)),
      ),
    ),
  );
}

// `member` is the series of a panel that is shown.
function summary({ diagnostics }, title, member) {
  const remarks = [
    member?.own_networks && "It has networks of its own.",
    ...(member?.repairs ?? []).map((repair) => repair.message),
  ];
  const aboutMember = remarks.filter(Boolean).map((text) => ({ topic: "This series", text }));
  return div(h2(title), dl([...diagnostics.summary, ...aboutMember].map(({ topic, text }) => [dt(topic), dd(text)])));
}

// Over the steps that both were tested on, since errors grow with the lead.
function verdict(result) {
  const { fits } = result;
  const backtests = fits.map(({ record }) => ofTarget(record.report, chosenTarget(result)).backtest);
  const steps = Math.min(...backtests.map((backtest) => backtest.horizon));
  const mean = (errors) => errors.slice(0, steps).reduce((sum, error) => sum + error, 0) / steps;
  const errors = fits.map(({ label }, index) => `${figure(mean(backtests[index].mae_by_step))} for ${label}`);
  const differing = differingTerms(...fits.map((fit) => fit.record));
  return div(
    p({ id: "verdict" }, `Over the same ${counted(steps, "step")}, the mean error is ${errors.join(" and ")}.`),
    differing.length > 0 &&
      p({ class: "notice" }, `They differ in ${differing.join(", ")}, so this is no fair test of their methods.`),
  );
}

function rivalForm({ result: { place, fits }, rivals, controls }) {
  const methods = Object.entries(METHODS).filter(([method]) => method !== fits[0].record.options.method);
  const choices = [
    ...rivals.map((rival) => [`id:${rival.id}`, `${shortened(nameOf(rival), 30)} · ${about(rival)}`]),
    ...methods.map(([method, words]) => [`method:${method}`, `a new fit by ${words}`]),
  ];
  const offered = (value) => choices.some(([choice]) => choice === value);
  const chosen = [controls.rival, `id:${place.compare}`].find(offered) ?? choices[0][0];
  const send = () => {
    amend("controls", { rival: null });
    compare(chosen);
  };
  const stop = () => {
    focusOn("rival");
    vary({ compare: null });
  };
  return sending(
    send,
    { class: "row" },
    field(
      "Compare with",
      pick(chosen, choices, (rival) => amend("controls", { rival }), { id: "rival" }),
    ),
    button("Compare"),
    place.compare && press("Stop comparing", stop),
  );
}

function otherColumns(record) {
  const origin = originOf(record);
  if (!origin?.preview || origin.preview.unfolded) return null;
  const roles = rolesOf(origin);
  const others = origin.preview.columns
    .map((column, position) => ({ ...column, position }))
    .filter(({ kind, position }) => kind === "number" && [null, "covariate"].includes(roles[position]))
    .slice(0, MOST_COLUMNS);
  const offer = ({ name, position }) => press(name ?? `Column ${position + 1}`, () => forecastColumn(record, position));
  return (
    others.length > 0 &&
    div({ class: "row", role: "group", "aria-label": "Forecast instead" }, span("Forecast instead"), others.map(offer))
  );
}
