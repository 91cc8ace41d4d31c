// The requests behind a result. The page sends these, and its curl lines are written from the same.

import { withQuery } from "./queries.js";
import { inputsOf, keysOf } from "./records.js";

export const LEVELS = [80, 95];
export const MOST_STEPS = 100_000;
const PATHS = 20;

// A plan is sent only once it is edited. The service keeps an input at its last value, as `planOf` does, and warns.
export function forecastRequest(record, { item, paths }, horizon, plan) {
  const query = { model: record.id, id: item, horizon, level: LEVELS, paths: paths ? PATHS : undefined };
  const held = inputsOf(record).length > 0 || undefined;
  return { query: { ...query, hold_inputs: held }, json: plan?.edited ? futureOf(record, item, plan) : undefined };
}

function futureOf(record, item, plan) {
  const lists = plan.inputs.map((input) => [input.name, input.values]);
  if (!item) return { future: Object.fromEntries(lists) };
  const keys = keysOf(record);
  const ids = [keys.length > 1 ? "id" : keys[0], lists[0][1].map(() => item)];
  return { future: Object.fromEntries([ids, ...lists]) };
}

export const horizonOf = ({ fits, place }) => fits[0].forecast?.horizon ?? place.horizon;

// The drawn forecast with `questions`, for its own series or, with groups or `everySeries`, for a whole panel.
export function plannerRequest(result, questions, everySeries = false) {
  const { place, fits, plan } = result;
  const [{ record }] = fits;
  const { query, json } = forecastRequest(record, { item: place.item }, horizonOf(result), plan);
  return { query: { ...query, ...questions, id: everySeries || questions.by ? undefined : place.item }, json };
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl({ base, keyed }, path, query, ...flags) {
  const key = keyed ? ['-H "Authorization: Bearer $RBFCAST_API_KEY"'] : [];
  return ["curl", ...key, ...flags, quoted(new URL(withQuery(path, query), base).href)].join(" ");
}

// By id: a name means whichever fit had it last.
export function predictCommand({ query, json }, service) {
  const body = json ? ["-H 'Content-Type: application/json'", `-d ${quoted(JSON.stringify(json))}`] : [];
  return curl(service, "predict", query, ...body);
}

export function forecastCommands({ place, fits, plan }, service) {
  return fits.map(({ record, forecast }) =>
    predictCommand(forecastRequest(record, place, forecast.horizon, plan), service),
  );
}

export function fitCommand(record, file, service) {
  const name =
    file ?? (/^[^/]+\.\w{2,7}$/.test(record.name) && !record.name.startsWith("Pasted") ? record.name : "data.csv");
  return curl(
    service,
    "fit",
    { ...record.options, name: record.name, wait: 60 },
    `--data-binary ${quoted(`@./${name}`)}`,
  );
}
