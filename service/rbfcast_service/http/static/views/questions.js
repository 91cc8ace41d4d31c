// Asking for totals, groups, a quantile, the chance of passing a limit, and the reasons.

import { vary } from "../actions/address.js";
import { downloadAnswer } from "../actions/downloads.js";
import { tags } from "../dom.js";
import { asPercent, asShare, groupingsOf, hasQuestions, isPeriod, PERIODS, QUESTIONS } from "../facts/questions.js";
import { amend, focusOn } from "../state.js";
import { answerView } from "./answer.js";
import { count, decimal, field, foldingCard, pick, press, row, sending, tick } from "./parts.js";

const { button, div, p } = tags;

const LONGEST_TOTAL = 10_000; // steps
const TOTALS = [["", "a number of steps"], ...PERIODS.map((period) => [period, `each ${period}`])];

export function questions(state) {
  const { fits, answer } = state.result;
  if (fits.length > 1) return null;
  return foldingCard(state, {
    id: "questions",
    title: "Totals, limits and reasons",
    remark: "Sums, the chance of a limit, and what drives it",
    usually: Boolean(answer),
    content: () => [questionForm(state), answer && answerView(state), answer?.found && downloads(state)],
  });
}

function ask({ by, total, quantile, above, below, explain }) {
  amend("unfolded", { questions: true });
  const questions = {
    by,
    total: isPeriod(total) ? total : Number(total) > 1 ? String(Number(total)) : null,
    quantile: quantile && String(asShare(quantile)),
    above,
    below,
    explain: explain && "true",
  };
  // What asks the same in other figures, such as a total of 1, is no longer a change.
  amend("controls", { question: formValues(questions) });
  vary(questions);
}

// The questions of a place, as the form has them.
function formValues(place) {
  const asked = Object.fromEntries(QUESTIONS.map((name) => [name, place[name] ?? ""]));
  return { ...asked, quantile: asked.quantile && String(asPercent(asked.quantile)), explain: Boolean(asked.explain) };
}

function questionForm({ result, controls }) {
  const { place, fits } = result;
  const typed = { ...formValues(place), ...controls.question };
  const change = (name) => (value) => amend("controls", { question: { ...controls.question, [name]: value } });
  const clear = () => {
    focusOn("ask");
    ask({});
  };
  const total = { max: LONGEST_TOTAL, required: false, placeholder: "1" };
  const period = isPeriod(typed.total) ? typed.total : "";
  return sending(
    () => ask(typed),
    { class: "stack" },
    div(
      { class: "questions" },
      place.item && field("Of", pick(typed.by, groupingsOf(fits[0].record), change("by"), { "aria-label": "Of" })),
      fits[0].record.input.frequency && field("Sum", pick(period, TOTALS, change("total"), { "aria-label": "Sum" })),
      !period && field("Steps in a total", count(typed.total, change("total"), total)),
      field("Quantile, in %", decimal(typed.quantile, change("quantile"), { min: 0.001, max: 99.999 })),
      field("Upper limit", decimal(typed.above, change("above"), { min: typed.below || null })),
      field("Lower limit", decimal(typed.below, change("below"))),
    ),
    row(
      tick("Show the reasons", typed.explain, change("explain")),
      button({ id: "ask", class: "primary" }, "Ask"),
      hasQuestions(place) && press("Clear", clear),
    ),
  );
}

// Of a panel, the files have every series or every group.
function downloads({ result: { place }, controls }) {
  const asked = formValues(place);
  if (Object.entries(controls.question).some(([name, value]) => value !== asked[name])) {
    return p(
      { id: "unasked", class: "notice downloads" },
      "This answers the earlier question. Press “Ask” for the new one.",
    );
  }
  const everySeries = Boolean(place.item) && !place.by;
  const groups = place.by && place.by !== "all" ? "Every group" : "Download";
  return div(
    { class: "row downloads", role: "group", "aria-label": "Download the answer" },
    `${everySeries ? "Every series" : groups}:`,
    press("As CSV", () => downloadAnswer("csv", everySeries)),
    press("As a workbook", () => downloadAnswer("xlsx", everySeries)),
  );
}
