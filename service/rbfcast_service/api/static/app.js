// What is shown follows the address: #model=ID, perhaps with &compare=ID and &horizon=N.

import { call, get, modelPath } from "./api.js";
import { about, byId, element, nameOf, showOnly, showProblem } from "./dom.js";
import { download, fitAgain, showResult } from "./result.js";

let current = new AbortController();
let source = null; // the last data given, so that it can be sent again with other options

const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function go(changes) {
  const hash = String(new URLSearchParams(Object.entries(changes).filter(([, value]) => value)));
  if (hash === location.hash.slice(1)) route();
  else location.hash = hash;
}

// Each view replaces the last, whose requests are dropped.
function begin() {
  current.abort();
  current = new AbortController();
  return current.signal;
}

const guarded = (action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  try {
    await action(event);
  } catch (error) {
    if (error.name !== "AbortError") showProblem("That did not work", error.message);
  }
};

const route = guarded(async () => {
  const signal = begin();
  const { model, compare, horizon } = place();
  if (!model) {
    showOnly("start");
    return listModels();
  }
  try {
    const records = [];
    for (const id of compare ? [model, compare] : [model]) records.push(await finished(id, signal));
    if (records.length > 1 && records[0].input.fingerprint !== records[1].input.fingerprint) {
      throw new Error("These two models were fitted to different series.");
    }
    await showResult(records, horizon, signal);
    if (document.activeElement === document.body) byId("result-name").focus({ preventScroll: true });
  } catch (error) {
    if (signal.aborted) return;
    showOnly("start");
    showProblem(error.title ?? "This model cannot be shown", error.message);
  }
  await listModels();
});

function showRunning(name, stage, fraction, cancel) {
  const fresh = byId("running").hidden;
  showOnly("running");
  byId("stored").hidden = true;
  byId("running-name").textContent = name;
  if (byId("stage").textContent !== stage) byId("stage").textContent = stage;
  if (fraction) byId("progress").value = fraction;
  else byId("progress").removeAttribute("value");
  byId("cancel").onclick = guarded(cancel);
  if (fresh) byId("running-name").focus();
}

async function finished(id, signal) {
  let record = await get(modelPath(id), {}, signal);
  const cancel = async () => {
    begin();
    await call(modelPath(record.id), {}, { method: "DELETE" });
    go(place().compare === id ? { ...place(), compare: null } : {});
  };
  while (!record.finished_at) {
    const stage = record.status === "queued" ? "Waiting for a worker…" : `Fitting: ${record.progress.stage}…`;
    showRunning(nameOf(record), stage, record.progress.fraction, cancel);
    record = await get(modelPath(record.id), { wait: 0.4 }, signal).catch(async (error) => {
      if (error.status !== 503) throw error;
      await new Promise((resolve) => setTimeout(resolve, 2000)); // the fit survives an outage, so keep asking
      return record;
    });
  }
  if (record.error) throw Object.assign(new Error(record.error.message), { title: `The fit of “${nameOf(record)}” failed` });
  return record;
}

async function submit(given, more = {}) {
  source = given;
  const signal = begin();
  const options = Object.fromEntries([...new FormData(byId("fit-form"))].filter(([, value]) => value.trim()));
  const name = source.name.replace(/[\x00-\x1f\x7f]/g, " ").slice(0, 200);
  showRunning(name, "Reading…", 0, () => go({}));
  try {
    const query = { name, ...options, missing: options.missing?.split(/,\s*/), ...more };
    const request = { method: "POST", body: source.data, headers: { "Content-Type": "application/octet-stream" }, signal };
    const { id } = await (await call("fit", query, request)).json();
    if (source.data instanceof Blob) sessionStorage.setItem(`file:${id}`, source.name);
    go({ model: id });
  } catch (error) {
    if (signal.aborted) return;
    showOnly("start");
    const choices = (error.choices ?? []).map(({ column, name }) =>
      element("button", { onclick: () => submit(source, { column }) }, name ?? `Column ${column}`),
    );
    const retry = () => submit(source.data instanceof Blob ? source : pasted(), more);
    const again = element("button", { onclick: retry }, "Try again with the options below");
    showProblem(choices.length ? "Which column holds the values?" : `“${name}” was not accepted`, error.message, choices.length ? choices : [again]);
    byId("options").open ||= !choices.length;
  }
}

async function listModels(after) {
  const { items, next } = await get("models", { limit: 20, after });
  const rows = items.map((record) => {
    const remove = guarded(async () => {
      if (!confirm(`Delete “${nameOf(record)}” and its series?`)) return;
      await call(modelPath(record.id), {}, { method: "DELETE" });
      if (Object.values(place()).includes(record.id)) go({});
      else await listModels();
    });
    return element(
      "li",
      {},
      element("a", { href: `#model=${record.id}`, onclick: () => scrollTo(0, 0) }, nameOf(record)),
      element("span", { className: "hint" }, about(record) + (record.status === "succeeded" ? "" : ` · ${record.status}`)),
      element("button", { onclick: remove, ariaLabel: `Delete ${nameOf(record)}` }, "Delete"),
    );
  });
  byId("models")[after ? "append" : "replaceChildren"](...rows);
  byId("stored").hidden = !byId("models").children.length || !byId("running").hidden;
  Object.assign(byId("more"), { hidden: next === null, onclick: guarded(() => listModels(next)) });
}

// The fields come from the API's own description, so they are always its options.
async function buildOptions() {
  const { parameters } = (await get("openapi.json")).paths["/fit"].post;
  const fields = parameters.filter((one) => one.in === "query" && one.name !== "wait").map(({ name, description, schema }) => {
    const choices = schema.enum ?? (schema.type === "boolean" ? ["true", "false"] : null);
    const control = choices
      ? element("select", { name }, new Option("default", ""), ...choices.map((choice) => new Option(choice)))
      : element("input", { name });
    return element("label", {}, name, control, element("small", {}, description.replaceAll("`", "")));
  });
  byId("option-fields").replaceChildren(...fields);
}

const pasted = () => ({ name: "Pasted numbers", data: byId("pasted").value });
const submitFile = (file) => file && submit({ name: file.name, data: file });

byId("file").onchange = ({ target }) => {
  submitFile(target.files[0]);
  target.value = "";
};
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  document.body.classList.remove("dragging");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  submitFile(event.dataTransfer.files[0]);
};
byId("fit-form").onsubmit = guarded(() => {
  if (pasted().data.trim()) return submit(pasted());
  return source ? submit(source) : byId("file").click();
});
for (const button of document.querySelectorAll("[data-example]")) {
  const name = button.dataset.example;
  button.onclick = guarded(async () => submit({ name, data: await (await call(`static/${name}`)).blob() }));
}
byId("horizon-form").onsubmit = guarded(() => go({ ...place(), horizon: byId("horizon").value }));
byId("download").onclick = guarded(() => download(place().model));
byId("compare-form").onsubmit = guarded(async () => {
  const [kind, value] = byId("rival").value.split(":");
  go({ ...place(), compare: kind === "id" ? value : (await fitAgain(place().model, value)).id });
});
for (const link of document.querySelectorAll('header a[href="#"]')) link.onclick = () => location.hash || route();

addEventListener("hashchange", route);
route();
guarded(buildOptions)();
