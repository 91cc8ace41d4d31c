// The charts that show how far a fit can be trusted. `fits` are {record, label, forecast, diagnostics}.

import { ofTarget } from "../facts/records.js";
import { counting, positionsOf, runNumbers } from "../facts/timeline.js";
import { axis, line, stepTicks, trustMark } from "./plot.js";

const LOGARITHMIC_SPAN = 300;

const stepsAxis = (palette, steps) => axis(palette, { title: { text: "steps ahead" }, ...(steps < 8 && { dtick: 1 }) });
const curve = (values, name, style) =>
  line(counting(values.length, 1), values, name, style, values.length < 15 && { mode: "lines+markers" });

export function windowsFigure(fits, tested, target, palette) {
  const traces = fits.map(({ diagnostics, label }, index) => {
    const { windows } = ofTarget(diagnostics, target);
    const x = windows.flatMap((part) => [...(part.timestamps ?? counting(part.forecast.length, part.start + 1)), null]);
    const y = windows.flatMap((part) => [...part.forecast, null]);
    const size = windows.flatMap((part) => [...part.forecast.map((_, step) => (step ? 0 : 7)), 0]);
    const marker = { size, opacity: 1, line: { width: 0 } };
    return line(x, y, label, { color: palette.hue(index), width: 1.5 }, { mode: "lines+markers", marker });
  });
  const times = tested.timestamps ?? positionsOf(tested).map((position) => position + 1);
  const actual = line(times, ofTarget(tested, target).series, "actual", { color: palette.faint, width: 3 });
  return { traces: [actual, ...traces], layout: { hovermode: "x", xaxis: axis(palette), yaxis: axis(palette) } };
}

export function errorsFigure(fits, target, palette) {
  const accuracies = fits.map(({ record }) => ofTarget(record.report, target));
  const [first] = accuracies;
  const naive = first.backtest.naive_mae_by_step;
  const traces = fits.map(({ label }, index) =>
    curve(accuracies[index].backtest.mae_by_step, label, { color: palette.hue(index) }),
  );
  const least = traces.flatMap((trace) => trace.y).reduce((lowest, error) => Math.min(lowest, error));
  // Chaotic errors grow exponentially, which only a log scale shows.
  const logarithmic = least > 0 && naive.some((error) => error > LOGARITHMIC_SPAN * least);
  const mark =
    !first.useful_steps_is_lower_bound &&
    !first.backtest.accurate_cycle &&
    first.useful_steps > 0 &&
    trustMark(first.useful_steps, first, palette);
  return {
    traces: [...traces, curve(naive, "naive", { color: palette.grey })],
    layout: {
      hovermode: "x",
      xaxis: stepsAxis(palette, naive.length),
      yaxis: axis(palette, logarithmic ? { type: "log", exponentformat: "power", dtick: 1 } : { rangemode: "tozero" }),
      ...(mark && { shapes: [mark.shape], annotations: [mark.annotation] }),
    },
  };
}

// The forecast joins the history only where it follows it: after new readings it starts elsewhere.
export function attractorFigure(fits, target, joined, palette) {
  const { delay, values } = ofTarget(fits[0].diagnostics, target).attractor;
  const pairs = (series) => [series.slice(0, -delay), series.slice(delay)];
  // A value and one of the run before it make no state.
  const runs = runNumbers(fits[0].diagnostics.runs ?? [], fits[0].record.input.points).slice(-values.length);
  const states = pairs(values).map((side) => side.map((value, at) => (runs[at] === runs[at + delay] ? value : null)));
  // At a delay of 1 the series jumps, as a map does, and lines between its states would hide the attractor.
  const dots = (color, size) => delay === 1 && { mode: "markers", marker: { color, size } };
  const traces = fits.flatMap(({ diagnostics, forecast, label }, index) => {
    const { centers, delay: fitDelay } = ofTarget(diagnostics, target).attractor;
    const path = [...(joined ? values.slice(-delay) : []), ...ofTarget(forecast, target).forecast];
    const marker = { color: palette.hue(fits.length > 1 ? index : 1, 0.75), size: centers.length > 150 ? 4 : 6 };
    const [x, y] = [0, 1].map((side) => centers.map((center) => center[side]));
    const points = { x, y, name: fits.length > 1 ? `${label} centers` : "centers", mode: "markers", marker };
    return [
      ...(centers.length && fitDelay === delay ? [points] : []),
      line(...pairs(path), label, { color: palette.hue(index), width: 2 }, dots(palette.hue(index), 5)),
    ];
  });
  const more = { hoverinfo: "skip", ...dots(palette.grey, 3) };
  return {
    traces: [line(...states, "history", { color: palette.faint, width: 0.8 }, more), ...traces],
    layout: {
      xaxis: axis(palette, { title: { text: `x(t − ${delay})` } }),
      yaxis: axis(palette, { title: { text: "x(t)" } }),
    },
  };
}

export function skillFigure(leads, seasonal, palette) {
  const errors = (field) => leads.map((scores) => scores[field]);
  const seasons = [
    curve(errors("seasonal_naive_mae"), "last season", { color: palette.hue(1), width: 1.5 }),
    curve(errors("seasonal_mean_mae"), "seasonal mean", { color: palette.hue(2), width: 1.5 }),
  ];
  return {
    traces: [
      curve(errors("mae"), "forecast", { color: palette.hue(0), width: 2.5 }),
      curve(errors("naive_mae"), "last value", { color: palette.grey, width: 1.5 }),
      ...(seasonal ? seasons : [curve(errors("seasonal_mean_mae"), "mean", { color: palette.hue(2), width: 1.5 })]),
    ],
    layout: {
      hovermode: "x",
      xaxis: stepsAxis(palette, leads.length),
      yaxis: axis(palette, { title: { text: "mean error" }, rangemode: "tozero" }),
    },
  };
}

export function accuracyFigure({ periods, backtest }, palette) {
  const places = periods.map(({ timestamp, start }) => timestamp ?? start + 1);
  const trace = (name, errorOf, style) => line(places, periods.map(errorOf), name, style, { mode: "lines+markers" });
  return {
    traces: [
      trace("forecast", (period) => period.mae, { color: palette.hue(0), width: 2.5 }),
      trace("naive", (period) => period.naive_mae, { color: palette.grey, width: 1.5 }),
      { ...trace("backtest", () => backtest.mae, { color: palette.hue(1), dash: "dash" }), marker: { size: 3 } },
    ],
    layout: {
      hovermode: "x",
      xaxis: axis(palette, stepTicks(places)),
      yaxis: axis(palette, { title: { text: "mean error" }, rangemode: "tozero" }),
    },
  };
}
