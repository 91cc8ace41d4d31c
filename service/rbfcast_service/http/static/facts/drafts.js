// From a draft to the options of its fit. The table of roles and the options on show are all that a fit is sent.

export const ROLE_OPTIONS = ["column", "inputs", "covariates", "time_column", "id_column", "run_column"];

// Those that were meant for one series, and would be wrong for another.
export const DATA_OPTIONS = ["minimum", "maximum", "name", "keep"];

// Those that say how one file is written.
const FILE_OPTIONS = ["sheet", "decimal", "date_order", "layout", "encoding"];

const SINGLE_ROLES = ["time", "run"];

export const without = (options, names) =>
  Object.fromEntries(Object.entries(options).filter(([name]) => !names.includes(name)));

export const givenOptions = (options) =>
  Object.entries(options).filter(([, value]) => Array.isArray(value) || String(value ?? "").trim());

// Whether a source is the draft's own again, perhaps mended.
function isSameSource({ source: last, awaited }, source) {
  if (!last) return !awaited || awaited === source.name;
  return last.kind === source.kind && (last.kind === "paste" || last.name === source.name);
}

// What a draft hands on to a source: all that is on show, except what was set for other data, which is `leftOut`.
export function inherited(draft, source) {
  const { options, preview, confirmed, typed } = draft;
  if (isSameSource(draft, source)) return { options, roles: draft.roles, confirmed };
  const hasTarget = offersChoice(preview) && rolesOf(draft).includes("target");
  const roles = hasTarget ? byReference(preview, rolesOf(draft)) : null;
  const outdated = [...DATA_OPTIONS, ...FILE_OPTIONS, ...ROLE_OPTIONS].filter((name) => !typed.includes(name));
  const isInTable = (name) => roles && ROLE_OPTIONS.includes(name);
  const leftOut = givenOptions(options).filter(([name]) => outdated.includes(name) && !isInTable(name));
  return { options: without(options, outdated), roles, leftOut };
}

// Whether more than one column could be a variable.
export const offersChoice = (preview) =>
  Boolean(preview) && preview.columns.filter(({ kind, role }) => kind !== "empty" && role !== "time").length > 1;

// Pasted text with nothing to choose stays in its box, where it can be edited.
export const isInBox = ({ source, preview }) => source?.kind === "paste" && !offersChoice(preview);

// The role of each of the table's columns, as it is shown.
export const rolesOf = ({ preview, roles }) =>
  preview.columns.map(({ reference, role }) => (roles?.has(reference) ? roles.get(reference) : role));

const byReference = (preview, roles) =>
  new Map(preview.columns.map((column, position) => [column.reference, roles[position]]));

// The draft with a new look at its table. Roles go by the columns' names, and other columns have to be confirmed anew.
export function withPreview(draft, preview) {
  const references = preview.columns.map((column) => column.reference);
  const earlier = [...(draft.roles ?? [])];
  const fits = earlier.length > 0 && earlier.every(([reference, role]) => !role || references.includes(reference));
  const hasOtherColumns = earlier.length > 0 && !(fits && references.every((name) => draft.roles.has(name)));
  const hasRoles = offersChoice(preview) && !preview.unfolded && (fits || !preview.question);
  const roles = hasRoles ? byReference(preview, rolesOf({ preview, roles: fits ? draft.roles : null })) : null;
  return { ...draft, preview, roles, confirmed: draft.confirmed && !hasOtherColumns };
}

// The draft with one column in a new role. The table then has the last word, so the options that it overrules go.
export function withRole(draft, position, role, alone = SINGLE_ROLES.includes(role)) {
  // The arrow keys pass through other roles on the way, and what those took from other columns is given back.
  const { lastPick } = draft;
  const isSameColumn = lastPick?.position === position && lastPick.after === draft.roles;
  const before = isSameColumn ? lastPick.before : rolesOf(draft);
  const others = before.map((present) => (alone && present === role ? null : present));
  const roles = byReference(draft.preview, others.with(position, role));
  const overruled = ROLE_OPTIONS.filter((name) => name !== "time_column" || [role, before[position]].includes("time"));
  const options = without(draft.options, overruled);
  return { ...draft, roles, lastPick: { position, before, after: roles }, options, refused: false };
}

// The draft with the roles that a look at one of its series has `found`, where the table has none of their kind.
export function withFoundRoles(draft, found) {
  const shown = rolesOf(draft);
  const lacksTime = !shown.includes("time") && !draft.preview.columns.some((column) => column.role === "time");
  const wanted = [...(lacksTime ? ["time"] : []), ...(shown.includes("target") ? [] : ["target", "input"])];
  const roles = found.columns.map(({ role }, position) => shown[position] ?? (wanted.includes(role) ? role : null));
  if (roles.every((role, position) => role === shown[position])) return draft;
  const withTime = (column, position) =>
    roles[position] === "time" && lacksTime ? { ...column, role: "time" } : column;
  const preview = { ...draft.preview, columns: draft.preview.columns.map(withTime) };
  return { ...draft, preview, roles: byReference(preview, roles) };
}

// The draft with an option as the user has typed it. The table's roles then follow from any option that gives some.
export function withOption(draft, name, value) {
  const roles = ROLE_OPTIONS.includes(name) ? null : draft.roles;
  return { ...draft, roles, options: { ...draft.options, [name]: value }, typed: [...draft.typed, name] };
}

// The draft with the answer to a question. A choice counts columns, and the draft keeps their names.
export function withAnswer(draft, { name: label, ...choice }) {
  const [[name, value]] = Object.entries(choice);
  if (!ROLE_OPTIONS.includes(name)) return { ...draft, options: { ...draft.options, ...choice } };
  const referenceOf = (number) => draft.preview?.columns[number - 1]?.reference ?? number;
  const options = { ...optionsOf(draft), [name]: Array.isArray(value) ? value.map(referenceOf) : referenceOf(value) };
  return { ...draft, options, roles: null, confirmed: draft.confirmed || name === "column" };
}

function roleOptions(draft) {
  const { columns } = draft.preview;
  const roles = rolesOf(draft);
  const named = (role) => columns.filter((_, position) => roles[position] === role).map((column) => column.reference);
  const unlessEmpty = (names) => (names.length ? names : undefined);
  const sameTime = columns.every((column, position) => (column.role === "time") === (roles[position] === "time"));
  return {
    column: named("target"),
    inputs: named("input"),
    covariates: unlessEmpty(named("covariate")),
    id_column: unlessEmpty(named("id")) ?? (columns.some((column) => column.role === "id") ? "none" : undefined),
    run_column: named("run")[0],
    // A time in several columns has no one name, and is found again as it was.
    ...(!sameTime && { time_column: named("time")[0] ?? "none" }),
  };
}

function typedOptions({ options, oneRow }) {
  const given = { ...(oneRow && { layout: "rows" }), ...Object.fromEntries(givenOptions(options)) };
  if (typeof given.missing === "string") given.missing = given.missing.split(/,\s*/);
  return given;
}

// The roles are always spelt out, since the service's own guess may turn on other options.
export const optionsOf = (draft) => ({ ...(draft.roles && roleOptions(draft)), ...typedOptions(draft) });

// Given a horizon, the service would take planned rows for a plan only if there were exactly that many.
export const previewOptionsOf = (draft) => without(typedOptions(draft), ["name", "keep", "horizon"]);
