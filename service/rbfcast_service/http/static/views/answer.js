// The answer to the questions, in words, charts and numbers.

import { vary } from "../actions/address.js";
import { answerFigure, chanceFigure, reasonsFigure } from "../charts/answers.js";
import { chart } from "../charts/plot.js";
import { tags } from "../dom.js";
import { chanceWords, figure, readableTime } from "../facts/figures.js";
import { counted, fileStem } from "../facts/naming.js";
import { asPercent, isPeriod, questionsOf, shownPart, totalWords } from "../facts/questions.js";
import { chosenTarget, ofTarget } from "../facts/records.js";
import { explained } from "../facts/wording.js";
import { numbers } from "./numbers.js";
import { heldInputsHint } from "./panel.js";
import { field, folding, hint, notices, pick } from "./parts.js";

const { div, h3, p } = tags;

export function answerView(state) {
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
  const looksFurther = result.history && !answer.request.query.horizon;
  const table = () => numbers(state, "answer-table", title, part.timestamps, [["Forecast", target]]);
  return div(
    { id: "answer" },
    !isDrawnAbove && div({ class: "row spread" }, h3(title), groupPicker(answer.found, part)),
    notices(unsaidWarnings(result, part)),
    looksFurther && hint("The steps ahead hold no whole total, so this looks further."),
    place.by && result.plan?.edited && heldInputsHint(result),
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
  const steps = total ? `Totals of ${totalWords(total)}` : "Each step";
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
  const crossing = `${total ? "a total " : ""}going ${sides.filter(Boolean).join(" or ")}`;
  const span = isPeriod(total) ? counted(chance.length, total) : counted(chance.length * Number(total ?? 1), "step");
  const overall = `The chance of ${crossing} within ${span} is ${chanceWords(chance.at(-1))}.`;
  if (first === null) return overall;
  const when = typeof first === "string" ? readableTime(first) : `${total ? "total" : "step"} ${first}`;
  return `${overall} It is more likely than not by ${when}.`;
}
