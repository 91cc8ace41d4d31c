// Forecasts as a table, with a row for each step.

import { chanceWords, figureAt, readableTime } from "../facts/figures.js";
import { asPercent } from "../facts/questions.js";
import { pagedGrid } from "./parts.js";

// Pairs of a header and a function from the step to its cell.
function columnsOf(label, target) {
  const { forecast, intervals, quantiles = [], crossing, components = {} } = target;
  const cells = (values) => (step) => figureAt(target, step, values[step]);
  const between = (lower, upper) => (step) => `${cells(lower)(step)} and ${cells(upper)(step)}`;
  return [
    [label, cells(forecast)],
    ...intervals.map(({ level, lower, upper }) => [`${level}% between`, between(lower, upper)]),
    ...quantiles.map(({ quantile, values }) => [`${asPercent(quantile)}% quantile`, cells(values)]),
    ...(crossing ? [["Chance so far", (step) => chanceWords(crossing.chance[step])]] : []),
    ...Object.entries(components).map(([name, values]) => [name, cells(values)]),
  ];
}

// `targets` are pairs of a label and one target's forecast.
export function numbers(state, id, name, timestamps, targets) {
  const columns = [
    ["Step", (step) => step + 1],
    ...(timestamps ? [["Time", (step) => readableTime(timestamps[step])]] : []),
    ...targets.flatMap(([label, target]) => columnsOf(label, target)),
  ];
  const headers = columns.map(([header]) => header);
  const steps = targets[0][1].forecast.length;
  return pagedGrid(state, id, name, headers, steps, (step) => columns.map(([, cell]) => cell(step)));
}
