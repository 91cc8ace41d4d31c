// The history and the forecast: a row for each target, above a lower one for each input.

import { digitsAt, figureAt } from "../facts/figures.js";
import { chosenTarget, ofTarget, targetsOf } from "../facts/records.js";
import { momentOf, timelineOf } from "../facts/timeline.js";
import { axis, line, plain, trustMark } from "./plot.js";

const MOST_TARGETS = 4; // With more, the chosen one is drawn alone.
const MOST_INPUTS = 3;
const MOST_ALARMS = 200;
const MOST_JOINS = 100; // between runs
const MOST_MARKS = 500;
const FEW_STEPS = 15;
const ASIDE = "set aside";
const ASIDE_REACH = 3; // times the range of the other values, within which one that was set aside is drawn in its place

const numberFormat = (target) => `,.${(target ? digitsAt(target, 0) : 5) + 1}~g`;

export function rowsOf(result) {
  const names = targetsOf(result.fits[0].record);
  const targets = names.length > MOST_TARGETS ? [chosenTarget(result)] : names.map((_, target) => target);
  const edited = (input) => result.place.edits.some((edit) => edit.input === input.name);
  const inputs = (result.plan?.inputs ?? [])
    .toSorted((left, right) => edited(right) - edited(left))
    .slice(0, MOST_INPUTS);
  return [
    ...targets.map((target) => ({
      target,
      name: names[target],
      pixels: targets.length > 1 ? 170 : inputs.length ? 250 : 320,
    })),
    ...inputs.map((input) => ({ input, name: input.name, pixels: 105 })),
  ];
}

export function forecastFigure(result, { range, detail }, palette) {
  const [timeline, rows] = [timelineOf(result, detail), rowsOf(result)];
  const shown = range ?? timeline.opening;
  const total = rows.reduce((sum, row) => sum + row.pixels, 0);
  const shapes = [...alarmShapes(result, timeline, palette), ...joinShapes(result, timeline, shown, palette)];
  const layout = { hovermode: "x unified", shapes, annotations: [] };
  const named = new Set();
  let top = 1;

  const traces = rows.flatMap((row, index) => {
    const number = index ? index + 1 : "";
    const rowTraces = (row.input ? inputTraces : targetTraces)(result, row, timeline, palette);
    const bottom = Math.max(top - row.pixels / total, 0);
    const hoverformat = numberFormat(!row.input && ofTarget(result.fits[0].forecast, row.target));
    const scale = row.input?.categories ? { type: "category" } : { range: valueRange(rowTraces, shown), hoverformat };
    const title = { text: plain(row.name ?? "", Math.round(row.pixels / 6)), standoff: 8 };
    const domain = [bottom, top - (index ? 24 / total : 0)];
    layout[`yaxis${number}`] = axis(palette, { ...scale, title, domain, fixedrange: true });
    top = bottom;
    if (!row.input) markTrust(layout, result, row.target, timeline, shown, palette, `y${number} domain`);
    return rowTraces.map((trace) => {
      const showlegend = trace.showlegend ?? !named.has(trace.name);
      if (showlegend) named.add(trace.name);
      return { legendgroup: trace.name, ...pinned(trace, scale.range), showlegend, yaxis: `y${number}` };
    });
  });

  layout.xaxis = axis(palette, {
    type: timeline.dated ? "date" : "linear",
    range: shown.map(timeline.placeOf),
    anchor: `y${rows.length > 1 ? rows.length : ""}`,
    spikecolor: palette.faint,
    spikethickness: -2,
    ...(!timeline.dated && { hoverformat: ",d", exponentformat: "none", separatethousands: true }),
  });
  return { traces, layout, config: { doubleClick: false } };
}

// A line through the history, which breaks where a run begins.
function historyLine({ history }, points, valueAt, name, style) {
  const starts = history.whole.runs ?? [];
  const [x, y] = [[], []];
  let run = 1;
  for (const point of points) {
    for (; point.position >= starts[run]; run += 1) {
      x.push(point.place);
      y.push(null);
    }
    x.push(point.place);
    y.push(valueAt(point));
  }
  return line(x, y, name, style);
}

function targetTraces(result, { target }, { points, ahead }, palette) {
  const { fits, unedited, place } = result;
  const smoothedAt = ({ stretch, index }) => ofTarget(stretch, target).smoothed?.[index] ?? null;
  const valueAt = ({ stretch, index }) => ofTarget(stretch, target).series[index];
  const stretches = [...new Set(points.map((point) => point.stretch))];

  function marks(field, name, marker) {
    const positions = new Set(stretches.flatMap((stretch) => ofTarget(stretch, target)[field]));
    const marked = points.filter((point) => positions.has(point.position)).slice(-MOST_MARKS);
    return marked.length
      ? [{ x: marked.map((point) => point.place), y: marked.map(valueAt), name, mode: "markers", marker }]
      : [];
  }

  const forecasts = fits.flatMap(({ forecast, label }, index) => {
    const part = ofTarget(forecast, target);
    const bands = fits.length > 1 ? part.intervals.slice(0, 1) : part.intervals; // Two fits' wide bands would hide each other.
    const prefix = fits.length > 1 ? `${label} ` : "";
    return [
      ...bandTraces(bands, ahead, prefix, palette, index),
      ...(part.paths ? [pathsTrace(part.paths, ahead, prefix, palette.hue(index, 0.4))] : []),
      forecastTrace(part, ahead, label, palette.hue(index)),
    ];
  });
  const before = unedited && ofTarget(unedited, target).forecast;
  return [
    historyLine(result, points, valueAt, "history", { color: place.smoothed ? palette.grey : palette.ink, width: 1.2 }),
    ...(place.smoothed
      ? [historyLine(result, points, smoothedAt, "smoothed", { color: palette.hue(1), width: 1.5 })]
      : []),
    ...marks("filled", "filled gap", { color: palette.grey, symbol: "circle-open", size: 5 }),
    ...marks("set_aside", ASIDE, { color: palette.alarm, symbol: "x", size: 9 }),
    ...forecasts,
    ...(before
      ? [line(ahead, before, "unchanged", { color: palette.grey, dash: "dash", width: 1.5 }, dotted(ahead))]
      : []),
  ];
}

export const dotted = (ahead) => (ahead.length < FEW_STEPS ? { mode: "lines+markers", marker: { size: 5 } } : {});

// The widest first, so that it lies below the others.
export const bandTraces = (intervals, ahead, prefix, palette, hue) =>
  intervals.toReversed().map((band) => bandTrace(band, ahead, prefix, palette.hue(hue, band.level > 90 ? 0.13 : 0.22)));

function bandTrace({ level, lower, upper }, ahead, prefix, color) {
  const common = { name: `${prefix}${level}%`, hoverinfo: "skip" };
  if (ahead.length > 1) {
    const outline = { x: [...ahead, ...ahead.toReversed()], y: [...upper, ...lower.toReversed()] };
    return { ...common, ...outline, mode: "none", fill: "toself", fillcolor: color };
  }
  // One step's band has no width to fill, so it is a thick stroke.
  return line([ahead[0], ahead[0]], [lower[0], upper[0]], common.name, { color, width: 14 }, common);
}

function pathsTrace(paths, ahead, prefix, color) {
  const [x, y] = [paths.flatMap(() => [...ahead, null]), paths.flatMap((path) => [...path, null])];
  const more = { hoverinfo: "skip", ...(ahead.length === 1 && { mode: "markers", marker: { color, size: 4 } }) };
  return line(x, y, `${prefix}paths`, { color, width: 0.8 }, more);
}

export function forecastTrace(target, ahead, label, color) {
  const { forecast, intervals } = target;
  const lists = [forecast, ...intervals.flatMap(({ lower, upper }) => [lower, upper])];
  const written = (index) => `%{customdata[${index}]}`;
  const bounds = intervals.map(
    ({ level }, index) => `<br>${level}%: ${written(2 * index + 1)} to ${written(2 * index + 2)}`,
  );
  const customdata = forecast.map((_, step) => lists.map((values) => figureAt(target, step, values[step])));
  const hovertemplate = `${written(0)}${bounds.join("")}`;
  return line(ahead, forecast, label, { color, width: 2 }, { ...dotted(ahead), customdata, hovertemplate });
}

function inputTraces(result, { input }, { points, ahead }, palette) {
  const drawn = (value) => (input.categories && value !== null ? plain(value || "(none)", 16) : value);
  const valueAt = ({ stretch, index }) =>
    drawn(stretch.variables.find(({ name }) => name === input.name).series[index]);
  return [
    historyLine(result, points, valueAt, "history", { color: palette.ink, width: 1.2, shape: "hvh" }),
    line(ahead, input.values.map(drawn), "plan", { color: palette.hue(2), width: 2, shape: "hvh" }, dotted(ahead)),
  ];
}

// Of what is in sight. plotly would make room for the whole history, and a wild value would flatten the rest.
function valueRange(traces, shown) {
  const aside = traces.find((trace) => trace.name === ASIDE) ?? { x: [], y: [] };
  const places = new Set(aside.x);
  const [least, most] = extremes(traces, shown, (place) => !places.has(place));
  const near = (_, value) => Math.max(least - value, value - most) <= ASIDE_REACH * (most - least);
  const [low, high] = extremes([aside], shown, near, [least, most]);
  if (low > high) return undefined;
  const margin = (high - low) / 16 || Math.abs(high) / 16 || 1;
  return [low - margin, high + margin];
}

function extremes(traces, [from, to], counts, [low, high] = [Infinity, -Infinity]) {
  for (const { x, y } of traces) {
    y.forEach((value, index) => {
      if (value === null || (value >= low && value <= high) || !counts(x[index], value)) return;
      const moment = momentOf(x[index]);
      if (moment >= from && moment <= to) [low, high] = [Math.min(low, value), Math.max(high, value)];
    });
  }
  return [low, high];
}

// A cross beyond the range is drawn at its edge. Hovering gives the history's own value.
function pinned(trace, range) {
  if (trace.name !== ASIDE || !range) return trace;
  const inset = (range[1] - range[0]) / 40;
  const y = trace.y.map((value) => Math.min(Math.max(value, range[0] + inset), range[1] - inset));
  return { ...trace, y, hovertemplate: " " };
}

function markTrust(layout, { fits, history }, target, { ahead }, [from, to], palette, yref) {
  const accuracy = ofTarget(fits[0].record.report, target);
  if (accuracy.backtest.accurate_cycle) return;
  const place = ahead[Math.max(accuracy.useful_steps - history.whole.trailing_gaps, 0)];
  if (place === undefined || momentOf(place) < from || momentOf(place) > to) return;
  const { shape, annotation } = trustMark(place, accuracy, palette, yref);
  layout.shapes.push(shape);
  layout.annotations.push(annotation);
}

function joinShapes({ history }, { momentAt, placeOf, step }, [from, to], palette) {
  const moments = (history.whole.runs ?? []).slice(1).map((start) => momentAt(start) - step / 2);
  const inSight = moments.filter((moment) => moment >= from && moment <= to);
  if (inSight.length > MOST_JOINS) return [];
  return inSight.map((moment, index) => ({
    type: "line",
    x0: placeOf(moment),
    x1: placeOf(moment),
    y0: 0,
    y1: 1,
    yref: "paper",
    line: { color: palette.faint, dash: "dash", width: 1 },
    name: "new run",
    showlegend: index === 0,
  }));
}

function alarmShapes({ anomalies }, { momentAt, placeOf, step }, palette) {
  return (anomalies ?? []).slice(-MOST_ALARMS).map(({ start, end }, index) => ({
    type: "rect",
    x0: placeOf(momentAt(start) - step / 2),
    x1: placeOf(momentAt(end) + step / 2),
    y0: 0,
    y1: 1,
    yref: "paper",
    layer: "below",
    fillcolor: palette.alarm,
    opacity: 0.22,
    line: { color: palette.alarm, width: 1 },
    name: "alarm",
    showlegend: index === 0,
  }));
}
