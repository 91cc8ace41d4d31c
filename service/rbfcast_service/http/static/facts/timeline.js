// Where things lie on the forecast's chart. A moment is a number: milliseconds on the series' own clock, or a
// position counted from 1.

const LEAST_SHOWN = 60;
const HORIZONS_SHOWN = 4;

export const counting = (length, first) => Array.from({ length }, (_, index) => first + index);

export const positionsOf = (stretch) => stretch.positions ?? counting(stretch.series.length, 0);

export const endOf = (stretch) => (stretch.positions?.at(-1) ?? stretch.series.length - 1) + 1;

// The number of each row's run, from 1. `starts` are the positions at which they begin.
export function runNumbers(starts, length) {
  const numbers = Array(length);
  starts.forEach((start, run) => numbers.fill(run + 1, start, starts[run + 1]));
  return numbers;
}

export const openingStart = (end, horizon) => Math.max(end - Math.max(HORIZONS_SHOWN * horizon, LEAST_SHOWN), 0);

// Of the service's timestamps and of plotly's. It draws times as they are written, whatever their offset.
export function momentOf(place) {
  if (typeof place === "number") return place;
  const [, year, ...parts] = /^(-?\d+)-(\d+)-(\d+)(?:[T ](\d+)(?::(\d+)(?::([\d.]+))?)?)?/.exec(place);
  const [month, day, hours, minutes, seconds] = parts.map((part) => Number(part ?? 0));
  return new Date(0).setUTCFullYear(Number(year), month - 1, day) + ((hours * 60 + minutes) * 60 + seconds) * 1000;
}

export function timelineOf({ fits: [{ forecast }], history: { whole, recent } }, detail) {
  // A forecast that passes the year 9999 has no dates, and then the history must do without them too.
  const dated = Boolean(whole.timestamps && forecast.timestamps);
  const found = new Map();
  for (const stretch of [whole, recent, detail].filter(Boolean)) {
    positionsOf(stretch).forEach((position, index) => {
      const place = dated ? stretch.timestamps[index] : position + 1;
      found.set(position, { position, stretch, index, place, moment: momentOf(place) });
    });
  }
  const points = [...found.values()].sort((left, right) => left.position - right.position);
  const ahead = dated ? forecast.timestamps : counting(forecast.horizon, endOf(whole) + whole.trailing_gaps + 1);
  const [first, last] = [points[0].moment, momentOf(ahead.at(-1))];
  const step = (last - points.at(-1).moment) / (forecast.horizon + whole.trailing_gaps);

  function momentAt(position) {
    const index = points.findIndex((point) => point.position >= position);
    if (index < 0) return points.at(-1).moment + (position - points.at(-1).position) * step;
    const [before, after] = [points[Math.max(index - 1, 0)], points[index]];
    const share = (position - before.position) / (after.position - before.position || 1);
    return before === after ? after.moment : before.moment + share * (after.moment - before.moment);
  }

  const start = momentAt(openingStart(endOf(whole), forecast.horizon));
  const margin = Math.max(step, (last - start) / 100); // for the last step's marker and its bars
  const written = (moment) => new Date(Math.min(moment, Date.UTC(9999, 11, 31))).toISOString().slice(0, -1);
  return {
    dated,
    points,
    ahead,
    step,
    momentAt,
    placeOf: (moment) => (dated ? written(moment) : moment),
    opening: [start, last + margin],
    everything: [first, last + margin],
  };
}
