// The inputs' future, to be changed by stretch or by step.

import { vary } from "../actions/address.js";
import { tags } from "../dom.js";
import { figure, readableTime } from "../facts/figures.js";
import { counted } from "../facts/naming.js";
import { withEdit } from "../facts/plans.js";
import { amend, focusOn, reveal } from "../state.js";
import { card, count, decimal, field, folding, hint, pagedGrid, pick, press, row, sending } from "./parts.js";

const { button, input: numberInput } = tags;

const categoryChoices = (input) => input.categories.map((category) => [category, category || "(none)"]);
const valueOf = (input, text) => (input.categories ? text : Number(text));

export function whatIf(state) {
  const { plan, place, fits } = state.result;
  if (!plan) return null;
  const { horizon } = fits[0].forecast;
  const { edits } = state.updating ?? place;
  const apply = (edit) => vary({ edits: withEdit(edits, edit) });
  return card(
    "what-if",
    "What if",
    hint(basis(plan.stored, horizon), " Change it, and the forecast follows with no new fit."),
    editForm(state, horizon, apply),
    place.edits.length > 0 && row(place.edits.map((edit) => undoButton(edit, place.edits))),
    folding(state, { id: "plan", title: "The plan, step by step", content: () => steps(state, apply) }),
  );
}

function basis(stored, horizon) {
  if (stored === horizon) return "The plan is the one that ends your table.";
  if (stored) return `Your table plans ${counted(stored, "step")}. After those, each input stays at its last value.`;
  return "The data has no plan for the inputs, so each stays at its last value.";
}

function editForm({ result: { plan }, controls: { edit } }, horizon, apply) {
  const input = plan.inputs.find((planned) => planned.name === edit.input) ?? plan.inputs[0];
  const { value = input.values[0] ?? "", from = 1, to = horizon } = edit;
  const change = (name) => (text) => amend("controls", { edit: { ...edit, [name]: text } });
  const names = plan.inputs.map(({ name }) => [name, name]);
  const send = () => {
    apply({ input: input.name, from: Number(from), to: Number(to), value: valueOf(input, value) });
    reveal("forecast-chart");
  };
  return sending(
    send,
    { class: "row" },
    field(
      "Set",
      pick(input.name, names, (name) => amend("controls", { edit: { ...edit, input: name, value: undefined } }), {
        "aria-label": "Input",
      }),
    ),
    field(
      "to",
      input.categories
        ? pick(value, categoryChoices(input), change("value"), { "aria-label": "New value" })
        : decimal(value, change("value"), { required: true, "aria-label": "New value" }),
    ),
    field("from step", count(from, change("from"), { max: horizon })),
    field("to step", count(to, change("to"), { min: from, max: horizon })),
    button({ class: "primary" }, "Apply"),
  );
}

function undoButton(edit, edits) {
  const { input, from, to, value } = edit;
  const words = `${input} ${typeof value === "number" ? figure(value) : value}, ${from === to ? `step ${from}` : `steps ${from} to ${to}`}`;
  const undo = () => {
    focusOn("plan-title");
    vary({ edits: edits.filter((kept) => kept !== edit) });
  };
  return press(`${words} ✕`, undo, { class: "chip", "aria-label": `Undo ${words}` });
}

function steps(state, apply) {
  const { plan, fits } = state.result;
  const { horizon, timestamps } = fits[0].forecast;

  function cell(input, step) {
    const change = (text) => apply({ input: input.name, from: step + 1, to: step + 1, value: valueOf(input, text) });
    const [value, changed] = [input.values[step] ?? "", input.values[step] !== input.unedited[step]];
    const common = { key: step, "aria-label": `${input.name} at step ${step + 1}`, class: changed && "changed" };
    if (input.categories) return pick(value, categoryChoices(input), change, common);
    return numberInput({
      ...common,
      type: "number",
      step: "any",
      value,
      onchange: ({ target }) => (target.value ? change(target.value) : (target.value = value)),
    });
  }

  const headers = [timestamps ? "Time" : "Step", ...plan.inputs.map((input) => input.name)];
  return pagedGrid(state, "plan-table", "The plan", headers, horizon, (step) => [
    timestamps ? readableTime(timestamps[step]) : step + 1,
    ...plan.inputs.map((input) => cell(input, step)),
  ]);
}
