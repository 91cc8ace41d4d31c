"""From a series that has been read to the data of its model."""

import time

from rbfcast.core.blas import one_thread
from rbfcast.core.options import MIN_POINTS, FitOptions
from rbfcast.core.series import Series
from rbfcast.forecasting.assembly import assemble_model
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.preprocessing.cleaning.idle_start import idle_rows, without_idle_start
from rbfcast.selection import policy
from rbfcast.selection.auto import choose_committee
from rbfcast.selection.change import rows_after_warm_up, with_or_without_past
from rbfcast.selection.cross_validation import CrossValidator, Progress, SelectionResult, within
from rbfcast.selection.papers import choose_network
from rbfcast.selection.requirements import check, default_horizon, least_rows


def train(sent: Series, options: FitOptions, progress: Progress | None = None) -> FittedModel:
    check(sent, options)
    started, series, tell = time.perf_counter(), sent, progress or (lambda fraction, stage: None)
    tell(0, "cleaning")
    least = int(max(MIN_POINTS, 2 * max([least_rows(options), *(options.season or ())])))
    if options.outliers != "keep" and not sent.joins:  # The start of a run is what it is there to show.
        series = without_idle_start(sent, least)
    since, horizon = series.tail(series.end - series.changed), default_horizon(sent, options)
    enough = since.observed[:, : series.schema.targets].sum(axis=0).min() >= max(least, policy.LEAST_SINCE_CHANGE)
    with one_thread():
        validator = CrossValidator.planned(since if enough else series, options, horizon, least_rows(options) + 2)
        if enough and len(since) < len(series):
            validator, choice = with_or_without_past(series, validator, _choose, tell)
        else:
            choice = _choose(validator, tell)
            warms_up = len(series) < len(sent) and not sent.changed and not idle_rows(sent.values)
            if warms_up and (rows := rows_after_warm_up(sent, validator, choice)) != len(series):
                validator = CrossValidator.planned(sent.tail(rows), options, horizon, least_rows(options) + 2)
                choice = _choose(validator, within(tell, 0.8, 0.85))
        fitted = assemble_model(sent, validator, choice, horizon, tell)
    fitted.report["fit_seconds"] = round(time.perf_counter() - started, 3)
    return fitted


def _choose(validator: CrossValidator, progress: Progress) -> SelectionResult:
    options = validator.options
    return (
        choose_committee(validator, progress)
        if options.method == "auto"
        else choose_network(validator, options, progress)
    )
