// Pieces that several views use.

import { tags } from "../dom.js";
import { counted } from "../facts/naming.js";
import { amend } from "../state.js";

const { button, details, div, form, h2, input, label, option, p, progress, section, select, span, summary } = tags;
const { li, small, table, tbody, td, th, thead, tr, ul } = tags;

const TABLE_ROWS = 25;
const PHONE_COLUMNS = 3; // On a phone, a wider table has each row's cells side by side under their own labels.

export const hint = (...words) => p({ class: "hint" }, words);

export const notices = (texts, more) =>
  texts.length > 0 &&
  ul(
    { class: "notice", ...more },
    texts.map((text) => li(text)),
  );

export const row = (...children) => div({ class: "row" }, children);

export const card = (id, title, ...children) => section({ id, class: "card" }, h2(title), children);

export const press = (words, work, more) => button({ type: "button", onclick: () => work(), ...more }, words);

export function sending(work, properties, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    work();
  };
  return form({ onsubmit, ...properties }, children);
}

export const field = (words, control) => label({ class: "field" }, span(words), control);

export const entry = (value, change, more) => input({ value, oninput: ({ target }) => change(target.value), ...more });

export const count = (value, change, more) => entry(value, change, { type: "number", min: 1, required: true, ...more });

export const decimal = (value, change, more) => entry(value, change, { type: "number", step: "any", ...more });

export const tick = (words, checked, change) =>
  label(
    { class: "tick" },
    input({ type: "checkbox", checked, onchange: ({ target }) => change(target.checked) }),
    words,
  );

// `choices` are pairs of a value and its words.
export const pick = (value, choices, change, more) =>
  select(
    { value, onchange: ({ target }) => change(target.value), ...more },
    choices.map(([choice, words]) => option({ value: choice }, words)),
  );

// Its content is built only while it is open.
export function folding(state, { id, title, content, usually = false, onopen, ...more }) {
  const open = state.unfolded[id] ?? usually;
  const onclick = (event) => {
    event.preventDefault();
    amend("unfolded", { [id]: !open });
    if (!open) onopen?.();
  };
  return details({ id, open, ...more }, summary({ id: `${id}-title`, onclick }, title), open && div(content()));
}

export const foldingCard = (state, { title, remark, ...more }) =>
  folding(state, { class: "card", title: [h2(title), span({ class: "hint" }, remark)], ...more });

export const bar = (fraction, more) =>
  progress({ key: Boolean(fraction), ...(fraction && { value: fraction }), ...more });

export function grid(name, headers, rows, more) {
  return div(
    { class: "scroller", role: "region", "aria-label": name, tabindex: 0, ...more },
    table(
      { class: headers.length > PHONE_COLUMNS && "wide" },
      thead(tr(headers.map((header) => th({ scope: "col" }, header)))),
      tbody(
        rows.map(([first, ...cells]) =>
          tr(
            th({ scope: "row", "data-label": headers[0] }, first),
            cells.map((cell, index) => td({ "data-label": headers[index + 1] }, cell)),
          ),
        ),
      ),
    ),
  );
}

// `cellsAt` gives a row's cells, and is asked only for the page that is shown.
export function pagedGrid(state, id, name, headers, length, cellsAt) {
  const last = Math.ceil(length / TABLE_ROWS) - 1;
  const page = Math.min(state.controls.pages[id] ?? 0, last);
  const [start, end] = [page * TABLE_ROWS, Math.min((page + 1) * TABLE_ROWS, length)];
  const turn = (words, to) =>
    press(
      words,
      () => amend("controls", { pages: { ...state.controls.pages, [id]: Math.min(Math.max(to, 0), last) } }),
      {
        class: "small",
        "aria-disabled": String(to < 0 || to > last || to === page),
        "data-repeats": true,
      },
    );
  return div(
    grid(
      name,
      headers,
      Array.from({ length: end - start }, (_, index) => cellsAt(start + index)),
      { id },
    ),
    last > 0 &&
      row(
        turn("First", 0),
        turn("Previous", page - 1),
        turn("Next", page + 1),
        turn("Last", last),
        span(
          { class: "hint" },
          `${(start + 1).toLocaleString()} to ${end.toLocaleString()} of ${counted(length, "row")}`,
        ),
      ),
  );
}

export function problemAt({ problem }, where, ...remedies) {
  return (
    problem?.where === where &&
    div(
      { id: "problem", class: `card problem ${problem.choices.length ? "question" : ""}`, role: "alert", tabindex: -1 },
      h2(problem.title),
      p(problem.text),
      problem.detail && small(problem.detail),
      remedies.flat().some(Boolean) && row(remedies),
    )
  );
}
