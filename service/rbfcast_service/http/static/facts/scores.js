// What a backtest's scores come to.

import { percent } from "./figures.js";
import { positionsOf } from "./timeline.js";

// The share of the best baseline's error that the forecast removes, in percent.
export function skillOf(scores) {
  const baselines = ["naive_mae", "seasonal_naive_mae", "seasonal_mean_mae"];
  const best = Math.min(...baselines.map((name) => scores[name] ?? Infinity));
  return scores.mae === null || !best || best === Infinity ? null : 100 * (1 - scores.mae / best);
}

// `bands` are pairs of an interval's level and the percentage of values that it held.
export const coverageWords = (bands) =>
  bands.map(([level, held]) => `the ${level}% band held ${percent(held)}`).join(" and ");

// How many of one series' scored values its fit set aside, and the mean error of the others.
export function withoutSetAside({ table }, name, history, marked) {
  const positions = positionsOf(history);
  const setAside = new Set(marked.set_aside);
  const places = new Set((history.timestamps ?? positions).filter((_, index) => setAside.has(positions[index])));
  const isScored = (row) => table.y[row] !== null && (!table.variable || table.variable[row] === name);
  const scored = [...table.y.keys()].filter(isScored);
  const errors = scored.filter((row) => !places.has(table.ds[row])).map((row) => table.forecast[row] - table.y[row]);
  const sum = errors.reduce((total, error) => total + Math.abs(error), 0);
  return { count: scored.length - errors.length, mae: errors.length ? sum / errors.length : null };
}
