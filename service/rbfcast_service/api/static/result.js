// The view of one finished fit, or of two side by side.

import { address, call, get, hasKey, modelPath } from "./api.js";
import { drawAttractor, drawBacktest, drawErrors, drawForecast } from "./charts.js";
import { METHODS, about, byId, element, nameOf, showOnly } from "./dom.js";

const LEVELS = [80, 95];

export async function showResult(records, horizon, signal) {
  const fits = [];
  for (const record of records) {
    const [forecast, diagnostics] = await Promise.all([
      get("predict", { model: record.id, horizon: fits[0]?.forecast.horizon ?? horizon, level: LEVELS }, signal),
      get(`${modelPath(record.id)}/diagnostics`, { delay: fits[0]?.diagnostics.attractor.delay }, signal),
    ]);
    const twin = records.length > 1 && records[0].options.method === records[1].options.method;
    const label = records.length > 1 ? METHODS[record.options.method] + (twin ? ` ${fits.length + 1}` : "") : "forecast";
    fits.push({ record, forecast, diagnostics, label });
  }
  const [{ record, forecast }] = fits;
  showOnly("result");
  byId("result-name").textContent = nameOf(record);
  byId("horizon").value = forecast.horizon;
  const cautions = fits.flatMap((fit) => fit.forecast.warnings.map(({ message }) => (fits.length > 1 ? `${fit.label}: ` : "") + message));
  byId("warnings").replaceChildren(...cautions.map((text) => element("li", {}, text)));
  byId("summaries").replaceChildren(...fits.map((fit) => summary(fit, fits.length > 1 ? fit.label : "What it found")));
  byId("curl").textContent = curl(record, forecast.horizon);

  const history = (start, end) => get(`${modelPath(record.id)}/series`, { start, end, points: 4000 }, signal);
  await Promise.all([drawForecast(fits, history), drawBacktest(fits, history), drawErrors(fits), drawAttractor(fits), offerRivals(records, signal)]);
}

function summary({ diagnostics }, title) {
  const rows = diagnostics.summary.flatMap(({ topic, text }) => [element("dt", {}, topic), element("dd", {}, text)]);
  return element("div", {}, element("h2", {}, title), element("dl", {}, ...rows));
}

async function offerRivals([record, rival], signal) {
  const { items } = await get("models", { limit: 100 }, signal);
  const same = items.filter((one) => one.id !== record.id && one.status === "succeeded" && one.input.fingerprint === record.input.fingerprint);
  const methods = Object.entries(METHODS).filter(([method]) => method !== record.options.method);
  byId("rival").replaceChildren(
    ...same.map((one) => new Option(about(one), `id:${one.id}`, false, one.id === rival?.id)),
    ...methods.map(([method, label]) => new Option(`a new fit by ${label}`, `method:${method}`)),
  );
}

function curl(record, horizon) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const url = (path, query) => quoted(new URL(address(path, query), location.href).href);
  const command = hasKey() ? 'curl -H "Authorization: Bearer $RBFCAST_API_KEY"' : "curl";
  const options = Object.fromEntries(Object.entries(record.options).map(([name, value]) => [name, value.length === 0 ? "[]" : value]));
  const file = sessionStorage.getItem(`file:${record.id}`) ?? "data.csv";
  return [
    `${command} --data-binary ${quoted(`@./${file}`)} ${url("fit", { ...options, name: record.name, wait: 60 })}`,
    `${command} ${url("predict", { model: record.name ?? record.id, horizon, level: LEVELS })}`,
  ].join("\n");
}

export async function download(id) {
  const query = { model: id, horizon: byId("horizon").value, level: LEVELS };
  const table = await (await call("predict", query, { headers: { Accept: "text/csv" } })).blob();
  const link = element("a", { href: URL.createObjectURL(table), download: "forecast.csv" });
  link.click();
  URL.revokeObjectURL(link.href);
}

// Another method on a stored model's series, as it was read.
export async function fitAgain(id, method) {
  const [record, read] = await Promise.all([get(modelPath(id)), get(`${modelPath(id)}/series`)]);
  for (const position of read.filled) read.series[position] = null;
  const series = read.series.concat(Array(read.trailing_gaps).fill(null));
  const { horizon, minimum, maximum, frequency } = record.options;
  const name = `${nameOf(record).slice(0, 180)} (${method})`;
  const body = JSON.stringify({ series, timestamps: read.timestamps, name, method, horizon, minimum, maximum, frequency, sentinels: false });
  return (await call("fit", {}, { method: "POST", body, headers: { "Content-Type": "application/json" } })).json();
}
