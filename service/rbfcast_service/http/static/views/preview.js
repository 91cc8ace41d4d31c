// The chosen source: its table, with a role for each column.

import { go } from "../actions/address.js";
import { openChooser, proceed } from "../actions/drafting.js";
import { setRole } from "../actions/roles.js";
import { tags } from "../dom.js";
import { rolesOf } from "../facts/drafts.js";
import { counted } from "../facts/naming.js";
import { options } from "./options.js";
import { hint, pick, press, row, sending } from "./parts.js";

const { button, dd, div, dl, dt, h1, li, span, strong, ul } = tags;

const ROLES = {
  target: { words: "Forecast", kinds: ["number", "text"], meaning: "What you want to know. There may be several." },
  input: {
    words: "Planned input",
    kinds: ["number", "text"],
    meaning: "Known ahead or up to you, such as a price. You can try other plans afterwards.",
  },
  covariate: { words: "Helper", kinds: ["number"], meaning: "Measured alongside, and known only up to now." },
  time: { words: "Time", kinds: ["number", "date", "clock"] },
  id: {
    words: "Series id",
    kinds: ["number", "text"],
    meaning: "Tells many series apart, to fit them all at once. There may be several, such as store and item.",
  },
  run: {
    words: "Run",
    kinds: ["number", "text"],
    meaning: "Tells experiments on one system apart, to learn from all.",
  },
};

export function preview(state) {
  const { source, preview: table } = state.draft;
  return sending(
    proceed,
    { id: "preview", class: "card" },
    h1({ id: "start-title", tabindex: -1 }, source.name),
    table && columns(state.draft),
    row(
      button({ class: "primary" }, "Forecast"),
      source.kind !== "paste" && press("Choose another file", openChooser),
      press(source.kind === "paste" ? "Edit the numbers" : "Start over", () => go({})),
    ),
    options(state),
  );
}

function columns(draft) {
  const { rows, columns: all, more_columns: more, unfolded } = draft.preview;
  const roles = rolesOf(draft);
  const remarks = [
    `${counted(rows, "row")}.`,
    unfolded ? "Its columns are parts of the time, so it is read as this one series." : "Give each column its role.",
    more > 0 && `Another ${counted(more, "column")} can be named under Options.`,
  ];
  const explained = Object.values(ROLES).filter((role) => role.meaning);
  return div(
    hint(remarks.filter(Boolean).join(" ")),
    ul(
      { class: "table-columns" },
      all.map((described, position) => column(draft.preview, described, position, roles[position])),
    ),
    all.length > 2 &&
      dl(
        { class: "meanings hint" },
        explained.map(({ words, meaning }) => [dt(words), dd(meaning)]),
      ),
  );
}

function column({ shown, unfolded }, { name, kind, cells }, position, role) {
  const title = name ?? `Column ${position + 1}`;
  const fitting = Object.entries(ROLES).filter(([choice, { kinds }]) => choice === role || kinds.includes(kind));
  const choices = [["", "Not used"], ...fitting.map(([choice, { words }]) => [choice, words])];
  const skips = (index) => index > 0 && shown[index] > shown[index - 1] + 1;
  return li(
    { "data-role": role },
    strong(title),
    pick(role ?? "", choices, (choice) => setRole(position, choice || null), {
      "aria-label": `Role of ${title}`,
      disabled: unfolded,
    }),
    div(
      { class: "cells" },
      cells.map((cell, index) => span({ class: skips(index) && "after-skip" }, cell || "\u00a0")),
    ),
  );
}
