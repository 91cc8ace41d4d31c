"""Reading a request for a fit or a backtest, and checking it before it is queued."""

import hashlib
import json
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from rbfcast.core.errors import InputError
from rbfcast.core.options import Limits, ReadOptions, check_text, parse_options
from rbfcast.core.options.backtesting import parse_backtest_options
from rbfcast_service.compute.intake.bodies import File, Values, data_and_fields
from rbfcast_service.compute.intake.fields import Checked, validated
from rbfcast_service.compute.intake.raw_request import RawRequest, with_charset
from rbfcast_service.schemas.models import FitControls, JobControls
from rbfcast_service.schemas.submission import Kind, Submission
from rbfcast_service.schemas.text import texts

if TYPE_CHECKING:
    from rbfcast.core.series import Series
    from rbfcast.reading.long_table import LongTable


@dataclass(frozen=True)
class FitRequest:
    submission: Submission
    wait: float
    fingerprint: str  # of what was asked, not of the bytes: a form's boundary changes on each retry


def read_fit(raw_request: RawRequest, limits: Limits) -> FitRequest:
    from rbfcast.core.series import Series
    from rbfcast.forecasting.panels.training import check_panel
    from rbfcast.reading.long_form import read_series_or_panel
    from rbfcast.selection.requirements import check, check_cost

    source, controls, fields = _job_fields(raw_request, limits, FitControls)
    if controls.keep and controls.name is None:
        raise InputError("keep counts the fits of a name; give name too, or leave it out", "conflicting_options")
    fit_options, read_options = parse_options(fields)
    if isinstance(series := source.read(read_series_or_panel, read_options, limits, fit_options.horizon), Series):
        check(series, fit_options)
        check_cost(series, fit_options, limits)
    else:
        check_panel(series, fit_options, limits)
    return _request(
        "fit",
        series,
        controls,
        fit_options.given() | controls.model_dump(include={"keep"}, exclude_none=True),
        read_options,
    )


def read_backtest(raw_request: RawRequest, limits: Limits) -> FitRequest:
    from rbfcast.forecasting.backtesting.replay import check_backtest
    from rbfcast.forecasting.backtesting.rereading import read_for_backtest

    source, controls, fields = _job_fields(raw_request, limits, JobControls)
    backtest_options, fit_options, read_options = parse_backtest_options(fields)
    read = partial(read_for_backtest, fit_options=fit_options, backtest_options=backtest_options)
    series = source.read(read, read_options, limits, fit_options.horizon)
    check_backtest(series, fit_options, backtest_options, limits)
    return _request("backtest", series, controls, fit_options.given() | backtest_options.given(), read_options)


def _job_fields(
    raw_request: RawRequest, limits: Limits, kind: type[Checked]
) -> tuple[Values | File, Checked, dict[str, Any]]:
    """Return a job's data, its controls, and its other options."""
    source, fields = data_and_fields(raw_request, limits)
    controls = validated(kind, {key: fields.pop(key) for key in kind.model_fields if key in fields})
    if isinstance(source, File):
        fields = with_charset(fields, source.charset)
    return source, controls, fields


def _request(
    kind: Kind, series: "Series | LongTable", controls: JobControls, given: dict[str, Any], read_options: ReadOptions
) -> FitRequest:
    from rbfcast.forecasting.persistence.files import dump

    summary = series.summary()
    for name, part in summary.items():  # It is listed with the model, and may quote a file's header.
        for text in texts(part):
            check_text(f"the {name}", text, "invalid_input")
    options = given | read_options.model_dump(mode="json", exclude_defaults=True)
    submission = Submission(controls.name, options, summary, dump(series), kind)
    # A fit's fingerprint has no kind in it, so that those already stored still match.
    kinds = [] if kind == "fit" else [kind]
    asked = json.dumps([submission.name, submission.options, *kinds], sort_keys=True).encode()
    return FitRequest(submission, controls.wait, hashlib.sha256(asked + submission.series).hexdigest())
