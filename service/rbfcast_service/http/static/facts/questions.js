// What can be asked of a forecast beside its values: totals, groups, a quantile, a limit's chance and the reasons.

import { counted } from "./naming.js";
import { keysOf } from "./records.js";

// They have the same names in the page's address as in the API.
export const QUESTIONS = ["by", "total", "quantile", "above", "below", "explain"];

// A total is of one of these, or of a number of steps.
export const PERIODS = ["week", "month", "quarter", "year"];

export const isPeriod = (total) => PERIODS.includes(total);

export const totalWords = (total) => (isPeriod(total) ? `each ${total}` : counted(Number(total), "step"));

export const questionsOf = (place) =>
  Object.fromEntries(QUESTIONS.filter((name) => place[name]).map((name) => [name, place[name]]));

export const hasQuestions = (place) => QUESTIONS.some((name) => place[name]);

export const asPercent = (share) => Number((100 * share).toPrecision(12));

export const asShare = (percent) => Number((percent / 100).toPrecision(12));

// Pairs of a value of `by` and its words. With one id column, its groups are the series themselves.
export function groupingsOf(record) {
  const keys = keysOf(record).length > 1 ? keysOf(record) : [];
  return [
    ["", "this series"],
    ...keys.map((key) => [key, `the sum for each ${key}`]),
    ["all", "the sum of all series"],
  ];
}

// The part of an answer that is shown: the chosen group's, of a panel.
export const shownPart = (answer, place) =>
  answer.items ? (answer.items.find((item) => item.id === place.group) ?? answer.items[0]) : answer;
