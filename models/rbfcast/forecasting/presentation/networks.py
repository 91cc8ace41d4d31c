"""The networks inside a forecaster, each with the scaling that leads to it and the formula of its output."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, cast

import numpy as np
from scipy.special import ndtr

from rbfcast.core.arrays import Floats
from rbfcast.core.quantile_table import SIGNED_Z_GRID
from rbfcast.core.reports.fit import NetworkReport
from rbfcast.core.reports.networks import ExportedNetwork, Output, ScaledVariable, Term
from rbfcast.core.schema import Schema
from rbfcast.learners.composite.calendar_adjusted import CalendarAdjusted
from rbfcast.learners.composite.column_subset import ColumnSubset
from rbfcast.learners.composite.ensemble import Ensemble
from rbfcast.learners.composite.seasonal import Seasonal
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.direct.features import SIGNED, STATE
from rbfcast.learners.direct.forecaster import DirectForecaster, DirectNetwork
from rbfcast.learners.exogenous.effects import ExogenousForecaster, ExogenousModel, LaggedInput
from rbfcast.learners.forecaster import Forecaster, Wrapper
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.flow import FlowPredictor, StateEstimator
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import Recursion
from rbfcast.preprocessing.calendar.adjustment import Adjustment
from rbfcast.preprocessing.calendar.counter import ResettingCounter
from rbfcast.preprocessing.calendar.effect_removal import EffectRemoval
from rbfcast.preprocessing.calendar.effects import CalendarEffects
from rbfcast.preprocessing.calendar.local_clock import LocalClock
from rbfcast.preprocessing.seasons.day_of_month import MonthSeason
from rbfcast.preprocessing.seasons.profiles import Cycle, Season
from rbfcast.preprocessing.transforms import Power, Rescale, Transform
from rbfcast.rbf.network import Network
from rbfcast.rbf.precise_network import PreciseNetwork

_SQUARE = "q = sum((z - centers[j]) ** 2) / (2 * widths[j] ** 2)"
_UNITS = {
    "gaussian": f"exp(-q), where {_SQUARE}",
    "rational": f"(1 + q / 4) ** -4, where {_SQUARE}",
    "multiquadric": f"(1 + 2 * q) ** -0.5, where {_SQUARE}",
    "flat": "prod(z ** centers[j])",
}
_SEASON = "interp(t - start, arange(len(profile)) * period / len(profile), profile, period=period)"
_MONTH = "from_start[the month's open days before t] - from_end[those after t]"

Variables = list[ScaledVariable]


def exported_networks(forecaster: Forecaster, schema: Schema) -> list[ExportedNetwork]:
    """Export the predictors in the order of the report's `networks`, then the input responses that they refer to."""
    variables = [
        ScaledVariable(name=variable.name, column=column, scaling=[])
        for column, variable in enumerate(schema.variables)
    ]
    reports = forecaster.describe()
    walk = _Walk(len(reports))
    found = zip(walk.predictors(forecaster, variables), reports, strict=True)
    return [*(export(about) for export, about in found), *walk.responses]


class _Walk:
    """Walks a forecaster's tree, noting how each wrapper scales the variables. Other wrappers change no formula."""

    def __init__(self, predictors: int) -> None:
        self._first_response = predictors
        self.responses: list[ExportedNetwork] = []

    def predictors(
        self, part: Forecaster, variables: Variables
    ) -> Iterator[Callable[[NetworkReport], ExportedNetwork]]:
        """Yield for each predictor the function that exports it, given its report."""
        if isinstance(part, Recursion):
            yield partial(_predictor, part.predictor, variables)
        elif isinstance(part, Dynamics):
            yield from (partial(_predictor, transition.predictor, variables) for transition in part.transitions)
        elif isinstance(part, StateEstimator):
            yield partial(_flow, part.inner.transitions[0].predictor, variables)
        elif isinstance(part, DirectForecaster):
            zeros = (part.profile.zero, *[0.0] * (len(variables) - 1))
            variables = _scaled(variables, _transform(Rescale(zeros, part.profile.sizes)))
            yield partial(_direct, part.network, variables, self._first_response + len(self.responses))
            if response := part.network.regressors.response:
                self.responses.append(_response(response, variables))
        elif isinstance(part, Ensemble):
            for member in part.members:
                yield from self.predictors(member, variables)
        elif isinstance(part, Wrapper):
            yield from self.predictors(part.inner, self._inside(part, variables))
        else:
            raise TypeError(f"{type(part).__name__} has no export")

    def _inside(self, part: Wrapper, variables: Variables) -> Variables:
        if isinstance(part, ColumnSubset):
            return [variables[column] for column in part.columns]
        if isinstance(part, Transformed):
            return _scaled(variables, _transform(part.transform))
        if isinstance(part, Seasonal):
            return _scaled(variables, [list(map(_cycle, cycles)) for cycles in part.seasons])
        if isinstance(part, CalendarAdjusted):
            return _scaled(variables, _adjustment(part.adjustment, len(variables)))
        if isinstance(part, ExogenousForecaster):
            index = self._first_response + len(self.responses)
            self.responses.append(_response(part.response, variables))
            return _scaled(variables, [[Term(kind="response", formula="x - that network's output", network=index)]])
        return variables


def _scaled(variables: Variables, steps: Sequence[list[Term]]) -> Variables:
    """Append scaling steps to the variables. `steps` may cover only the first of them."""
    added = [*steps, *[[]] * (len(variables) - len(steps))]
    return [variable | {"scaling": variable["scaling"] + more} for variable, more in zip(variables, added, strict=True)]


def _transform(transform: Transform) -> list[list[Term]]:
    if isinstance(transform, Rescale):
        formula = "(x - offset) / (scale or 1); back, x * scale + offset"
        pairs = zip(transform.offset, transform.scale, strict=True)
        return [[Term(kind="affine", formula=formula, offset=float(low), scale=float(size))] for low, size in pairs]
    if not isinstance(transform, Power):
        raise TypeError(f"{type(transform).__name__} has no export")
    if transform.name is None:
        return []
    back = "exp(x)" if transform.name == "log" else "max(x, 0) ** 2"
    formula = f"{transform.name}(max(x - offset, 1e-9)); back, {back} + offset"
    return [[Term(kind=cast(Any, transform.name), formula=formula, offset=float(zero))] for zero in transform.zero]


def _adjustment(adjustment: Adjustment, variables: int) -> list[list[Term]]:
    if isinstance(adjustment, LocalClock):
        formula = "x at the position t + (the zone's offset from UTC at t, in steps) - offset"
        calendar = adjustment.calendar
        offset = adjustment.last_offset / calendar.step
        return [[Term(kind="clock", formula=formula, zone=str(calendar.zone), offset=offset)]] * variables
    if isinstance(adjustment, ResettingCounter):
        return [
            [Term(kind="increments", formula=f"x - x[t - 1], or x at the first step {reset.name}")] if reset else []
            for reset in adjustment.resets
        ]
    if isinstance(adjustment, EffectRemoval):
        return [[_calendar_effects(effects)] if effects else [] for effects in adjustment.effects]
    raise TypeError(f"{type(adjustment).__name__} has no export")


def _calendar_effects(effects: CalendarEffects) -> Term:
    total = "sum(effects[name] * how many such days the step t holds) - offset"
    formula = f"x / exp({total})" if effects.multiplies else f"x - ({total})"
    sizes = {effect.name: effects.scale * effect.size for effect in effects.effects}
    return Term(kind="calendar", formula=formula, effects=sizes, offset=effects.scale * effects.usual)


def _cycle(cycle: Cycle) -> Term:
    if isinstance(cycle, MonthSeason):
        from_start, from_end = cycle.effects.tolist()
        return Term(kind="month", formula=f"x - {_MONTH}", from_start=from_start, from_end=from_end)
    if isinstance(cycle, Season):
        return _season(cycle, f"x - {_SEASON}")
    raise TypeError(f"{type(cycle).__name__} has no export")


def _season(season: Season, formula: str) -> Term:
    period, start = float(season.period), float(season.start)
    return Term(kind="season", formula=formula, period=period, start=start, profile=season.profile.tolist())


def _lagged_input(lagged: LaggedInput) -> Term:
    term = Term(kind="value", formula="x[t - lag]", variable=int(lagged.column), lag=int(lagged.delay))
    if lagged.smoothing == 1:
        return term
    formula = "e[t] = e[t - 1] + (x[t - lag] - e[t - 1]) / smoothing"
    return term | {"kind": "smoothed", "formula": formula, "smoothing": float(lagged.smoothing)}


def _predictor(predictor: Predictor, variables: Variables, about: NetworkReport) -> ExportedNetwork:
    taps, predicted = predictor.taps, predictor.predicted
    return _exported(
        about,
        _scaled(variables, _transform(Rescale(tuple(predictor.offset), tuple(predictor.scale)))),
        [_lagged_input(LaggedInput(column, age)) for column, age in zip(taps.columns, taps.ages, strict=True)],
        np.zeros(len(taps)),
        predictor.projection,
        predictor.network,
        predictor.linear,
        [Output(variable=variable, step=step) for step in range(predictor.rows) for variable in range(predicted)],
    )


def _flow(flow: FlowPredictor, variables: Variables, about: NetworkReport) -> ExportedNetwork:
    """Export a differential equation. Its hidden variables follow the measured ones."""
    hidden = range(flow.predicted - len(variables))
    variables = [
        *variables,
        *(ScaledVariable(name=f"hidden_{number + 1}", column=None, scaling=[]) for number in hidden),
    ]
    exported = _predictor(flow, variables, about)
    for output in exported["outputs"]:
        output["formula"] = f"dx/dt, with t in steps; a step is {flow.substeps} of the classical Runge-Kutta method"
    return exported


def _response(response: ExogenousModel, variables: Variables) -> ExportedNetwork:
    features = response.circumstances
    state = [*map(_lagged_input, features.echoes), *([_season(features.usual, _SEASON)] if features.usual else [])]
    for period in map(float, features.periods):
        state.append(Term(kind="cos", formula="cos(2 * pi * t / period)", period=period))
        state.append(Term(kind="sin", formula="sin(2 * pi * t / period)", period=period))
    outer, outputs = response.network, [Output(variable=0, step=0)]
    return _exported(None, variables, state, outer.center, outer.projection, outer.network, outer.linear, outputs)


def _direct(direct: DirectNetwork, variables: Variables, response: int, about: NetworkReport) -> ExportedNetwork:
    """Export a direct network. Its state comes from the local model of a window, and is described in words."""
    regressors = direct.regressors
    signed = [f"r / sqrt(1 + (r / 4) ** 2), where r is, over the scale, {name}" for name in SIGNED]
    shared = ["the common season"] * regressors.shares_seasons + ["the calendar's effects"] * bool(regressors.effects)
    ranges = zip(STATE, *direct.state_range.tolist(), strict=True)
    clipped = [f"{name}, held within {low!r} and {high!r}" for name, low, high in ranges]
    state = [Term(kind="feature", formula=formula) for formula in (*signed, *clipped, *shared)]
    if regressors.response:
        state.append(Term(kind="feature", formula="that network's output", network=response))
    for lagged, center, deviation in zip(regressors.lagged, regressors.centers, regressors.deviations, strict=True):
        formula = "(x[t - lag] - offset) / scale"
        state.append(_lagged_input(lagged) | {"formula": formula, "offset": center, "scale": deviation})
    state += [Term(kind="feature", formula=f"state[{index}] * state[{len(SIGNED)}]") for index in range(len(SIGNED))]
    formulas = ["(median - base) / scale", "(mean - base) / scale"]
    formulas += [f"(the quantile at {chance:.6g} - median) / scale" for chance in ndtr(SIGNED_Z_GRID)]
    outputs = [Output(variable=0, step=0, formula=formula) for formula in formulas]
    outer = direct.network
    return _exported(about, variables, state, outer.center, outer.projection, outer.network, outer.linear, outputs)


def _exported(
    about: NetworkReport | None,
    variables: Variables,
    state: list[Term],
    center: Floats,
    projection: Floats,
    network: Network,
    linear: Floats,
    outputs: list[Output],
) -> ExportedNetwork:
    """Return one network as plain lists, with its formula. The last row of `linear` is the bias."""
    units = network.units
    formula = "s = state - state_center; output = s @ linear + bias"
    if len(units):
        formula += f" + sum_j {'(k_j(z) - k_j(-z))' if units.odd else 'k_j(z)'} * weights[j]; "
        formula += f"z = s @ projection; k_j(z) = {_UNITS[units.shape]}"
    exported = ExportedNetwork(
        role="response" if about is None else "predictor",
        about=deepcopy(about),  # The caller may change what it is given.
        formula=formula,
        variables=deepcopy(variables),
        state=state,
        state_center=center.tolist(),
        projection=projection.tolist(),
        basis=cast(Any, units.shape),
        odd=bool(units.odd),
        centers=units.centers.tolist(),
        widths=units.widths.tolist(),
        weights=network.weights.tolist(),
        linear=linear[:-1].tolist(),
        bias=linear[-1].tolist(),
        outputs=outputs,
    )
    if isinstance(network, PreciseNetwork):
        exported["low_weights"] = network.low_weights.tolist()
        exported["formula"] += "; add low_weights to weights, and compute each k_j and the sum with 32 digits"
    return exported
