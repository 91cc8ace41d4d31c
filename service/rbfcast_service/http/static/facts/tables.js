// Results as CSV. They are written from the numbers on screen, in the service's own columns.

import { shortId } from "./naming.js";
import { ofTarget, targetsOf } from "./records.js";
import { endOf, positionsOf, runNumbers } from "./timeline.js";

// At the start of a cell, or where a spreadsheet that splits at another mark would start one.
const FORMULA = /((?:^|[,;|\s])["']*)(?=[-+=@])/g;

function cell(value) {
  if (typeof value !== "string" || /^-\d+(\.\d+)?$/.test(value)) return value ?? "";
  const text = value.replace(/[\x00-\x1f]/g, " ").replace(FORMULA, "$1'");
  return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// `columns` are pairs of a header and its values.
export function csv(columns) {
  const rows = columns[0][1].map((_, row) => columns.map(([, values]) => values[row]));
  return [columns.map(([header]) => header), ...rows].map((row) => `${row.map(cell).join(",")}\n`).join("");
}

const warningText = (warnings) => warnings.map(({ code, message }) => `${code}: ${message}`).join(" | ");

// `stretches` are answers of `/series` that follow one another. A gap's value is left empty.
export function smoothedColumns(record, stretches) {
  const joined = (cellsOf) => stretches.flatMap(cellsOf);
  const targets = targetsOf(record).flatMap((name, target, names) => {
    const suffix = names.length > 1 ? `_${name}` : "";
    const values = joined((stretch) => {
      const { series, filled } = ofTarget(stretch, target);
      const gaps = new Set(filled);
      return positionsOf(stretch).map((position, index) => (gaps.has(position) ? null : series[index]));
    });
    return [
      [`value${suffix}`, values],
      [`smoothed${suffix}`, joined((stretch) => ofTarget(stretch, target).smoothed)],
    ];
  });
  const times = stretches[0].timestamps ? [["timestamp", joined((stretch) => stretch.timestamps)]] : [];
  const positions = joined(positionsOf);
  const numbers = stretches[0].runs && runNumbers(stretches[0].runs, endOf(stretches.at(-1)));
  const runs = numbers ? [["run", positions.map((position) => numbers[position])]] : [];
  return [["position", positions], ...runs, ...times, ...targets];
}

export function forecastColumns({ place, fits, plan }) {
  const { horizon, timestamps } = fits[0].forecast;
  const numbers = fits.flatMap(({ record, forecast }) =>
    targetsOf(record).flatMap((name, target, names) => {
      const part = ofTarget(forecast, target);
      const model = fits.length > 1 ? `_${record.options.method}_${shortId(record)}` : "";
      return [
        ["forecast", part.forecast],
        ...part.intervals.flatMap(({ level, lower, upper }) => [
          [`lower_${level}`, lower],
          [`upper_${level}`, upper],
        ]),
        ...(part.paths ?? []).map((path, index) => [`path_${index + 1}`, path]),
      ].map(([header, values]) => [`${header}${names.length > 1 ? `_${name}` : ""}${model}`, values]);
    }),
  );
  const warnings = warningText(fits.flatMap(({ forecast }) => forecast.warnings));
  return [
    place.item && ["id", Array(horizon).fill(place.item)],
    ["step", Array.from({ length: horizon }, (_, step) => step + 1)],
    timestamps && ["timestamp", timestamps],
    ...numbers,
    ...(plan?.inputs ?? []).map(({ name, values }) => [`input_${name}`, values]),
    warnings && ["warnings", [warnings]],
  ].filter(Boolean);
}
