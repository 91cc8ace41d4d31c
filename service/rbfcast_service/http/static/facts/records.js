// What a model's record says about its shape.

const MOST_SMOOTHED = 100_000; // values in one request

export const isPanel = (record) => record.input.series !== undefined;

// A panel's id columns.
export const keysOf = (record) => [record.input.reading.id_column].flat();

// How many rows the service smooths at a time.
export function mostSmoothed({ input }) {
  const widths = (input.variables ?? [{}]).map((variable) => variable.categories?.length ?? 1);
  return Math.floor(MOST_SMOOTHED / widths.reduce((sum, width) => sum + width));
}

export const isHolidays = (record, variable) => Boolean(record.options.holidays) && variable.name === "holidays";

const inRole = (record, role) => (record.input.variables ?? []).filter((variable) => variable.role === role);

export const targetsOf = (record) =>
  record.input.variables ? inRole(record, "target").map((variable) => variable.name) : [record.input.column];

// Those whose future the user plans.
export const inputsOf = (record) => inRole(record, "input").filter((variable) => !isHolidays(record, variable));

// An answer's own fields are the first target's, and `variables` has each one's where there are several.
export const ofTarget = (answer, target) => answer.variables?.[target] ?? answer;

export const chosenTarget = ({ place, fits }) => Math.max(targetsOf(fits[0].record).indexOf(place.target), 0);

// A refit's revision goes on from that of the model before it, and so tells nothing.
const isCorrected = (record) => !record.refit_of && record.live?.revision > 0;

export const hasReadings = (record) =>
  Boolean(record.replaced_by) || record.live?.points > record.input.points || isCorrected(record);

// It changes when readings arrive, or are corrected or taken back.
export const feedMark = (record) => JSON.stringify([record.id, record.live, record.replaced_by]);

// Two fits' errors mean the same only where these agree.
const termsOf = ({ options, report }) => ({
  dimension: options.dimension,
  delay: options.delay,
  lead: options.lead ?? 1,
  horizon: report.backtest.horizon,
  minimum: options.minimum,
  maximum: options.maximum,
  outliers: options.outliers === "keep",
});

export function differingTerms(record, rival) {
  const [first, second] = [record, rival].map(termsOf);
  return Object.keys(first).filter((name) => first[name] !== second[name]);
}

export const isSameSeries = (record, rival) =>
  ["fingerprint", "start", "end"].every((name) => record.input[name] === rival.input[name]) &&
  targetsOf(record).length === targetsOf(rival).length &&
  ![record, rival].some((model) => hasReadings(model) || isPanel(model));
