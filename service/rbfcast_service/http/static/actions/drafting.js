// From a source to an accepted fit, by way of its table where there is something to choose.
// Every button that fits goes through `send`, which takes the draft as it is on show at that moment.

import {
  givenOptions,
  inherited,
  isInBox,
  offersChoice,
  optionsOf,
  previewOptionsOf,
  withAnswer,
  withOption,
  withPreview,
} from "../facts/drafts.js";
import { asName } from "../facts/naming.js";
import { wantedInstead } from "../facts/options.js";
import { isAboutOptions } from "../facts/wording.js";
import { post, Problem } from "../service/api.js";
import { submit } from "../service/jobs.js";
import { amend, BLANK_DRAFT, state, update } from "../state.js";
import { DRAFT_PLACE, go, mark } from "./address.js";
import { storedModels } from "./listing.js";
import { leaveResult } from "./opening.js";
import { describeOptions } from "./options.js";
import { action, placeScope, showJob, tell } from "./running.js";
import { fileSource, pastedSource, reread } from "./sources.js";

const LARGEST_PREVIEWED = 8 * 2 ** 20; // A larger file is uploaded twice only if its fit is refused.
const KEPT_ORIGINS = 5;

export const openChooser = () => document.getElementById("file").click();

// `fetchSource` is given a signal. If an option on show cannot go with the source, the user sees that before any fit.
export function choose(fetchSource, { name = "Your file", options = {}, confirmed = false } = {}) {
  return reading(name, async (signal) => {
    const source = await fetchSource(signal);
    signal.throwIfAborted();
    const { awaited } = state.draft;
    const draft = { ...BLANK_DRAFT, ...inherited(state.draft, source), source };
    draft.options = { ...draft.options, ...options };
    draft.confirmed ||= confirmed || Boolean(draft.options.column);
    if (source.kind === "paste") draft.pasted = state.draft.pasted;
    update({ draft });
    showJob({ name: source.name, stage: "Reading…" });
    await examine(signal, Boolean(awaited) || draft.leftOut.length > 0);
  });
}

export function chooseDropped({ files: [file], items }) {
  const entry = [...items].find((item) => item.kind === "file").webkitGetAsEntry();
  choose(() => fileSource(file, entry));
}

export function choosePasted() {
  const { pasted } = state.draft;
  if (pasted.trim()) choose(() => pastedSource(pasted));
  else openChooser();
}

export const answer = (choice) => send(withAnswer(state.draft, choice));

export const proceed = () =>
  send({ ...state.draft, confirmed: state.draft.confirmed || offersChoice(state.draft.preview) });

// After a refusal, the user may have mended the box or the file too.
async function send(draft) {
  const { source, refused } = draft;
  update({ draft: { ...draft, leftOut: [] } });
  if (isInBox(draft)) return choosePasted();
  const now = refused && source.kind === "file" ? await reread(source) : source;
  if (state.draft.source !== source || state.screen !== "start") return;
  if (!now) {
    const detail = "a browser reads a changed file only when it is chosen again; your options stay as they are";
    tell(new Problem({ detail }), `Choose “${source.name}” once more`);
    return openChooser();
  }
  if (now !== source) return choose(() => now);
  amend("draft", { typed: [] });
  reading(source.name, examine);
}

export async function reading(name, work) {
  const signal = placeScope.renew();
  mark(DRAFT_PLACE);
  leaveResult();
  showJob({ name, stage: "Reading…" });
  try {
    await work(signal);
  } catch (error) {
    if (signal.aborted) return;
    const { source } = state.draft;
    showDraft({ refused: Boolean(source) });
    if (isAboutOptions(error)) tell(error, "An option cannot be used");
    else if (source?.kind === "paste") tell(error, "These numbers were not accepted");
    else tell(error, `“${source?.name ?? name}” was not accepted`);
  }
}

function showDraft(changes) {
  update({ screen: "start", job: null, draft: { ...state.draft, ...changes } }, { focus: "start-title" });
  storedModels.refresh();
}

async function checkOptions(signal) {
  const given = givenOptions(state.draft.options);
  const fields = given.length ? await describeOptions() : [];
  signal.throwIfAborted();
  for (const field of fields) {
    const value = state.draft.options[field.name];
    const wanted = wantedInstead(field, value);
    if (!wanted) continue;
    amend("unfolded", { options: true });
    throw new Problem({ code: "invalid_option", detail: `“${field.name}” should be ${wanted}, and is “${value}”` });
  }
}

// Bring the draft's table in line with its options, unless it is so already.
async function look(signal) {
  const { source, looked, options, roles } = state.draft;
  const query = previewOptionsOf(state.draft);
  if (roles && looked === JSON.stringify(query)) return;
  const preview = await post("preview", { query, body: source.data, signal });
  // Nobody forecasts a column of one value, so a lone row is the series.
  if (preview.rows === 1 && preview.question?.code === "ambiguous_column" && !query.layout && !options.column) {
    amend("draft", { oneRow: true });
    return look(signal);
  }
  update({ draft: { ...withPreview(state.draft, preview), looked: JSON.stringify(query) } });
}

export async function examine(signal, linger = false) {
  const { source, preview: seen, roles: given } = state.draft;
  if (!source.data.size) throw new Problem({ detail: "it is empty" });
  await checkOptions(signal);
  if (source.data.size > LARGEST_PREVIEWED && !linger && !seen && !given) return fit(signal);
  await look(signal);
  const { preview, roles, confirmed } = state.draft;
  if (preview.question && !roles) throw new Problem(preview.question);
  if (linger || (offersChoice(preview) && !confirmed)) return showDraft({ refused: false });
  return fit(signal);
}

export async function fit(signal) {
  const { draft } = state;
  const query = { name: asName(draft.source.name), ...optionsOf(draft) };
  if (draft.roles && !query.column.length) {
    throw new Problem({
      title: "Which column holds the values?",
      detail: "give at least one column the role “Forecast”",
    });
  }
  const record = await submit("fit", { query, body: draft.source.data, signal }).catch(async (error) => {
    if (error.status === 422 && !draft.preview) await look(signal).catch(() => {}); // The refusal says it better.
    throw error;
  });
  const { example } = draft.source;
  update({
    draft: BLANK_DRAFT,
    unfolded: {},
    origins: [{ model: record.id, draft }, ...state.origins].slice(0, KEPT_ORIGINS),
    sequel: example?.sequel ? { model: record.id, step: example.sequel } : null,
  });
  go({ model: record.id, ...example?.place }, { replace: true });
}

export const setOption = (name, value) => update({ draft: withOption(state.draft, name, value) });

// The table is shown as the options now have it read.
export const lookAgain = action("The table cannot be read so", async () => {
  if (!state.draft.preview || state.screen !== "start") return;
  const signal = placeScope.renew();
  await checkOptions(signal);
  await look(signal);
});

// Back to the first screen. What was pasted returns to its box.
export function putAside() {
  const { source, pasted, options, typed } = state.draft;
  const draft = source.kind === "paste" ? { ...BLANK_DRAFT, source, pasted, options, typed } : BLANK_DRAFT;
  update({ draft, problem: null }, { focus: "start-title" });
}
