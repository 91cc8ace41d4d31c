// A stored series or panel as the data of another job.

import { isHolidays, keysOf } from "./records.js";
import { runNumbers } from "./timeline.js";

// A name for a column that the page adds, which none of the user's has.
function freeName(wanted, taken) {
  return taken.includes(wanted) ? freeName(`${wanted}_`, taken) : wanted;
}

// `read` is an answer of `/series`, and `ahead` are the timestamps of the future that it holds.
function tableOf(record, read, ahead, unnamed) {
  const lone = { ...read, name: record.input.column ?? unnamed, role: "target" };
  const variables = (read.variables ?? [lone]).filter((variable) => !isHolidays(record, variable));
  const planned = Math.max(...variables.map((variable) => variable.future?.length ?? 0));
  const steps = read.timestamps ? (ahead?.length ?? 0) : planned;
  const lists = variables.map(({ name, series, filled, future }) => {
    const later = Array.from({ length: steps || read.trailing_gaps }, (_, step) => future?.[step] ?? null);
    const values = series.concat(later);
    for (const position of filled) values[position - (read.positions?.[0] ?? 0)] = null;
    return [name ?? unnamed, values];
  });
  const named = (role) => lists.filter((_, index) => variables[index].role === role).map(([name]) => name);
  const roles = { column: named("target"), inputs: named("input"), covariates: named("covariate") };
  return { lists, roles, timestamps: read.timestamps?.concat(ahead ?? []) };
}

function readingOptions({ options: { frequency, holidays } }, timestamps) {
  return { timestamps, frequency: timestamps && frequency, holidays, sentinels: false };
}

export function seriesData(record, read, ahead) {
  const { lists, roles, timestamps } = tableOf(record, read, ahead, read.runs && "y");
  const [[name, values]] = lists;
  if (!name) return { ...readingOptions(record, timestamps), series: values };
  const data = { ...readingOptions(record, timestamps), ...roles, series: Object.fromEntries(lists) };
  if (!read.runs) return data;
  const column = freeName("run", Object.keys(data.series));
  return { ...data, run_column: column, series: { ...data.series, [column]: runNumbers(read.runs, values.length) } };
}

// `items` are a panel's, each with its `history`.
export function panelData(record, items) {
  const keys = keysOf(record);
  const tables = items.map((item) => tableOf(record, item.history, null, freeName("y", keys)));
  const [{ lists, roles, timestamps }] = tables;
  const keyColumn = (key) => items.flatMap((item, index) => tables[index].lists[0][1].map(() => item.keys[key]));
  const columns = [
    ...keys.map((key) => [key, keyColumn(key)]),
    ...lists.map(([name], index) => [name, tables.flatMap((table) => table.lists[index][1])]),
  ];
  return {
    ...readingOptions(record, timestamps && tables.flatMap((table) => table.timestamps)),
    ...roles,
    id_column: keys,
    absent: timestamps && record.input.reading.absent,
    series: Object.fromEntries(columns),
  };
}
