// A backtest of the shown model's series and options. Its name ties it to the model, so it is found again.
// The one on show stays until the next has succeeded.

import { optionsOf, without } from "../facts/drafts.js";
import { hasReadings, isPanel } from "../facts/records.js";
import { LEVELS } from "../facts/requests.js";
import { get, Problem } from "../service/api.js";
import { ended, remove, submit } from "../service/jobs.js";
import { amend, state, update } from "../state.js";
import { fitOptionsOf } from "./refitting.js";
import { originOf } from "./revising.js";
import { action, modelScope, Scope } from "./running.js";
import { storedPanel, storedSeries } from "./stored-data.js";

const SEARCHED = 50; // of the newest backtests

const scope = new Scope(modelScope);
const nameFor = (record) => `Backtest of ${record.id}`;
const pathOf = (backtest) => `backtests/${backtest.id}`;

async function backtestsOf(record, signal) {
  const { items } = await get("backtests", { limit: SEARCHED }, signal);
  return items.filter((job) => job.name === nameFor(record) && !state.removals.includes(pathOf(job)));
}

// Wait for a job's end, and show it in place of the earlier backtest.
async function adopt(job, signal) {
  const backtest = await ended(pathOf(job), signal, (unfinished) => update({ nextBacktest: unfinished }));
  if (backtest.error) {
    remove(pathOf(backtest));
    throw new Problem({ code: backtest.error.code, detail: backtest.error.message });
  }
  if (state.backtest && state.backtest.id !== backtest.id) remove(pathOf(state.backtest));
  update({ backtest });
}

const following = (work) =>
  action(
    "The backtest did not work",
    async (...given) => {
      const signal = scope.renew();
      try {
        await work(state.result.fits[0].record, signal, ...given);
      } finally {
        if (!signal.aborted) update({ nextBacktest: null });
      }
    },
    "skill",
  );

export const findBacktest = following(async (record, signal) => {
  for (const job of (await backtestsOf(record, signal)).toReversed()) await adopt(job, signal);
});

// A panel's file is at hand, and is smaller than its series are as JSON.
async function requestFor(record, controls, signal) {
  const origin = isPanel(record) && !hasReadings(record) && originOf(record);
  if (origin) return { query: { ...without(optionsOf(origin), ["keep"]), ...controls }, body: origin.source.data };
  const report = (fraction) => update({ nextBacktest: { status: "reading", progress: { fraction } } });
  const data = await (isPanel(record) ? storedPanel(record, signal, report) : storedSeries(record, signal));
  return { json: { ...data, ...(await fitOptionsOf(record)), ...controls } };
}

const run = following(async (record, signal, trial) => {
  update({ nextBacktest: { status: "reading" }, problem: null });
  amend("unfolded", { skill: true });
  const request = await requestFor(record, { ...trial, level: LEVELS, name: nameFor(record) }, signal);
  await adopt(await submit("backtests", { ...request, signal }), signal);
});

// `trial` has `horizon`, `retrain` and perhaps `windows`.
export const runBacktest = (trial) => (state.nextBacktest ? undefined : run(trial));

function drop(part) {
  if (state[part].id) remove(pathOf(state[part]));
  amend("unfolded", { skill: true });
  update({ [part]: null }, { focus: "run-backtest" });
}

export function cancelBacktest() {
  scope.renew();
  drop("nextBacktest");
}

export const removeBacktest = () => drop("backtest");

// They hold a copy of the series.
export async function removeBacktests(record) {
  for (const backtest of await backtestsOf(record)) remove(pathOf(backtest));
}
