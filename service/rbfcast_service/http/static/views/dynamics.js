// The series as a dynamical system: its invariants, and its history without the noise.

import { vary } from "../actions/address.js";
import { downloadSmoothed } from "../actions/downloads.js";
import { measureInvariants } from "../actions/studying.js";
import { tags } from "../dom.js";
import { figure } from "../facts/figures.js";
import { counted } from "../facts/naming.js";
import { mostSmoothed } from "../facts/records.js";
import { reveal } from "../state.js";
import { foldingCard, hint, press, problemAt, row, tick } from "./parts.js";

const { dd, div, dl, dt, strong } = tags;

const SIGNIFICANT = 0.05;

export function dynamics(state) {
  const { result, updating, invariants, busy } = state;
  if (result.fits.length > 1) return null;
  const smooth = (on) => {
    vary({ smoothed: on ? "on" : null });
    if (on) reveal("forecast-chart");
  };
  const measuring = busy.includes("invariants");
  const isCut = result.place.smoothed && !result.history.whole.smoothed;
  return foldingCard(state, {
    id: "dynamics",
    title: "The system",
    remark: "Take out the noise, and measure its chaos",
    usually: Boolean(result.place.smoothed),
    content: () => [
      row(
        tick("Draw the history without its noise", Boolean((updating ?? result.place).smoothed), smooth),
        press("Download it without its noise", downloadSmoothed),
        press("Measure the invariants", measureInvariants, { "aria-disabled": String(measuring) }),
      ),
      isCut && hint(`It is drawn for ${counted(mostSmoothed(result.feed), "step")} at a time. Zoom in to see others.`),
      problemAt(state, "dynamics"),
      div(
        { id: "invariants", role: "status" },
        measuring ? hint("Measuring…") : invariants && invariants.item === result.place.item && measures(invariants),
      ),
    ],
  });
}

function measures({ lyapunov_spectrum: spectrum, kaplan_yorke_dimension: dimension, nonlinearity }) {
  const largest = Math.max(...(spectrum ?? []).map(Math.abs));
  const exponents = spectrum?.map((exponent) => figure(exponent, 4, largest / 100)).join("; ");
  return dl(
    dt("Lyapunov exponents"),
    spectrum
      ? dd(strong(exponents), " per step. A clearly positive one means chaos: errors grow at that rate.")
      : dd("None could be measured. That takes a deterministic model with no inputs."),
    dt("Kaplan-Yorke dimension"),
    dimension === null ? dd("The exponents do not settle it.") : dd(strong(figure(dimension, 3))),
    dt("Nonlinearity"),
    dd(nonlinearityWords(nonlinearity)),
  );
}

function nonlinearityWords({ p_value: chance, surrogates }) {
  if (chance === null) return "The series is too short to test.";
  const verdict =
    chance <= SIGNIFICANT
      ? "Linear noise does not explain the series, which alone does not prove chaos."
      : "Linear noise could explain the series.";
  return [strong(`p = ${figure(chance, 2)}`), ` against ${counted(surrogates, "surrogate")}. ${verdict}`];
}
