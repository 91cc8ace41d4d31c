// The accuracy on a live model's readings, over time.

import { showAccuracy } from "../actions/accuracy.js";
import { accuracyFigure } from "../charts/diagnostics.js";
import { chart } from "../charts/plot.js";
import { tags } from "../dom.js";
import { figure } from "../facts/figures.js";
import { counted, fileStem } from "../facts/naming.js";
import { chosenTarget, ofTarget } from "../facts/records.js";
import { coverageWords } from "../facts/scores.js";
import { folding, hint } from "./parts.js";

const { p } = tags;

export function accuracy(state) {
  if (!state.result.feed.live) return null;
  return folding(state, {
    id: "accuracy",
    title: "Accuracy on the readings",
    onopen: showAccuracy,
    content: () => scores(state),
  });
}

function scores({ accuracy: found, result, dark }) {
  if (!found || found.item !== result.place.item) return hint("Loading…");
  const target = ofTarget(found, chosenTarget(result));
  if (!target.live.readings) return hint("No reading has been scored since the latest fit.");
  return [
    p({ id: "accuracy-summary" }, conclusion(target)),
    chart({
      id: "accuracy-chart",
      label: "Mean error one step ahead, over time",
      height: 260,
      dark,
      inputs: [target],
      figure: (palette) => accuracyFigure(target, palette),
      file: fileStem([result.feed], result.place.item, "accuracy"),
    }),
  ];
}

function conclusion({ live, backtest }) {
  const errors = `${figure(live.mae)}, beside ${figure(backtest.mae)} in the backtest and ${figure(live.naive_mae)} for naive`;
  const held = coverageWords(live.coverage.map((band) => [band.level, band.covered]));
  return `Over ${counted(live.readings, "reading")}, alarms included, the mean error one step ahead is ${errors}. Of them, ${held}.`;
}
