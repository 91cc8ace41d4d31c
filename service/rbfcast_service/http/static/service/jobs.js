// Starting and stopping fits and backtests, so that none runs on that the user has given up or never heard of.

import { state, update } from "../state.js";
import { call, get, post } from "./api.js";

const POLL_SECONDS = 0.5;
export const POLL_MILLISECONDS = 10_000; // An answer that takes longer means an outage.

const unanswered = new Set();

// Not `randomUUID`, which a page that is served over plain HTTP lacks.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export async function submit(path, request) {
  const key = newKey();
  unanswered.add(key);
  try {
    return await post(path, { ...request, headers: { "Idempotency-Key": key } });
  } catch (error) {
    const refused = error.status >= 400 && error.status < 500;
    if (!refused) remove(`requests/${key}`); // It may have been accepted, with the answer still on its way.
    throw error;
  } finally {
    unanswered.delete(key);
  }
}

// The job's record once it has ended. Until then `report` is given each one.
export async function ended(path, signal, report) {
  let record = await get(path, {}, signal);
  while (!record.finished_at) {
    report(record);
    record = await get(path.replace(/[^/]+$/, record.id), { wait: POLL_SECONDS }, signal, {
      patience: POLL_MILLISECONDS,
    });
  }
  return record;
}

function note(removals) {
  sessionStorage.setItem("removals", JSON.stringify(removals));
  update({ removals });
}

// It outlasts an outage and a reload, so nobody has to wait for it.
export async function remove(path) {
  note([...new Set([...state.removals, path])]);
  try {
    await call(path, { method: "DELETE", keepalive: true });
  } catch (error) {
    if (error.status !== 404) return; // The next load of the page tries again.
  }
  note(state.removals.filter((pending) => pending !== path));
  dispatchEvent(new Event("removed"));
}

export const resumeRemovals = () => JSON.parse(sessionStorage.getItem("removals") ?? "[]").forEach(remove);

export const withdrawUnanswered = () => unanswered.forEach((key) => remove(`requests/${key}`));
