"""Format 2, which release 0.2 wrote. Most of its records are those of format 3.

A model nested its stages, and a panel had another kind of pooled network. That one is dropped: until the panel is
refitted, each pooled series is forecast by its local model, from the seasons and the inputs' effects that were stored.

A feed keeps its readings, scores and events. It had another detector, so its next reading makes one from those.
"""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.schema import Schema
from rbfcast.forecasting.panels.data import PanelShared
from rbfcast.forecasting.panels.error_classes import ErrorClasses
from rbfcast.forecasting.panels.global_model import Conventions, GlobalModel
from rbfcast.forecasting.persistence import format_3
from rbfcast.forecasting.persistence.container import Arrays
from rbfcast.forecasting.persistence.format_3 import kind_of
from rbfcast.learners.direct.regressors import Regressors
from rbfcast.learners.direct.training import untrained_network
from rbfcast.learners.exogenous.effects import ExogenousFeatures, ExogenousModel, LaggedInput
from rbfcast.monitoring.state import MonitorState, Thresholds
from rbfcast.rbf.metric_learning import MetricNetwork
from rbfcast.rbf.network import Network
from rbfcast.reading.ahead import FORMAT_2_HOLIDAYS

_SEASON_PRIOR = 1.0, 0.25, np.inf, 1.0  # of a series' multiple of the common season, as release 0.2 had it


def decode(manifest: Any, arrays: Arrays) -> Any:
    return format_3.decode(_upgraded(manifest), arrays, _SCHEMA)


def _schema(**fields: Any) -> Schema:
    """Return a schema that is marked so that its column of holidays goes on as it was trained."""
    schema = Schema(**fields)
    return replace(schema, reading={**schema.reading, FORMAT_2_HOLIDAYS: True}) if schema.holidays else schema


def _response(
    of: ExogenousFeatures, center: Floats, scales: Floats, network: Network, linear: Floats
) -> ExogenousModel:
    """Return a response, whose metric was one scale for each feature."""
    return ExogenousModel(
        of, MetricNetwork(center, np.diag(scales)[:, scales > 0], network, np.append(linear, 0)[:, None])
    )


def _thresholds(glaring: Floats, **fields: Any) -> Thresholds:
    return Thresholds(outlier_limits=glaring, glaring=glaring, **fields)


def _monitor_state(judge: Any, **fields: Any) -> MonitorState:
    return MonitorState(detectors=(), pause=judge.block, **fields)


def _panel_shared(schema: Schema, calendar: Any, pools: tuple[Any, ...], horizon: int, options: Any) -> PanelShared:
    return PanelShared(schema, calendar, tuple(_global_model(pool, schema) for pool in pools), horizon, options)


def _global_model(pool: Any, schema: Schema) -> GlobalModel:
    habits, effects = pool.habits, pool.habits.effects
    inputs = range(schema.predicted, len(schema.variables))
    seasons = tuple(replace(season, start=season.start + 1) for season in habits.seasons)  # They counted from step 1.
    priors = [_SEASON_PRIOR] if seasons else []
    priors += [(mean, variance, np.inf, 1.0) for mean, variance in zip(effects.means, effects.variances, strict=True)]
    regressors = Regressors(
        prior=np.array(priors, float).reshape(-1, 4).T.copy(),
        seasons=seasons,
        shares_seasons=bool(seasons),
        lagged=tuple(map(LaggedInput, inputs)),
        centers=(0.0,) * len(inputs),
        deviations=(1.0,) * len(inputs),
    )
    conventions = Conventions(habits.periods, habits.calendar, np.append([np.nan] * schema.predicted, effects.sizes))
    ranges = np.hstack([np.zeros((2, schema.predicted)), effects.limits])
    return GlobalModel(conventions, untrained_network(regressors), ranges, pool.bands, ErrorClasses((pool.errors,)))


_SCHEMA = format_3.SCHEMA | {
    "schema": kind_of(_schema, "variables reading categories"),
    "response": kind_of(_response, "of center scales network linear"),
    "journal": kind_of(
        _monitor_state,
        "rows standards=thresholds judge first points read calendar stale_since last_event wait numbering averaged",
    ),
    "standards": kind_of(_thresholds, "wear=drift wild glaring optimism"),
    "judge": kind_of(SimpleNamespace, "block"),
    "commons": kind_of(_panel_shared, "schema calendar pools horizon options"),
    "pool": kind_of(SimpleNamespace, "habits bands errors"),
    "habits": kind_of(SimpleNamespace, "periods calendar seasons effects"),
    "effects": kind_of(SimpleNamespace, "means variances sizes limits"),
}


def _upgraded(value: Any) -> Any:
    """Return the same tree, with each model in it converted to format 3."""
    if isinstance(value, list):
        return [_upgraded(item) for item in value]
    if isinstance(value, dict) and value["kind"] == "model":
        return _with_true_dates(_with_stages(value))
    if isinstance(value, dict) and value["kind"] in ("members", "member", "task"):
        return {name: _upgraded(part) for name, part in value.items()}
    return value


def _with_stages(model: dict[str, Any]) -> dict[str, Any]:
    """Unnest a model's forecaster: bounds, around a growth limit, around a cleaner (unless it came from format 1)."""
    bounds = model["forecaster"]
    growth = bounds["of"]
    forecaster = growth["of"]
    cleaner = {"kind": "cleaner"}
    if forecaster["kind"] == "screening":
        cleaner |= {"by_variable": forecaster["by_variable"], "events": forecaster["events"]}
        forecaster = forecaster["of"]
    limits = {name: growth[name] for name in ("low", "high", "points")}
    limits |= {"kind": "forecast_limits", "minimum": bounds["minimum"], "maximum": bounds["maximum"]}
    return model | {"cleaner": cleaner, "forecaster": forecaster, "limits": limits}


def _with_true_dates(model: dict[str, Any]) -> dict[str, Any]:
    """Reset the monitor's dates, which each batch moved on twice for a panel's series with its own networks."""
    feed, trained = model["journal"], model["history"]["calendar"]
    if feed is None or feed["calendar"] is None or trained is None:
        return model
    return model | {"journal": feed | {"calendar": feed["calendar"] | {"last": trained["last"]}}}
