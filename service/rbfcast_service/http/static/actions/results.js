// Fetching the result of a place. What the result before it holds is not fetched again.

import { joinedAlarms } from "../facts/alarms.js";
import { labelsOf, nameOf } from "../facts/naming.js";
import { plannedSteps, planOf } from "../facts/plans.js";
import { hasQuestions, questionsOf } from "../facts/questions.js";
import { feedMark, inputsOf, isPanel, isSameSeries, mostSmoothed } from "../facts/records.js";
import { forecastRequest, MOST_STEPS, plannerRequest } from "../facts/requests.js";
import { endOf, openingStart } from "../facts/timeline.js";
import { isAboutOptions } from "../facts/wording.js";
import { get, modelPath, post, Problem } from "../service/api.js";
import { ended } from "../service/jobs.js";
import { state } from "../state.js";
import { panelItems } from "./listing.js";
import { showJob } from "./running.js";

const DRAWN_POINTS = 4000;

// Smoothed, if the place asks for that and the stretch is short enough.
export function stretchOf(record, { item, smoothed }, start, end, signal) {
  const canSmooth = Boolean(smoothed) && end - start <= mostSmoothed(record);
  const query = { item, start, end, points: DRAWN_POINTS, smoothed: canSmooth || undefined };
  return get(modelPath(record.id, "series"), query, signal);
}

async function wholeHistory(record, place, signal) {
  const plain = await stretchOf(record, { item: place.item }, 0, undefined, signal);
  if (!place.smoothed || endOf(plain) > mostSmoothed(record)) return plain;
  return { ...(await stretchOf(record, place, 0, endOf(plain), signal)), positions: plain.positions };
}

const predict = ({ query, json }, signal) =>
  json ? post("predict", { query, json, signal }) : get("predict", query, signal);

export async function resultAt(wanted, before, signal) {
  const result = await forecastAt(wanted, before, signal);
  return { ...result, answer: await answerAt(result, before, signal) };
}

// A question that is refused leaves the forecast on show. A new item has no history to draw, so it gets an answer.
async function answerAt(result, before, signal) {
  const { place, fits, feed, failure, isNewItem } = result;
  if (fits.length > 1 || !(hasQuestions(place) || isNewItem) || (failure && !place.by)) return null;
  const request = plannerRequest(result, questionsOf(place));
  const basis = JSON.stringify([request, feedMark(feed)]);
  if (before?.answer?.basis === basis) return before.answer;
  const answer = await answerTo(request, signal);
  if (!(place.total && answer.error && isAboutOptions(answer.error))) return { basis, ...answer };
  // The steps on show may hold no whole total. The service's default horizon holds one.
  return { basis, ...(await answerTo({ ...request, query: { ...request.query, horizon: undefined } }, signal)) };
}

async function answerTo(request, signal) {
  try {
    return { request, found: await predict(request, signal) };
  } catch (error) {
    if (error.status !== 422) throw error;
    return { request, error };
  }
}

async function forecastAt(wanted, before, signal) {
  const records = [];
  for (const id of [wanted.model, wanted.compare].filter(Boolean)) records.push(await fitted(id, signal));
  const [record, rival] = records;
  if (rival && !isSameSeries(record, rival)) throw new Problem({ detail: "the two models have different series" });
  const item = isPanel(record) ? await itemOf(record, wanted.item) : undefined;
  const place = { ...wanted, model: record.id, compare: rival?.id, item };
  const same = before?.place.model === place.model && before.place.compare === place.compare;
  const diagnostics = same ? before.fits.map((fit) => fit.diagnostics) : await diagnosticsOf(records, signal);
  const fits = labelsOf(records).map((label, index) => ({
    label,
    record: records[index],
    diagnostics: diagnostics[index],
  }));
  const lineage = await withRefits(record, signal);
  const feed = lineage.at(-1);
  const member = item && (await memberOf(feed, item, signal));
  if (member?.error) return { place, fits, feed, member, failure: member.error };
  if (member?.points === 0) return { place, fits, feed, member, isNewItem: true };

  const isCurrent = before?.history && before.place.item === item && feedMark(before.feed) === feedMark(feed);
  const held = isCurrent && before.place.smoothed === place.smoothed;
  const whole = held ? before.history.whole : await wholeHistory(feed, place, signal);
  const { forecasts, plan, unedited } = await forecastsOf(records, place, whole, signal);
  if (forecasts[0].error) return { place, fits, feed, member, failure: forecasts[0].error };
  const alarmed = !rival && (record.live || place.alarms);
  const [recent, tested, anomalies] = await Promise.all([
    whole.positions && stretchOf(feed, place, openingStart(endOf(whole), forecasts[0].horizon), endOf(whole), signal),
    (same && before.tested) || testedStretch(record, diagnostics, signal),
    alarmed ? (isCurrent && before.anomalies) || anomaliesOf(lineage, item, signal) : null,
  ]);
  const complete = fits.map((fit, index) => ({ ...fit, forecast: forecasts[index] }));
  return { place, fits: complete, feed, member, history: { whole, recent }, tested, plan, unedited, anomalies };
}

async function fitted(id, signal) {
  const record = await ended(modelPath(id), signal, (unfinished) => {
    const stage = unfinished.status === "queued" ? "Waiting for a worker…" : `Fitting: ${unfinished.progress.stage}…`;
    showJob({ name: nameOf(unfinished), stage, fraction: unfinished.progress.fraction, record: unfinished });
  });
  if (state.job?.record) showJob({ name: state.job.name, stage: "Fetching the forecast…", fraction: 1, settled: true });
  if (!record.error) return record;
  const title = `The fit of “${nameOf(record)}” failed`;
  throw Object.assign(new Problem({ title, code: record.error.code, detail: record.error.message }), { failed: true });
}

// The rival's attractor takes the same delay, so that both can be drawn together.
async function diagnosticsOf(records, signal) {
  const found = [];
  for (const { id } of records) {
    found.push(await get(modelPath(id, "diagnostics"), { delay: found[0]?.attractor.delay }, signal));
  }
  return found;
}

// A model that was replaced answers with its successor's forecast, which must be drawn after that one's history.
async function withRefits(record, signal) {
  if (!record.replaced_by) return [record];
  return [record, ...(await withRefits(await get(modelPath(record.replaced_by), {}, signal), signal))];
}

async function itemOf(record, wanted) {
  if (state.items.searched === null) await panelItems.load(modelPath(record.id, "items"));
  return wanted ?? (state.items.items.find((item) => !item.error) ?? state.items.items[0]).id;
}

export async function memberOf(record, item, signal) {
  const among = ({ items }) => items.find((member) => member.id === item);
  const listed = among(state.items);
  if (listed && !record.live) return listed; // Otherwise readings may have changed it since the list came.
  return among(await get(modelPath(record.id, "items"), { search: item }, signal)) ?? listed;
}

async function forecastsOf([record, rival], place, history, signal) {
  async function ask(model, ...terms) {
    const answer = await predict(forecastRequest(model, place, ...terms), signal);
    return answer.items ? { ...(answer.items[0] ?? answer.failed[0]), horizon: answer.horizon } : answer;
  }

  let [horizon, plan] = [place.horizon, null];
  if (horizon && !(/^[1-9]\d*$/.test(horizon) && Number(horizon) <= MOST_STEPS)) {
    throw new Problem({ detail: `the steps ahead should be a whole number from 1 to ${MOST_STEPS.toLocaleString()}` });
  }
  if (inputsOf(record).length) {
    horizon = Number(
      horizon ?? record.options.horizon ?? (plannedSteps(record, history) || record.report.backtest.horizon),
    );
    plan = planOf(record, history, horizon, place.edits);
  }
  const first = await ask(record, horizon, plan);
  const [second, unedited] = await Promise.all([
    rival && ask(rival, first.horizon, plan),
    plan?.edited && !rival ? ask(record, horizon) : null,
  ]);
  return { forecasts: second ? [first, second] : [first], plan, unedited };
}

// What the backtest's forecasts are drawn over.
function testedStretch(record, diagnostics, signal) {
  const windows = diagnostics.flatMap((found) => found.windows);
  if (!windows.length) return null;
  const end = Math.max(...windows.map((tested) => tested.start + tested.forecast.length));
  return stretchOf(record, {}, Math.min(...windows.map((tested) => tested.start)), end, signal);
}

// A model keeps the alarms that it raised, and later ones are its refit's.
async function anomaliesOf(lineage, item, signal) {
  async function alarmsOf(record) {
    try {
      return (await get(modelPath(record.id, "anomalies"), { item }, signal)).anomalies;
    } catch (error) {
      if (error.code !== "unknown_series" || record === lineage.at(-1)) throw error;
      return []; // The series came after this model was replaced.
    }
  }

  return joinedAlarms(await Promise.all(lineage.map(alarmsOf)));
}
