"""From a series that has been read to the data of its model."""

import time

from rbfcast.assessment import assessed
from rbfcast.blas import one_thread
from rbfcast.cleaning.start import without_idle_start
from rbfcast.fitted import Fitted
from rbfcast.options import MIN_POINTS, FitOptions
from rbfcast.requirements import check, default_horizon, least_rows
from rbfcast.selection.auto import choose_committee
from rbfcast.selection.papers import choose_network
from rbfcast.selection.trials import Progress, Trials
from rbfcast.series.series import Series


def train(sent: Series, options: FitOptions, progress: Progress | None = None) -> Fitted:
    check(sent, options)
    started, series, tell = time.perf_counter(), sent, progress or (lambda fraction, stage: None)
    if options.outliers != "keep":
        series = without_idle_start(sent, int(max(MIN_POINTS, 2 * max([least_rows(options), *(options.season or ())]))))
    with one_thread():
        horizon = default_horizon(sent, options)
        trials = Trials.planned(series, options, horizon, least_rows(options) + 2)
        choice = choose_committee(trials, tell) if options.method == "auto" else choose_network(trials, options, tell)
        fitted = assessed(sent, trials, choice, horizon, tell)
    fitted.report["fit_seconds"] = round(time.perf_counter() - started, 3)
    return fitted
