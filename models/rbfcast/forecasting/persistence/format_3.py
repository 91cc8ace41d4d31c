"""Format 3: a tree of records, each a JSON object with a `kind` and that kind's fields.

`SCHEMA` is the format. The words on its left are stored and never change; the classes and attributes on its right
may be renamed freely. A field that a record lacks takes its default. A tuple is stored as a list,
and a dict as a record of the kind `json`.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.core.calendar import Calendar
from rbfcast.core.embedding import Taps
from rbfcast.core.notices import Notice
from rbfcast.core.numbering import Numbering
from rbfcast.core.schema import Schema, Variable
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.panels.data import FittedPanel, PanelSeries, PanelShared, PanelState, Shard, ShardTask
from rbfcast.forecasting.panels.global_model import GlobalModel
from rbfcast.forecasting.persistence.container import Arrays
from rbfcast.learners.composite.calendar_adjusted import CalendarAdjusted
from rbfcast.learners.composite.column_subset import ColumnSubset, PerTargetForecaster
from rbfcast.learners.composite.ensemble import Ensemble
from rbfcast.learners.composite.gap_filled import GapFilled
from rbfcast.learners.composite.padded import Padded
from rbfcast.learners.composite.seasonal import Seasonal
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.exogenous.effects import ExogenousFeatures, ExogenousForecaster, ExogenousModel, LaggedInput
from rbfcast.learners.limits import ForecastLimits
from rbfcast.learners.pooled.decomposition import Decomposition, SharedComponents
from rbfcast.learners.pooled.effects import EffectPrior
from rbfcast.learners.pooled.forecaster import PooledFit
from rbfcast.learners.pooled.network import PooledNetwork
from rbfcast.learners.pooled.structural_zeros import StructuralZeros
from rbfcast.learners.recursive.dynamics import (
    DenoisedTransitionModel,
    Dynamics,
    RobustTransitionModel,
    TransitionModel,
)
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import Recursion, RecursionLimits
from rbfcast.monitoring.anomalies.events import Event
from rbfcast.monitoring.anomalies.features import FeatureScaler
from rbfcast.monitoring.anomalies.scorer import AnomalyScorer
from rbfcast.monitoring.drift import DriftDetector
from rbfcast.monitoring.rows import Rows
from rbfcast.monitoring.state import MonitorState, Thresholds
from rbfcast.preprocessing.calendar.cleaner import CalendarCleaner
from rbfcast.preprocessing.calendar.counter import Reset, ResettingCounter
from rbfcast.preprocessing.calendar.effect_removal import EffectRemoval
from rbfcast.preprocessing.calendar.effects import CalendarEffects, Effect
from rbfcast.preprocessing.calendar.features import Feature
from rbfcast.preprocessing.calendar.local_clock import LocalClock
from rbfcast.preprocessing.cleaning.history_cleaner import HistoryCleaner
from rbfcast.preprocessing.cleaning.input_spikes import InputSpikes
from rbfcast.preprocessing.cleaning.outlier_detector import OutlierDetector
from rbfcast.preprocessing.seasons.day_of_month import MonthSeason
from rbfcast.preprocessing.seasons.profiles import Season
from rbfcast.preprocessing.transforms import Power, Rescale
from rbfcast.rbf.network import Network, Units
from rbfcast.reading.ahead import FORMAT_2_HOLIDAYS
from rbfcast.reading.long_table import LongTable
from rbfcast.reading.times.stamps import Stamps
from rbfcast.uncertainty.climatology import Climatology, ClimatologyBlend
from rbfcast.uncertainty.error_process import ErrorProcess
from rbfcast.uncertainty.error_quantiles import ErrorQuantiles, ErrorScale
from rbfcast.uncertainty.interval_model import IntervalModel, TargetUncertainty
from rbfcast.uncertainty.perturbation.attractor_guard import AttractorGuard
from rbfcast.uncertainty.perturbation.ensemble import PerturbationEnsemble
from rbfcast.uncertainty.perturbation.surrogates import Surrogate
from rbfcast.uncertainty.residual_scale import ResidualScale


def _format_2_schema(**fields: Any) -> Schema:
    """Return a schema that format 2 wrote, marked so that its column of holidays goes on as it was trained."""
    schema = Schema(**fields)
    return replace(schema, reading={**schema.reading, FORMAT_2_HOLIDAYS: True}) if schema.holidays else schema


def _kind(made_by: Callable[..., Any], fields: str) -> tuple[Callable[..., Any], dict[str, str]]:
    """A field is written `stored`, or `stored=attribute` where the two differ."""
    return made_by, {field.split("=")[0]: field.split("=")[-1] for field in fields.split()}


SCHEMA = {
    "model": _kind(
        FittedModel,
        "cleaner forecaster limits uncertainty=intervals history input set_aside "
        "window_starts window_forecasts horizon report options journal=monitor_state",
    ),
    "cleaner": _kind(HistoryCleaner, "by_variable=detectors events"),
    "calendar_cleaner": _kind(CalendarCleaner, "by_variable=detectors events adjustments"),
    "forecast_limits": _kind(ForecastLimits, "low high points minimum maximum saturation"),
    # Many series
    "panel": _kind(FittedPanel, "commons=shared ids homes parts ledger=state input report"),
    "commons": _kind(PanelShared, "schema calendar pools=global_models horizon options=given"),
    "ledger": _kind(PanelState, "points batches added stale removed wait"),
    "members": _kind(Shard, "members about calendar"),
    "member": _kind(
        PanelSeries, "id series prospects=fits model=fitted error log first_observation averaged monitor_state trained"
    ),
    "prospect": _kind(
        PooledFit, "frame=decomposition course=path slope spread gain floored aside=outliers is_count end"
    ),
    "frame": _kind(Decomposition, "unit relative seasons effects center closures=structural_zeros"),
    "closures": _kind(StructuralZeros, "period places flags"),
    "pool": _kind(GlobalModel, "habits=components network shares spread bands errors"),
    "habits": _kind(SharedComponents, "periods calendar seasons effects"),
    "effects": _kind(EffectPrior, "means variances sizes limits"),
    "pooled_network": _kind(PooledNetwork, "network linear"),
    "long_table": _kind(LongTable, "ids bounds values stamps schema repairs faults calendar"),
    "stamps": _kind(Stamps, "wall offsets zone dated repairs order numbers utc"),
    "task": _kind(ShardTask, "commons=shared sent own"),
    # A feed
    "journal": _kind(
        MonitorState,
        "rows standards=thresholds judge=scorer first points read calendar stale_since "
        "last_event wait numbering averaged",
    ),
    "rows": _kind(Rows, "start table targets"),
    "standards": _kind(Thresholds, "norms=scaler wear=drift wild glaring optimism"),
    "norms": _kind(FeatureScaler, "medians feet=thresholds scales"),
    "wear": _kind(DriftDetector, "part limits"),
    "judge": _kind(AnomalyScorer, "block peaks pending"),
    "event": _kind(Event, "start end score"),
    # Uncertainty
    "uncertainty": _kind(IntervalModel, "by_target errors swarm=perturbation point"),
    "margins": _kind(TargetUncertainty, "bands gauge=residual_scale settling=blend whole"),
    "bands": _kind(ErrorQuantiles, "scale knots reaches floor ceiling"),
    "error_scale": _kind(ErrorScale, "scaling=rescale power"),
    "gauge": _kind(ResidualScale, "typical limit persistence longest_run"),
    "settling": _kind(ClimatologyBlend, "climate=climatology useful outlasted"),
    "climate": _kind(Climatology, "scale seasons rungs center low high clock"),
    "error_process": _kind(ErrorProcess, "weights mixing"),
    "swarm": _kind(
        PerturbationEnsemble, "scouts=surrogates tether=guard noise jolt=perturbation_sd scatter=perturbation_log_sd"
    ),
    "scout": _kind(Surrogate, "of=dynamics voter=member steering"),
    "tether": _kind(AttractorGuard, "values taps radius least_travel least_spread most_spread"),
    # Series
    "series": _kind(Series, "values observed schema calendar trailing repairs start future changed numbering"),
    "columns": _kind(Schema, "variables reading categories"),
    "schema": _kind(_format_2_schema, "variables reading categories"),
    "variable": _kind(Variable, "name role source"),
    "calendar": _kind(Calendar, "unit step last day clock offset zone weekdays days sessions pace utc"),
    "numbering": _kind(Numbering, "first step"),
    "notice": _kind(Notice, "code message"),
    # Forecasters
    "vote": _kind(Ensemble, "of=members votes"),
    "change_of_scale": _kind(Transformed, "of=inner by=transform"),
    "seasons": _kind(Seasonal, "of=inner by_variable=seasons"),
    "calendar_adjusted": _kind(CalendarAdjusted, "of=inner by=adjustment"),
    "bridging": _kind(GapFilled, "of=inner"),
    "some_variables": _kind(ColumnSubset, "of=inner columns"),
    "by_target": _kind(PerTargetForecaster, "of=members"),
    "explanation": _kind(ExogenousForecaster, "of=inner by=response"),
    "padding": _kind(Padded, "of=inner least"),
    "recursion": _kind(Recursion, "of=predictor limits=recursion_limits"),
    "lockstep": _kind(Dynamics, "of=transitions limits=recursion_limits"),
    # Their parts
    "law": _kind(TransitionModel, "of=predictor"),
    "filter": _kind(DenoisedTransitionModel, "of=predictor noise_ratio"),
    "robust_filter": _kind(RobustTransitionModel, "of=predictor noise_ratio passes"),
    "map": _kind(Predictor, "taps predicted offset scale projection network linear about"),
    "taps": _kind(Taps, "columns ages"),
    "network": _kind(Network, "units weights"),
    "units": _kind(Units, "centers widths basis=shape odd"),
    "limits": _kind(RecursionLimits, "low high growth"),
    "season": _kind(Season, "period profile start"),
    "month": _kind(MonthSeason, "period calendar anchor effects"),
    "local_clock": _kind(LocalClock, "calendar end"),
    "counter": _kind(ResettingCounter, "calendar end by_variable=resets"),
    "reset": _kind(Reset, "unit length start delay is_local"),
    "effect_removal": _kind(EffectRemoval, "calendar end by_variable=effects"),
    "calendar_effects": _kind(CalendarEffects, "effects holidays multiplies usual scale"),
    "calendar_effect": _kind(Effect, "feature size"),
    "calendar_feature": _kind(Feature, "anchor=kind label first last"),
    "sentry": _kind(
        OutlierDetector,
        "scaling=rescale power center noise weights drive spread limit longest longest_stuck follows_shifts",
    ),
    "response": _kind(ExogenousModel, "of=circumstances center scales network linear"),
    "circumstances": _kind(ExogenousFeatures, "echoes usual periods"),
    "echo": _kind(LaggedInput, "column delay smoothing"),
    "events": _kind(InputSpikes, "center far sudden"),
    "affine": _kind(Rescale, "offset scale"),
    "power": _kind(Power, "exponent zero"),
}
_KINDS = {made_by: kind for kind, (made_by, _) in SCHEMA.items()}


def encode(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, np.ndarray):
        return arrays.add(value)
    if isinstance(value, bytes):
        return arrays.add_file(value)
    if isinstance(value, tuple):
        return [encode(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"kind": "json", "value": value}
    if value is None or isinstance(value, str | int | float):
        return value
    kind = _KINDS[type(value)]
    return {"kind": kind} | {stored: encode(getattr(value, name), arrays) for stored, name in SCHEMA[kind][1].items()}


def decode(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return tuple(decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if value["kind"] == "array":
        return arrays.get(value)
    if value["kind"] == "file":
        return arrays.contents[value["at"]]
    if value["kind"] == "json":
        return value["value"]
    made_by, fields = SCHEMA[value["kind"]]
    return made_by(**{name: decode(value[stored], arrays) for stored, name in fields.items() if stored in value})
