// All that the page knows. Its parts are replaced and never altered, so identity tells what has changed.

// What is about to be fitted. It is emptied once a fit is accepted.
export const BLANK_DRAFT = {
  source: null, // {kind, name, data}: a file, an example or pasted text
  pasted: "",
  options: {},
  typed: [], // the options that were set since the source was last sent
  leftOut: [], // pairs of an option and its value, which were set for the source before this one
  preview: null, // the service's look at the source's table
  looked: null, // the options of that look
  oneRow: false, // whether the series is a lone row of numbers
  roles: null, // a map from each column's reference to its role, where there is a choice
  lastPick: null, // {position, before, after}: the column whose role was last picked, and the roles around that
  confirmed: false, // whether the user is done with the columns
  refused: false,
  awaited: null, // the name of a model whose file is to be chosen again
};

// What is typed or picked around a result. None of it changes the result's numbers until it is sent.
export const BLANK_CONTROLS = {
  horizon: null,
  range: null, // of the forecast's chart; null for the opening view
  detail: null, // the history within that range
  rival: null,
  pages: {}, // of each table
  edit: {}, // the next change to the plan
  question: {}, // the next totals, limits and so on
  trial: {}, // the next backtest's options
  readings: "",
  taken: null, // the answer to the last readings
};

// `search` is what is typed, and `searched` what the items answer: null until they have come.
export const BLANK_LIST = { search: "", searched: null, items: [], next: null, total: null };

// The ids of a panel's series that need a look. `corrected` has the numbers of the alarms that no longer stand.
export const BLANK_FLAGGED = { alarmed: [], failed: [], corrected: [], after: 0 };

// Those of all models that were raised in so many hours, or at any time with 0. `items` is null until they have come.
export const BLANK_ALARMS = { hours: 168, items: null, after: 0 };

export const state = {
  screen: "start", // or "running", "result", "alarms", or "unopened" for an address that cannot be shown just now
  problem: null, // {code, title, text, detail, choices, where}
  outage: false,
  outdated: null, // why the page could not follow the service, in the form of a problem
  dark: false,
  dragging: false,
  unfolded: {}, // the sections that the user has opened or closed
  busy: [], // the actions under way
  removals: [], // the paths of what is cancelled, until the service has confirmed it

  draft: BLANK_DRAFT,
  fields: null, // the options that the service describes
  job: null, // {name, stage, fraction, record} of the running screen; `settled` if there is nothing to cancel
  origins: [], // {model, draft} of this tab's last fits
  sequel: null, // {model, step}: what an example does once it is fitted

  result: null, // {place, fits, feed, member, history, tested, plan, unedited, anomalies, answer, failure}
  updating: null, // the place that is being fetched while the result stays on screen
  controls: BLANK_CONTROLS,
  rivals: [],
  backtest: null, // the one that has succeeded
  nextBacktest: null, // the one that is under way
  invariants: null,
  accuracy: null, // on the readings
  flagged: BLANK_FLAGGED,
  items: BLANK_LIST, // a panel's series

  alarms: BLANK_ALARMS,
  sought: null, // the alarm whose model is being opened

  stored: { ...BLANK_LIST, search: sessionStorage.getItem("search") ?? "" },
  visited: null, // the stored model that was opened from the list
};

let draw;
let due = false;
let focused = null;

export function onChange(listener) {
  draw = listener;
}

// `focus` is the id of an element that takes the focus once it is drawn.
export function update(changes, { focus } = {}) {
  Object.assign(state, changes);
  focused = focus ?? focused;
  if (due) return;
  due = true;
  queueMicrotask(() => {
    const wanted = focused;
    [due, focused] = [false, null];
    const active = document.activeElement;
    draw();
    if (wanted) document.getElementById(wanted)?.focus();
    // A row that has moved in its list is another element.
    else if (active?.id && !active.isConnected) document.getElementById(active.id)?.focus({ preventScroll: true });
  });
}

export const focusOn = (id) => update({}, { focus: id });

// On a phone, what an action changes may be out of sight.
export const reveal = (id) => document.getElementById(id)?.scrollIntoView({ block: "nearest" });

export const amend = (part, changes, more) => update({ [part]: { ...state[part], ...changes } }, more);
