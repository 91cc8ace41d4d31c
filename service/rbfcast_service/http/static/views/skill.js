// The user's own backtest: its options, its progress and its scores.

import { cancelBacktest, runBacktest } from "../actions/backtesting.js";
import { tags } from "../dom.js";
import { MOST_STEPS } from "../facts/requests.js";
import { amend } from "../state.js";
import { bar, count, field, foldingCard, press, problemAt, sending, tick } from "./parts.js";
import { scores } from "./scores.js";

const { button, div, span } = tags;

export function skill(state) {
  const { backtest, nextBacktest } = state;
  return foldingCard(state, {
    id: "skill",
    title: "Skill by lead",
    remark: "Replay the past, and score each step ahead",
    usually: Boolean(backtest || nextBacktest) || state.problem?.where === "skill",
    content: () => [
      trialForm(state),
      problemAt(state, "skill"),
      nextBacktest && waiting(nextBacktest),
      backtest && scores(state),
    ],
  });
}

function trialForm({ result, controls: { trial }, backtest, nextBacktest }) {
  const last = backtest?.options ?? {};
  const usual = { horizon: last.horizon ?? result.fits[0].record.report.backtest.horizon, windows: last.windows ?? "" };
  const { horizon, windows, retrain } = { ...usual, retrain: Boolean(last.retrain), ...trial };
  const change = (name) => (value) => amend("controls", { trial: { ...trial, [name]: value } });
  return sending(
    () => runBacktest({ horizon: Number(horizon), windows: windows ? Number(windows) : undefined, retrain }),
    { class: "row" },
    field("Steps", count(horizon, change("horizon"), { max: MOST_STEPS })),
    field("Cutoffs", count(windows, change("windows"), { max: 1000, required: false, placeholder: "up to 5" })),
    tick("Fit again at each", retrain, change("retrain")),
    button({ id: "run-backtest", "aria-disabled": String(Boolean(nextBacktest)) }, "Run the backtest"),
  );
}

function waiting({ status, progress }) {
  const stage = { reading: "Reading…", queued: "Waiting for a worker…" }[status] ?? `Running: ${progress.stage}…`;
  return div(
    bar(progress?.fraction, { "aria-label": "The backtest's progress" }),
    div(
      { class: "row spread" },
      span({ class: "hint", role: "status" }, stage),
      press("Cancel the backtest", cancelBacktest),
    ),
  );
}
