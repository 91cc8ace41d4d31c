"""What a fit needs of its series and options, checked before any work is done."""

import numpy as np

from rbfcast.core.embedding import Embedding
from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import MIN_POINTS, FitOptions, Limits, checked_horizon
from rbfcast.core.series import Series
from rbfcast.rbf.centers.kohonen_ols import EPOCHS
from rbfcast.rbf.centers.training import MOST_UNITS

_DEFAULT_HORIZON = 100  # steps, or a tenth of the series, or half of a run


def default_horizon(series: Series, options: FitOptions) -> int:
    """Unless the options give one."""
    steps = min(len(series) // 10, series.typical_run // 2, _DEFAULT_HORIZON)
    return options.horizon or series.planned or max(steps, options.lead or 1)


def least_rows(options: FitOptions) -> int:
    """That one sample of the given embedding stretches over."""
    return Embedding(options.dimension or (2 if options.delay else 1), options.delay or 1).span + (options.lead or 1)


def check(series: Series, options: FitOptions) -> None:
    """Refuse whatever can be refused without fitting."""
    counts = series.observed[:, : series.schema.targets].sum(axis=0)
    need, have = max(MIN_POINTS, 2 * least_rows(options)), int(counts.min())
    context = quoted(series.schema.variables[counts.argmin()].name) if len(series.schema.sources) > 1 else "series"
    if have < need:
        given = [f"{name} {value}" for name in ("dimension", "delay", "lead") if (value := getattr(options, name))]
        cause, remedy = (" with ".join(given), " or lower those") if need > MIN_POINTS else ("a fit", "")
        raise InputError(
            f"{context} has {counted(have, 'value')}; {cause} needs at least {need}, so send more{remedy}",
            "series_too_short",
        )
    if series.joins and series.typical_run < (need := 2 * least_rows(options)):
        raise InputError(
            f"a typical run has {counted(series.typical_run, 'value')}; this fit needs at least {need}, so send longer "
            "runs, or check run_column",
            "series_too_short",
        )
    if series.joins and (series.scored & (series.rows_into_run >= series.longest_state)).sum() < MIN_POINTS // 2:
        raise InputError("the runs have too few values after their first rows; send more", "series_too_short")
    if options.season and len(series) < 2 * (period := max(options.season)):
        raise InputError(
            f"series has {len(series)} values; season {period:g} needs at least {np.ceil(2 * period):.0f}, so send "
            "more or leave it out",
            "series_too_short",
        )


def option_notices(options: FitOptions) -> list[Notice]:
    if (options.centers or 0) <= MOST_UNITS:
        return []
    message = f"centers is {options.centers:,}, but a paper's network has at most {MOST_UNITS:,} units."
    return [Notice("centers_limited", message)]


def check_cost(series: Series, options: FitOptions, limits: Limits) -> None:
    """Refuse options that would hold a shared machine for too long. The estimate is good to a factor of ten."""
    checked_horizon(options.horizon or series.planned or 1, limits.horizon)
    rows, dimension = min(len(series), 20_000), options.dimension or 24
    dimension *= series.values.shape[1] if options.dimension else 1  # a given one holds for every variable
    centers, prototypes = min(options.centers or 120, MOST_UNITS, rows), 0
    if options.method == "kohonen_ols":
        prototypes = min(options.prototypes or 2 * centers, rows)
    competing = prototypes * (dimension * (options.epochs or EPOCHS) + 2 * centers)
    if (work := rows * (centers * (centers + dimension) + competing)) > limits.work:
        costly = [
            f"{name} {value}"
            for name in ("centers", "dimension", "prototypes", "epochs")
            if (value := getattr(options, name))
        ]
        raise InputError(
            f"{', '.join(costly) or 'a fit'} on {len(series):,} values would take about {work:.0e} multiplications a "
            f"network; the limit is {limits.work:.0e}, so lower them",
            "fit_too_costly",
        )
