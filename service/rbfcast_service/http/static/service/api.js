// Calls to the public API. They wait out an outage, so whatever is not safe to repeat needs an idempotency key.

import { withQuery } from "../facts/queries.js";
import { state, update } from "../state.js";
import { askForKey, authorization, key } from "./key.js";

export const LARGEST_PAGE = 1000; // of any list

const RETRY_MILLISECONDS = 1000;
const HEALTH_MILLISECONDS = 5000;

export class Problem extends Error {
  constructor({ detail, status, code, choices, title }) {
    super(detail);
    // The service's own titles only name the HTTP status.
    Object.assign(this, { status, code, choices, title: status ? undefined : title });
  }
}

export function pause(milliseconds, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stop = () => reject(signal.reason);
    signal?.addEventListener("abort", stop, { once: true });
    setTimeout(() => resolve(signal?.removeEventListener("abort", stop)), milliseconds);
  });
}

const noteOutage = (outage) => outage === state.outage || update({ outage });

// The status and the whole body, or null where nothing came. After `patience` milliseconds, silence counts as that.
async function attempt(path, { query, json, headers, signal, patience, binary, ...request }) {
  const signals = [signal, patience && AbortSignal.timeout(patience)].filter(Boolean);
  const type = json ? "application/json" : request.body && "application/octet-stream";
  try {
    const response = await fetch(withQuery(path, query), {
      ...request,
      ...(json && { body: JSON.stringify(json) }),
      headers: { ...(type && { "Content-Type": type }), ...headers, ...authorization() },
      signal: AbortSignal.any(signals),
    });
    const body = await (binary && response.ok ? response.blob() : response.text());
    return { ok: response.ok, status: response.status, body };
  } catch {
    return null;
  }
}

function problemOf({ status, body }) {
  try {
    const document = JSON.parse(body);
    if (document.code) return new Problem(document);
  } catch {
    // A proxy's page, which says no more than its status.
  }
  const code = status === 413 ? "body_too_large" : [502, 503, 504].includes(status) ? "unreachable" : "unexpected";
  return new Problem({ status, code, detail: `the service gave an unexpected answer (${status})` });
}

// The text of the answer or, with `binary`, its blob.
export async function call(path, request = {}) {
  let cutOff = 0;
  for (;;) {
    const sentKey = key();
    const answer = await attempt(path, request);
    request.signal?.throwIfAborted();
    const problem = answer && !answer.ok ? problemOf(answer) : null;
    if (answer && !["unreachable", "database_unavailable"].includes(problem?.code)) {
      noteOutage(false);
      if (!problem) return answer.body;
      if (problem.status !== 401 || !(await askForKey(sentKey))) throw problem;
      continue;
    }
    // A server that refuses an upload for its size may hang up before the browser reads why.
    const upload = request.body || request.json;
    const running = upload && (await attempt("health", { signal: request.signal, patience: HEALTH_MILLISECONDS }))?.ok;
    if (running && ++cutOff > 1) throw new Problem({ detail: "the upload was cut off; it may be too large" });
    if (!running) noteOutage(true);
    await pause(RETRY_MILLISECONDS, request.signal);
  }
}

export const get = async (path, query, signal, more) => JSON.parse(await call(path, { query, signal, ...more }));

export const post = async (path, request) => JSON.parse(await call(path, { method: "POST", ...request }));

export const modelPath = (id, part) => `models/${encodeURIComponent(id)}${part ? `/${part}` : ""}`;
