// The requests behind a result. The page sends these, and its curl lines are written from the same.

import { withQuery } from "./queries.js";
import { isHolidays } from "./records.js";

export const LEVELS = [80, 95];
const PATHS = 20;

// `column` is the plan's `values`, or what they were before the edits.
export function forecastRequest(record, { item, paths }, horizon, plan, column = "values") {
  const query = { model: record.id, id: item, horizon, level: LEVELS, paths: paths ? PATHS : undefined };
  if (!plan || (plan.stored === horizon && !(plan.edited && column === "values"))) return { query };
  const ids = item ? [[Array.isArray(record.input.reading.id_column) ? "id" : record.input.reading.id_column, Array(horizon).fill(item)]] : [];
  const future = Object.fromEntries([...ids, ...plan.inputs.map((input) => [input.name, input[column]])]);
  return { query, json: { future } };
}

// A stored series as the data of another job. `ahead` are the timestamps of the future that it holds.
export function dataOf(record, read, ahead) {
  const variables = (read.variables ?? [{ ...read, name: record.input.column, role: "target" }]).filter(
    (one) => !isHolidays(record, one),
  );
  const steps = read.timestamps ? (ahead?.length ?? 0) : Math.max(...variables.map((one) => one.future?.length ?? 0));
  const lists = variables.map(({ name, series, filled, future }) => {
    const values = [
      ...series,
      ...Array.from({ length: steps || read.trailing_gaps }, (_, step) => future?.[step] ?? null),
    ];
    for (const position of filled) values[position - (read.positions?.[0] ?? 0)] = null;
    return [name, values];
  });
  const named = (role) => variables.filter((one) => one.role === role).map((one) => one.name);
  const { frequency, holidays } = record.options;
  const common = { timestamps: read.timestamps?.concat(ahead ?? []), frequency, holidays, sentinels: false };
  if (!lists[0][0]) return { ...common, series: lists[0][1] };
  const roles = { column: named("target"), inputs: named("input"), covariates: named("covariate") };
  return { ...common, ...roles, series: Object.fromEntries(lists) };
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl({ base, keyed }, path, query, ...flags) {
  const key = keyed ? ['-H "Authorization: Bearer $RBFCAST_API_KEY"'] : [];
  return ["curl", ...key, ...flags, quoted(new URL(withQuery(path, query), base).href)].join(" ");
}

// By id: a name means whichever fit had it last.
export function forecastCommands({ place, fits, plan }, service) {
  return fits.map(({ record, forecast }) => {
    const { query, json } = forecastRequest(record, place, forecast.horizon, plan);
    const body = json ? ["-H 'Content-Type: application/json'", `-d ${quoted(JSON.stringify(json))}`] : [];
    return curl(service, "predict", query, ...body);
  });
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
