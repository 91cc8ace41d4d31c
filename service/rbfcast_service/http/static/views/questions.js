// Totals, groups, a quantile, the chance of passing a limit, and the reasons.

import { vary } from "../actions/address.js";
import { downloadAnswer } from "../actions/downloads.js";
import { answerFigure, chanceFigure, reasonsFigure } from "../charts/answers.js";
import { chart } from "../charts/plot.js";
import { tags } from "../dom.js";
import { figure, percent, readableTime } from "../facts/figures.js";
import { counted, fileStem } from "../facts/naming.js";
import {
  asPercent,
  asShare,
  groupingsOf,
  hasQuestions,
  QUESTIONS,
  questionsOf,
  shownPart,
} from "../facts/questions.js";
import { chosenTarget, ofTarget } from "../facts/records.js";
import { horizonOf } from "../facts/requests.js";
import { explained } from "../facts/wording.js";
import { amend } from "../state.js";
import { numbers } from "./numbers.js";
import {
  count,
  decimal,
  field,
  folding,
  foldingCard,
  hint,
  notices,
  pick,
  press,
  row,
  sending,
  tick,
} from "./parts.js";

const { button, div, h3, p } = tags;

const MOST_STEPS = 10_000; // in a total

export function questions(state) {
  const { fits, answer } = state.result;
  if (fits.length > 1) return null;
  return foldingCard(state, {
    id: "questions",
    title: "Totals, limits and reasons",
    remark: "Sums, the chance of a limit, and what drives it",
    usually: Boolean(answer),
    content: () => [questionForm(state), answer && answerView(state), !answer?.error && downloads(state.result)],
  });
}

function ask(result, { by, total, quantile, above, below, explain }) {
  const steps = Number(total) > 1 ? Number(total) : null;
  amend("unfolded", { questions: true });
  vary({
    by,
    total: steps && String(steps),
    quantile: quantile && String(asShare(quantile)),
    above,
    below,
    explain: explain && "true",
    ...(steps > horizonOf(result) && { horizon: String(steps) }),
  });
}

function questionForm({ result, controls }) {
  const { place, fits } = result;
  const asked = Object.fromEntries(QUESTIONS.map((name) => [name, place[name] ?? ""]));
  const typed = { ...asked, quantile: asked.quantile && asPercent(asked.quantile), ...controls.question };
  const change = (name) => (value) => amend("controls", { question: { ...controls.question, [name]: value } });
  const clear = () => {
    amend("controls", { question: {} }, { focus: "ask" });
    ask(result, {});
  };
  const total = { max: MOST_STEPS, required: false, placeholder: "1" };
  return sending(
    () => ask(result, typed),
    { class: "stack" },
    div(
      { class: "questions" },
      place.item && field("Of", pick(typed.by, groupingsOf(fits[0].record), change("by"), { "aria-label": "Of" })),
      field("Steps in a total", count(typed.total, change("total"), total)),
      field("Quantile, in %", decimal(typed.quantile, change("quantile"), { min: 0.001, max: 99.999 })),
      field("Upper limit", decimal(typed.above, change("above"), { min: typed.below || null })),
      field("Lower limit", decimal(typed.below, change("below"))),
    ),
    row(
      tick("Show the reasons", Boolean(typed.explain), change("explain")),
      button({ id: "ask", class: "primary" }, "Ask"),
      hasQuestions(place) && press("Clear", clear),
    ),
  );
}

function answerView(state) {
  const { result, dark } = state;
  const { place, answer } = result;
  const part = !answer.error && shownPart(answer.found, place);
  if (!part) {
    const error = answer.error ?? answer.found.failed[0].error;
    return p({ id: "no-answer", class: "notice", role: "alert" }, explained(error).text);
  }
  const target = ofTarget(part, chosenTarget(result));

  function pictured(id, label, height, figureOf) {
    const file = fileStem([result.fits[0].record], part.id, id);
    const draw = (palette) => figureOf(target, part.timestamps, palette);
    return chart({ id: `${id}-chart`, label, height, dark, inputs: [target], figure: draw, file });
  }

  const title = titleOf(place, part);
  const isDrawnAbove = result.history && Object.keys(questionsOf(place)).every((name) => name === "explain");
  const table = () => numbers(state, "answer-table", title, part.timestamps, [["Forecast", target]]);
  return div(
    { id: "answer" },
    !isDrawnAbove && div({ class: "row spread" }, h3(title), groupPicker(answer.found, part)),
    notices(unsaidWarnings(result, part)),
    target.quantiles && hint(quantileWords(target.quantiles[0], place)),
    !isDrawnAbove && pictured("answer", title, 280, answerFigure),
    target.crossing && [
      h3("The limit"),
      p({ id: "crossing", role: "status" }, crossingWords(target.crossing, place)),
      pictured("chance", "The chance of having passed the limit", 200, chanceFigure),
    ],
    target.components && [
      h3("The reasons"),
      hint("The base is the level and the trend. What the bars add to it or take from it gives the forecast."),
      pictured("reasons", "The forecast's components", 380, reasonsFigure),
    ],
    folding(state, { id: "answer-numbers", title: "The answer's numbers", content: table }),
  );
}

function titleOf({ by, total }, part) {
  const steps = total ? `Totals of ${counted(Number(total), "step")}` : "Each step";
  if (by === "all") return `${steps}, summed over all series`;
  return by ? `${steps}, summed over ${by} ${part.id}` : steps;
}

// Those of the series itself stand above its chart.
function unsaidWarnings({ fits: [{ forecast }] }, part) {
  const said = (forecast?.warnings ?? []).map((warning) => warning.message);
  return part.warnings.map((warning) => warning.message).filter((message) => !said.includes(message));
}

function groupPicker({ items = [] }, part) {
  const choices = items.map(({ id }) => [id, id]);
  const choose = (group) => vary({ group });
  return items.length > 1 && field("Group", pick(part.id, choices, choose, { "aria-label": "Group" }));
}

function quantileWords({ quantile, values }, { total }) {
  const subject = total ? "The first total" : "The first step";
  return `${subject} is at most ${figure(values[0])}, with a chance of ${asPercent(quantile)}%.`;
}

function crossingWords({ above, below, chance, first }, { total }) {
  const sides = [above !== null && `above ${figure(above, 12)}`, below !== null && `below ${figure(below, 12)}`];
  const span = counted(chance.length, total ? "total" : "step");
  const overall = `The chance of going ${sides.filter(Boolean).join(" or ")} within ${span} is ${percent(100 * chance.at(-1))}.`;
  if (first === null) return overall;
  const when = typeof first === "string" ? readableTime(first) : `${total ? "total" : "step"} ${first}`;
  return `${overall} It is more likely than not by ${when}.`;
}

// Of a panel, the files have every series or every group.
function downloads({ place }) {
  const everySeries = Boolean(place.item) && !place.by;
  const groups = place.by && place.by !== "all" ? "Every group" : "Download";
  return div(
    { class: "row downloads", role: "group", "aria-label": "Download the answer" },
    `${everySeries ? "Every series" : groups}:`,
    press("As CSV", () => downloadAnswer("csv", everySeries)),
    press("As a workbook", () => downloadAnswer("xlsx", everySeries)),
  );
}
