"""Format 1, which release 0.1 wrote: one variable, and an ensemble whose members work on values from 0 to 1.

Every field is read here by its stored name. The parts are put together so that the arithmetic is the same to the
last bit, since chaos would turn any difference into another forecast.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from rbfcast.core.calendar import Calendar
from rbfcast.core.embedding import Embedding
from rbfcast.core.notices import Notice
from rbfcast.core.reports.fit import NetworkReport
from rbfcast.core.schema import Schema, Variable
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.persistence.container import Arrays
from rbfcast.learners.composite.ensemble import Ensemble, combined
from rbfcast.learners.composite.padded import Padded
from rbfcast.learners.composite.seasonal import Seasonal
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.limits import ForecastLimits
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import Recursion, RecursionLimits
from rbfcast.learners.recursive.transitions import DenoisedTransitionModel, TransitionModel
from rbfcast.preprocessing.cleaning.history_cleaner import HistoryCleaner
from rbfcast.preprocessing.seasons.profiles import Season
from rbfcast.preprocessing.transforms import Power, Rescale
from rbfcast.rbf.network import Network, Units
from rbfcast.uncertainty.error_quantiles import ErrorQuantiles, ErrorScale
from rbfcast.uncertainty.interval_model import IntervalModel, TargetUncertainty

Record = SimpleNamespace


def decode(manifest: Any, arrays: Arrays) -> FittedModel | Series:
    def records(value: Any) -> Any:
        if isinstance(value, list):
            return [records(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value["kind"] == "array":
            return arrays.get(value)
        if value["kind"] == "json":
            return value["value"]
        return Record(**{name: records(part) for name, part in value["fields"].items()})

    return _model(records(manifest)) if manifest["kind"] == "model" else _series(records(manifest), 0)


def _series(series: Record, start: int) -> Series:
    time = series.calendar
    return Series(
        series.values[:, None],
        series.observed[:, None],
        Schema((Variable(series.column),), series.reading),
        time and Calendar(time.unit, time.step, time.last, time.day, time.clock, time.offset, time.zone),
        series.trailing,
        tuple(Notice(repair.code, repair.message) for repair in series.repairs),
        start,
    )


def _model(model: Record) -> FittedModel:
    stored, bands, points = model.committee.members, model.bands, model.input["points"]
    members = [_member(*pair) for pair in zip(stored, model.report["networks"], strict=True)]
    ensemble = combined(members) if all(member.dynamic for member in stored) else Ensemble(tuple(members))
    rescale = Rescale((model.offset,), (model.scale,))
    low = np.array([model.offset])
    scale = ErrorScale(rescale, _power(bands.power))
    return FittedModel(
        cleaner=HistoryCleaner(),
        forecaster=Transformed(ensemble, rescale),
        limits=ForecastLimits(
            low,
            low + model.scale,
            points,
            np.array([-np.inf if model.minimum is None else model.minimum], float),
            np.array([np.inf if model.maximum is None else model.maximum], float),
        ),
        intervals=IntervalModel(
            (TargetUncertainty(ErrorQuantiles(scale, bands.knots, bands.reaches, bands.floor, bands.ceiling)),)
        ),
        history=_series(model.history, points - len(model.history.values)),
        input=model.input,
        set_aside=np.empty((0, 2), np.int64),
        window_starts=model.backtest_starts,
        window_forecasts=model.backtest_forecasts[..., None],
        horizon=model.horizon,
        report=model.report,
    )


def _member(member: Record, about: NetworkReport) -> Forecaster:
    units = member.network.units
    predictor = Predictor(
        taps=Embedding(member.embedding.dimension, member.embedding.delay, member.lead).taps(Schema()),
        predicted=1,
        offset=np.array([member.offset], float),
        scale=np.array([member.scale], float),
        projection=member.projection,
        network=Network(Units(units.centers, units.widths, units.shape, units.odd), member.network.weights),
        linear=member.linear,
        about=about,
    )
    recursion_limits = RecursionLimits(np.array([member.low]), np.array([member.high]), member.growth)
    forecaster: Forecaster = Recursion(predictor, recursion_limits)
    if member.dynamic:
        transition = (
            DenoisedTransitionModel(predictor, member.noise_ratio) if member.noise_ratio else TransitionModel(predictor)
        )
        forecaster = Dynamics((transition,), recursion_limits)
    if member.least_history:
        forecaster = Padded(forecaster, member.least_history)
    if seasons := tuple(Season(season.period, season.profile, season.start) for season in member.frame.seasons):
        forecaster = Seasonal(forecaster, (seasons,))
    return Transformed(forecaster, _power(member.frame.power))


def _power(power: Record) -> Power:
    return Power(power.exponent, (power.zero,))
