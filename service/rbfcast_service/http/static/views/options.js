// The options of the next fit. Those that are set are named even while the section is closed.

import { lookAgain, setOption } from "../actions/drafting.js";
import { describeOptions } from "../actions/options.js";
import { action } from "../actions/running.js";
import { tags } from "../dom.js";
import { givenOptions, offersChoice, ROLE_OPTIONS } from "../facts/drafts.js";
import { shortened } from "../facts/naming.js";
import { wantedInstead } from "../facts/options.js";
import { amend } from "../state.js";
import { entry, folding, hint, pick, press } from "./parts.js";

const { div, fieldset, label, legend, p, small, span } = tags;

const COMMON = ["horizon", "name", "method", "season", "minimum", "maximum", "frequency", "holidays"];

const written = (value) => (Array.isArray(value) ? value.join(", ") || "[]" : String(value ?? ""));

export function options(state) {
  const given = givenOptions(state.draft.options);
  const chips = given.map(([name, value]) => span({ class: "chip" }, `${name} ${shortened(written(value), 24)}`));
  const leftOut = state.draft.leftOut.map(([name, value]) => `${name} ${written(value)}`).join(", ");
  return [
    leftOut && p({ id: "left-out", class: "notice" }, `Left out, as it was set for other data: ${leftOut}.`),
    folding(state, {
      id: "options",
      title: ["Options", chips],
      onopen: action("The options cannot be shown", describeOptions),
      content: () => (state.fields ? groups(state, given.length > 0) : hint("Loading…")),
    }),
  ];
}

function groups({ fields, draft }, anyGiven) {
  // Where the table shows every column, the roles are given there.
  const hasTable = offersChoice(draft.preview) && !draft.preview.more_columns;
  const inTable = ({ name }) => hasTable && ROLE_OPTIONS.includes(name) && !(name in draft.options);
  const others = fields.filter((field) => !COMMON.includes(field.name) && !inTable(field));
  const group = (title, members) =>
    fieldset(
      legend(title),
      div(
        { class: "fields" },
        members.map((field) => control(field, draft)),
      ),
    );
  const reset = () => {
    amend("draft", { options: {} }, { focus: "options-title" });
    lookAgain();
  };
  return [
    group(
      "The forecast",
      COMMON.map((name) => fields.find((field) => field.name === name)),
    ),
    group(
      "Reading the data",
      others.filter((field) => field.reading),
    ),
    group(
      "The networks and the rest",
      others.filter((field) => !field.reading),
    ),
    anyGiven && press("Reset the options", reset),
  ];
}

function control(field, draft) {
  const { name, description, choices, reading } = field;
  const value = written(draft.options[name]);
  const wanted = wantedInstead(field, value);
  const properties = {
    name,
    "aria-label": name,
    "aria-describedby": `about-${name}`,
    "aria-invalid": wanted && "true",
  };
  const choose = (choice) => {
    setOption(name, choice);
    if (reading) lookAgain();
  };
  return label(
    { key: name },
    name,
    choices
      ? pick(value, [["", "default"], ...choices.map((choice) => [choice, choice])], choose, properties)
      : entry(value, (text) => setOption(name, text), { ...properties, onchange: reading ? () => lookAgain() : null }),
    small({ id: `about-${name}` }, wanted ? `It should be ${wanted}.` : description),
  );
}
