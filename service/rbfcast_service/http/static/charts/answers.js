// The charts of an answer to questions. `target` is one target's part of it.

import { asPercent } from "../facts/questions.js";
import { counting } from "../facts/timeline.js";
import { bandTraces, dotted, forecastTrace } from "./forecast.js";
import { axis, line, plain, stepTicks } from "./plot.js";

const MOST_BARS = 150; // With more steps, they would be too thin to see.
const REASON_COLORS = ["#ce660e", "#168260", "#9467bd", "#d1495b", "#17a2b8", "#b5a000", "#8c6d4b", "#e377c2"];

const placesOf = (target, timestamps) => timestamps ?? counting(target.forecast.length, 1);

function layoutOf(places, palette, yaxis) {
  return { hovermode: "x unified", xaxis: axis(palette, stepTicks(places)), yaxis: axis(palette, yaxis) };
}

export function answerFigure(target, timestamps, palette) {
  const places = placesOf(target, timestamps);
  const quantiles = (target.quantiles ?? []).map(({ quantile, values }) =>
    line(places, values, `${asPercent(quantile)}% quantile`, { color: palette.hue(1), width: 2 }, dotted(places)),
  );
  const limits = ["above", "below"]
    .filter((side) => target.crossing && target.crossing[side] !== null)
    .map((side) => {
      const values = places.map(() => target.crossing[side]);
      const style = { color: palette.alarm, dash: "dash", width: 1.5 };
      return line(places, values, side === "above" ? "upper limit" : "lower limit", style, dotted(places));
    });
  const bands = bandTraces(target.intervals, places, "", palette, 0);
  return {
    traces: [...bands, forecastTrace(target, places, "forecast", palette.hue(0)), ...quantiles, ...limits],
    layout: layoutOf(places, palette),
  };
}

export function chanceFigure(target, timestamps, palette) {
  const places = placesOf(target, timestamps);
  return {
    traces: [line(places, target.crossing.chance, "chance so far", { color: palette.alarm, width: 2 }, dotted(places))],
    layout: layoutOf(places, palette, { range: [-0.04, 1.04], tickformat: ".0%", dtick: 0.5 }),
  };
}

// The base would dwarf the rest, so it is drawn with the forecast, above the components that lie between the two.
export function reasonsFigure(target, timestamps, palette) {
  const places = placesOf(target, timestamps);
  const { base, ...others } = target.components;
  const reasons = Object.entries(others).map(([name, values], index) => {
    const color = REASON_COLORS[index % REASON_COLORS.length];
    if (places.length > MOST_BARS) return line(places, values, plain(name), { color, width: 1.5 }, { yaxis: "y2" });
    return { type: "bar", x: places, y: values, name: plain(name), marker: { color }, yaxis: "y2" };
  });
  const traces = [
    line(places, target.forecast, "forecast", { color: palette.hue(0), width: 2 }, dotted(places)),
    line(places, base, "base", { color: palette.grey, dash: "dash", width: 1.5 }, dotted(places)),
    ...reasons,
  ];
  if (!reasons.length) return { traces, layout: layoutOf(places, palette) };
  const layout = layoutOf(places, palette, { domain: [0.56, 1] });
  const yaxis2 = axis(palette, { domain: [0, 0.5], zeroline: true, zerolinecolor: palette.faint });
  return { traces, layout: { ...layout, xaxis: { ...layout.xaxis, anchor: "y2" }, yaxis2, barmode: "relative" } };
}
