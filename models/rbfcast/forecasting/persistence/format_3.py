"""Format 3: a tree of records, each a JSON object with a `kind` and that kind's fields.

`SCHEMA` is the format. The words on its left are stored and never change; the classes and attributes on its right
may be renamed freely. A field that a record lacks takes its default. A tuple is stored as a list,
and a dict as a record of the kind `json`.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rbfcast.core.calendar import Calendar
from rbfcast.core.embedding import Taps
from rbfcast.core.notices import Notice
from rbfcast.core.numbering import Numbering
from rbfcast.core.schema import Schema, Variable
from rbfcast.core.series import Series
from rbfcast.forecasting.archive import Archive
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.panels.data import (
    EndTimes,
    FittedPanel,
    HeldPages,
    PanelSeries,
    PanelShared,
    PanelState,
    RoutineFit,
    Shard,
    ShardTask,
)
from rbfcast.forecasting.panels.error_classes import ErrorClasses
from rbfcast.forecasting.panels.global_model import Conventions, GlobalModel, PooledFit
from rbfcast.forecasting.panels.key_effects import KeyEffects
from rbfcast.forecasting.persistence.container import Arrays
from rbfcast.learners.composite.calendar_adjusted import CalendarAdjusted
from rbfcast.learners.composite.column_subset import ColumnSubset, PerTargetForecaster
from rbfcast.learners.composite.ensemble import Ensemble
from rbfcast.learners.composite.gap_filled import GapFilled
from rbfcast.learners.composite.padded import Padded
from rbfcast.learners.composite.releveled import Releveled
from rbfcast.learners.composite.seasonal import Seasonal
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.direct.forecaster import DirectForecaster, DirectNetwork
from rbfcast.learners.direct.profile import SeriesProfile
from rbfcast.learners.direct.regressors import Regressors
from rbfcast.learners.direct.structural_zeros import StructuralZeros
from rbfcast.learners.exogenous.effects import ExogenousFeatures, ExogenousForecaster, ExogenousModel, LaggedInput
from rbfcast.learners.limits import ForecastLimits
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.flow import FlowDynamics, FlowPredictor, FlowTransitionModel, StateEstimator
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import Recursion, RecursionLimits
from rbfcast.learners.recursive.transitions import DenoisedTransitionModel, RobustTransitionModel, TransitionModel
from rbfcast.monitoring.anomalies.centers import Centers
from rbfcast.monitoring.anomalies.detector import Detector
from rbfcast.monitoring.anomalies.events import Event
from rbfcast.monitoring.anomalies.peaks import Peaks
from rbfcast.monitoring.drift import DriftDetector
from rbfcast.monitoring.level_band import LevelBand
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
from rbfcast.rbf.metric_learning import MetricNetwork
from rbfcast.rbf.network import Network, Units
from rbfcast.rbf.precise_network import PreciseNetwork
from rbfcast.reading.long_table import LongTable
from rbfcast.reading.times.stamps import Stamps
from rbfcast.uncertainty.climatology import Climatology, ClimatologyBlend
from rbfcast.uncertainty.error_process import ErrorProcess
from rbfcast.uncertainty.error_quantiles import ErrorQuantiles, ErrorScale
from rbfcast.uncertainty.input_combinations import InputGroup
from rbfcast.uncertainty.interval_model import IntervalModel, TargetUncertainty
from rbfcast.uncertainty.perturbation.attractor_guard import AttractorGuard
from rbfcast.uncertainty.perturbation.ensemble import PerturbationEnsemble
from rbfcast.uncertainty.perturbation.surrogates import Surrogate
from rbfcast.uncertainty.quantile_stretch import QuantileStretch
from rbfcast.uncertainty.residual_scale import ResidualScale

Kind = tuple[Callable[..., Any], dict[str, str]]


def kind_of(made_by: Callable[..., Any], fields: str) -> Kind:
    """A field is written `stored`, or `stored=attribute` where the two differ."""
    return made_by, {field.split("=")[0]: field.split("=")[-1] for field in fields.split()}


SCHEMA = {
    "model": kind_of(
        FittedModel,
        "cleaner forecaster limits uncertainty=intervals history input set_aside "
        "window_starts window_forecasts horizon report options journal=monitor_state archive",
    ),
    "archive": kind_of(Archive, "training end chunks"),
    "cleaner": kind_of(HistoryCleaner, "by_variable=detectors events"),
    "calendar_cleaner": kind_of(CalendarCleaner, "by_variable=detectors events adjustments"),
    "forecast_limits": kind_of(ForecastLimits, "low high points minimum maximum saturation"),
    # Many series
    "panel": kind_of(FittedPanel, "commons=shared ids homes parts ledger=state input report pages"),
    "pages": kind_of(HeldPages, "entries"),
    "commons": kind_of(PanelShared, "schema calendar pools=global_models horizon options=given"),
    "ledger": kind_of(
        PanelState,
        "points stale_series ends page_bytes wait "
        "added=added_to_shards removed=removed_from_shards stale=stale_in_shards",
    ),
    "ends": kind_of(EndTimes, "times counts"),
    "routine_fit": kind_of(RoutineFit, "profile minimum maximum limits tried first next_relearning"),
    "members": kind_of(Shard, "members about calendar"),
    "member": kind_of(
        PanelSeries,
        "id series pooled model=fitted error log first_observation averaged versus_naive plan",
    ),
    "pooled_fit": kind_of(PooledFit, "profiles limits whole adjustments members"),
    "global_model": kind_of(GlobalModel, "conventions network ranges bands errors offer key_gains"),
    "key_effects": kind_of(KeyEffects, "mean residual variances offsets"),
    "conventions": kind_of(Conventions, "periods calendar sizes closing_flags"),
    "long_table": kind_of(LongTable, "ids bounds values stamps schema repairs faults calendar compared rereadings"),
    "stamps": kind_of(Stamps, "wall offsets zone dated repairs order numbers utc"),
    "task": kind_of(ShardTask, "commons=shared sent own"),
    # A feed
    "journal": kind_of(
        MonitorState,
        "rows standards=thresholds detectors pause first points read calendar stale_since "
        "last_event wait numbering averaged",
    ),
    "rows": kind_of(Rows, "start table targets"),
    "standards": kind_of(Thresholds, "wear=drift outlier_limits wild glaring optimism level_band"),
    "level_band": kind_of(LevelBand, "centers reaches"),
    "wear": kind_of(DriftDetector, "part limits"),
    "detector": kind_of(Detector, "centers peaks"),
    "centers": kind_of(Centers, "positions table"),
    "peaks": kind_of(Peaks, "table block filled moments"),
    "event": kind_of(Event, "start end score"),
    # Uncertainty
    "uncertainty": kind_of(IntervalModel, "by_target errors swarm=perturbation point input_groups"),
    "input_group": kind_of(InputGroup, "columns low extent cells ordinary"),
    "margins": kind_of(TargetUncertainty, "bands gauge=residual_scale settling=blend whole stretch intermittent"),
    "stretch": kind_of(QuantileStretch, "first last steps tail_margin"),
    "bands": kind_of(ErrorQuantiles, "scale knots reaches floor ceiling"),
    "error_scale": kind_of(ErrorScale, "scaling=rescale power"),
    "gauge": kind_of(ResidualScale, "typical limit persistence longest_run"),
    "settling": kind_of(ClimatologyBlend, "climate=climatology useful outlasted"),
    "climate": kind_of(Climatology, "scale seasons rungs center low high clock"),
    "error_classes": kind_of(ErrorClasses, "processes edges"),
    "error_process": kind_of(ErrorProcess, "weights mixing"),
    "swarm": kind_of(
        PerturbationEnsemble, "scouts=surrogates tether=guard noise jolt=perturbation_sd scatter=perturbation_log_sd"
    ),
    "scout": kind_of(Surrogate, "of=dynamics voter=member steering"),
    "tether": kind_of(AttractorGuard, "values taps radius least_travel least_spread most_spread familiar"),
    # Series
    "series": kind_of(
        Series,
        "values observed schema calendar trailing repairs start future changed numbering joins compared rereadings",
    ),
    "schema": kind_of(Schema, "variables reading categories"),
    "variable": kind_of(Variable, "name role source"),
    "calendar": kind_of(Calendar, "unit step last day clock offset zone weekdays days sessions pace utc"),
    "numbering": kind_of(Numbering, "first step"),
    "notice": kind_of(Notice, "code message"),
    # Forecasters
    "vote": kind_of(Ensemble, "of=members votes"),
    "change_of_scale": kind_of(Transformed, "of=inner by=transform"),
    "seasons": kind_of(Seasonal, "of=inner by_variable=seasons"),
    "calendar_adjusted": kind_of(CalendarAdjusted, "of=inner by=adjustment"),
    "bridging": kind_of(GapFilled, "of=inner"),
    "some_variables": kind_of(ColumnSubset, "of=inner columns"),
    "by_target": kind_of(PerTargetForecaster, "of=members votes"),
    "explanation": kind_of(ExogenousForecaster, "of=inner by=response"),
    "direct": kind_of(DirectForecaster, "network profile predicted rows"),
    "releveling": kind_of(Releveled, "of=inner low high"),
    "padding": kind_of(Padded, "of=inner least"),
    "recursion": kind_of(Recursion, "of=predictor limits=recursion_limits"),
    "lockstep": kind_of(Dynamics, "of=transitions limits=recursion_limits"),
    "flow_dynamics": kind_of(FlowDynamics, "of=transitions limits=recursion_limits"),
    "state_estimator": kind_of(StateEstimator, "of=inner network"),
    # Their parts
    "flow": kind_of(FlowTransitionModel, "of=predictor measured noise_ratio surprise stride"),
    "flow_map": kind_of(FlowPredictor, "taps predicted offset scale projection network linear about substeps"),
    "law": kind_of(TransitionModel, "of=predictor"),
    "filter": kind_of(DenoisedTransitionModel, "of=predictor noise_ratio"),
    "robust_filter": kind_of(RobustTransitionModel, "of=predictor noise_ratio passes"),
    "map": kind_of(Predictor, "taps predicted offset scale projection network linear about"),
    "taps": kind_of(Taps, "columns ages"),
    "network": kind_of(Network, "units weights"),
    "precise_network": kind_of(PreciseNetwork, "units weights low_weights"),
    "units": kind_of(Units, "centers widths basis=shape odd"),
    "limits": kind_of(RecursionLimits, "low high growth"),
    "season": kind_of(Season, "period profile start"),
    "month": kind_of(MonthSeason, "period calendar anchor effects"),
    "local_clock": kind_of(LocalClock, "calendar end"),
    "counter": kind_of(ResettingCounter, "calendar end by_variable=resets"),
    "reset": kind_of(Reset, "unit length start delay is_local"),
    "effect_removal": kind_of(EffectRemoval, "calendar end by_variable=effects"),
    "calendar_effects": kind_of(CalendarEffects, "effects holidays multiplies usual scale"),
    "calendar_effect": kind_of(Effect, "feature size"),
    "calendar_feature": kind_of(Feature, "anchor=kind label first last"),
    "sentry": kind_of(
        OutlierDetector,
        "scaling=rescale power center noise weights drive spread limit longest longest_stuck follows_shifts",
    ),
    "response": kind_of(ExogenousModel, "of=circumstances network"),
    "metric_network": kind_of(MetricNetwork, "center projection network linear"),
    "direct_network": kind_of(DirectNetwork, "regressors network usual reach share familiar state_range usual_scale"),
    "regressors": kind_of(
        Regressors, "prior seasons shares_seasons calendar effects response lagged centers deviations"
    ),
    "profile": kind_of(
        SeriesProfile, "periods zero sizes relative amount offset closures begins outliers gains least_rows"
    ),
    "closures": kind_of(StructuralZeros, "period places flags"),
    "circumstances": kind_of(ExogenousFeatures, "echoes usual periods"),
    "echo": kind_of(LaggedInput, "column delay smoothing"),
    "events": kind_of(InputSpikes, "center far sudden"),
    "affine": kind_of(Rescale, "offset scale"),
    "power": kind_of(Power, "exponent zero"),
}
_KINDS = {made_by: (kind, tuple(fields.items())) for kind, (made_by, fields) in SCHEMA.items()}
_PLAIN = frozenset([str, int, float, bool, type(None)])  # Most values are, and a call for each would double the time.


def encode(value: Any, arrays: Arrays) -> Any:
    if type(value) in _KINDS:
        kind, fields = _KINDS[type(value)]
        record = {"kind": kind}
        for stored, name in fields:
            part = getattr(value, name)
            record[stored] = part if type(part) in _PLAIN else encode(part, arrays)
        return record
    if isinstance(value, tuple):
        return [item if type(item) in _PLAIN else encode(item, arrays) for item in value]
    if isinstance(value, np.ndarray):
        return arrays.add(value)
    if isinstance(value, bytes):
        return arrays.add_file(value)
    if isinstance(value, Mapping):
        return {"kind": "json", "value": value}
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"{type(value).__name__} is not in the schema")


def decode(value: Any, arrays: Arrays, schema: Mapping[str, Kind] = SCHEMA) -> Any:
    if type(value) is list:
        return tuple([item if type(item) in _PLAIN else decode(item, arrays, schema) for item in value])
    if type(value) in _PLAIN:
        return value
    if (kind := value["kind"]) == "array":
        return arrays.get(value)
    if kind == "file":
        return arrays.contents[value["at"]]
    if kind == "json":
        return value["value"]
    made_by, fields = schema[kind]
    parts = {}
    for stored, part in value.items():
        if stored in fields:
            parts[fields[stored]] = part if type(part) in _PLAIN else decode(part, arrays, schema)
    return made_by(**parts)
