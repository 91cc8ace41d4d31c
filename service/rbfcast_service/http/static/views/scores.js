// The scores of the user's backtest: in all, by lead and, of a panel, by series and by id column.

import { removeBacktest } from "../actions/backtesting.js";
import { downloadBacktest } from "../actions/downloads.js";
import { skillFigure } from "../charts/diagnostics.js";
import { chart } from "../charts/plot.js";
import { tags } from "../dom.js";
import { figure, percent } from "../facts/figures.js";
import { counted, fileStem } from "../facts/naming.js";
import { chosenTarget, ofTarget, targetsOf } from "../facts/records.js";
import { LEVELS } from "../facts/requests.js";
import { coverageWords, skillOf, withoutSetAside } from "../facts/scores.js";
import { folding, hint, pagedGrid, press, row } from "./parts.js";

const { div, p } = tags;

const percentOfShare = (share) => (share === null || share === undefined ? "–" : `${(100 * share).toFixed(1)}%`);

export function scores(state) {
  const {
    backtest: { result: found },
    result,
    dark,
  } = state;
  const target = chosenTarget(result);
  const { overall, by_lead: leads, by_series: series, by_key: groups = {} } = ofTarget(found, target);
  const seasonal = found.cutoffs.some((cutoff) => cutoff.periods[target] > 1);
  const headers = ["Lead", "Mean error", "Skill", ...LEVELS.map((level) => `Within ${level}%`)];
  const cellsAt = (index) => {
    const lead = leads[index];
    return [lead.lead, figure(lead.mae), percent(skillOf(lead)), ...lead.coverage.map((band) => percent(band.percent))];
  };
  return div(
    p({ id: "skill-summary", role: "status" }, conclusion(found, overall)),
    series && overall.wape !== null && hint(volumeWords(overall, series)),
    setAsideRemark(found, result),
    result.plan && hint("The inputs took their true values, as if every plan had been kept."),
    chart({
      id: "skill-chart",
      label: "Mean error by lead, beside the baselines",
      height: 300,
      dark,
      inputs: [leads],
      figure: (palette) => skillFigure(leads, seasonal, palette),
      file: fileStem([result.fits[0].record], "skill"),
    }),
    folding(state, {
      id: "leads",
      title: "The scores",
      content: () => [
        hint("Skill is the share of the best baseline's error that the forecast removes."),
        pagedGrid(state, "skill-table", "Scores by lead", headers, leads.length, cellsAt),
      ],
    }),
    series && breakdown(state, "series", "series", "id", series),
    Object.entries(groups).map(([key, parts], index) => breakdown(state, `key-${index}`, key, "key", parts)),
    row(
      press("Download the backtest", () => downloadBacktest("csv")),
      press("Workbook", () => downloadBacktest("xlsx"), { "aria-label": "Workbook of the backtest" }),
      press("Remove it", removeBacktest),
    ),
  );
}

function volumeWords({ wape, bias }, series) {
  const lean = `${percentOfShare(Math.abs(bias))} too ${bias < 0 ? "low" : "high"}`;
  const scope = counted(series.length, "series", "series");
  return `That is over all ${scope}, and ${percentOfShare(wape)} of their volume (WAPE). In sum it was ${lean}.`;
}

// A backtest scores every value as it was sent, so a few faulty ones can make most of its error.
function setAsideRemark(found, result) {
  const { fits, history, place } = result;
  const target = chosenTarget(result);
  const [{ record }] = fits;
  const general = "Values that a fit would set aside as faulty are scored like any other.";
  if (place.item || (history.whole.positions && record.report.set_aside?.count)) return hint(general);
  const name = targetsOf(record)[target];
  const { count: faulty, mae } = withoutSetAside(found, name, history.whole, ofTarget(history.whole, target));
  const words = `The fit set aside ${faulty.toLocaleString()} of the scored values as faulty, and they count here.`;
  return (
    faulty > 0 && p({ id: "scored-aside", class: "notice" }, `${words} Without them, the mean error is ${figure(mae)}.`)
  );
}

// A panel's scores by series, or by the values of an id column, with the largest errors first.
function breakdown(state, id, name, label, parts) {
  function table() {
    const sorted = parts.toSorted((first, second) => (second.wape ?? -1) - (first.wape ?? -1));
    const cellsAt = (index) => {
      const part = sorted[index];
      return [
        part[label],
        percentOfShare(part.wape),
        percentOfShare(part.bias),
        figure(part.mae),
        percent(skillOf(part)),
      ];
    };
    const headers = [name, "WAPE", "Bias", "Mean error", "Skill"];
    return pagedGrid(state, `by-${id}-table`, `Scores by ${name}`, headers, sorted.length, cellsAt);
  }

  return folding(state, { id: `by-${id}`, title: `The scores by ${name}, worst first`, content: table });
}

function conclusion({ cutoffs, horizon }, overall) {
  if (!overall.count) return "Every value that followed the cutoffs is a gap, so nothing could be scored.";
  const gain = skillOf(overall);
  const beside =
    gain === null ? "" : `, ${percent(Math.abs(gain))} ${gain < 0 ? "more" : "less"} than the best baseline's`;
  const held = coverageWords(overall.coverage.map((band) => [band.level, band.percent]));
  const scope = `${counted(cutoffs.length, "cutoff")} of ${counted(horizon, "step")}`;
  return `Over ${scope}, the mean error is ${figure(overall.mae)}${beside}. Of what happened, ${held}.`;
}
