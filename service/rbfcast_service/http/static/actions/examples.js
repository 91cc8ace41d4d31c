// Generated series to try, for the things that the page can do.

import { call } from "../service/api.js";
import { amend, focusOn, state, update } from "../state.js";
import { runBacktest } from "./backtesting.js";
import { choose } from "./drafting.js";
import { sendReadings } from "./feeding.js";
import { action, modelScope } from "./running.js";
import { exampleSource } from "./sources.js";
import { measureInvariants } from "./studying.js";

export const FIRST_EXAMPLES = [
  { file: "lorenz.csv", title: "Noisy Lorenz" },
  { file: "mackey-glass.csv", title: "Mackey-Glass" },
  { file: "hourly-load.csv", title: "Hourly load" },
];

export const MORE_EXAMPLES = [
  { file: "kiosk.csv", title: "Choose the columns", hint: "A kiosk's sales, visitors and weather", lingers: true },
  {
    file: "lorenz-system.csv",
    title: "Several targets",
    hint: "Lorenz's x, y and z together",
    options: { column: "x,y,z" },
  },
  { file: "tank.csv", title: "What if", hint: "Turn a valve, and see the level follow" },
  { file: "faulty-sensor.csv", title: "Wild values", hint: "A sensor's faults are set aside" },
  { file: "river.csv", title: "Sample paths", hint: "Twenty ways that a river may go", place: { paths: "on" } },
  { file: "hotel.csv", title: "Skill by lead", hint: "A backtest of a hotel's guests", sequel: "backtest" },
  { file: "pump.csv", title: "Live alarms", hint: "A pump's new readings show a fault", sequel: "readings" },
  { file: "shops.csv", title: "Many series", hint: "Twelve shops in one fit" },
  {
    file: "shops.csv",
    title: "Totals and limits",
    hint: "The shops' weekly sales, all together",
    place: { horizon: "28", by: "all", total: "7", quantile: "0.95", above: "18500" },
    sequel: "questions",
  },
  {
    file: "hourly-load.csv",
    title: "Reasons",
    hint: "What the day and the week add to a load",
    place: { explain: "true" },
    sequel: "questions",
  },
  {
    file: "lorenz.csv",
    title: "Chaos",
    hint: "Lorenz's invariants, and its path without noise",
    place: { smoothed: "on" },
    sequel: "invariants",
  },
];

const SEQUELS = {
  backtest() {
    amend("unfolded", { skill: true }, { focus: "skill-title" });
    return runBacktest({ horizon: state.result.fits[0].forecast.horizon, retrain: false });
  },
  questions: () => focusOn("questions-title"),
  invariants() {
    focusOn("dynamics-title");
    return measureInvariants();
  },
  readings: async () => sendReadings(await call("static/pump-later.csv", { signal: modelScope.signal })),
};

export function tryExample(example) {
  if (state.screen !== "start") return;
  const { file: name, options, lingers } = example;
  choose((signal) => exampleSource(example, signal), { name, options, confirmed: !lingers });
}

export const continueExample = action("The example did not work", async () => {
  const { sequel, result } = state;
  if (sequel?.model !== result.place.model) return;
  update({ sequel: null });
  await SEQUELS[sequel.step]();
});
