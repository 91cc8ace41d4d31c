"""The jobs of a panel's backtest, as they run in their own processes.

The backtest is split into a part for each of its fits. A fit of several shards is split again, as any panel's is.
"""

import json
from typing import Any, NamedTuple

from pydantic_core import to_json

from rbfcast.core.errors import FitError
from rbfcast.core.options import stored_options
from rbfcast.core.options.backtesting import BacktestOptions
from rbfcast.core.options.parsing import validated
from rbfcast.core.reports.backtest import BacktestResult
from rbfcast.core.series import Series
from rbfcast.forecasting.backtesting.panels import PanelBacktest
from rbfcast.forecasting.backtesting.replay import run_backtest
from rbfcast.forecasting.backtesting.rows import result_of
from rbfcast.forecasting.panels.data import FittedPanel, PanelInput
from rbfcast.forecasting.panels.training import fit_shards
from rbfcast.forecasting.persistence.files import dump, load_panel, load_sent
from rbfcast.selection.cross_validation import Progress, within
from rbfcast_service.jobs import panels
from rbfcast_service.jobs.outcomes import BACKTEST_STEP, Result, ShardResults, Split
from rbfcast_service.schemas.text import encodable


class _Step(NamedTuple):
    """What a part or an assembly of a backtest is stored with."""

    fields: dict[str, int]  # the number of its fit or, for the last assembly, the horizon and the step
    table: bytes
    head: bytes = b""  # of a fit that is split: its panel with no shards yet

    def packed(self) -> bytes:
        return BACKTEST_STEP + json.dumps([self.fields, len(self.table)]).encode() + b"\n" + self.table + self.head

    @classmethod
    def unpacked(cls, data: bytes) -> "_Step":
        line, _, files = data.removeprefix(BACKTEST_STEP).partition(b"\n")
        fields, size = json.loads(line)
        return cls(fields, files[:size], files[size:])


def begin(table: bytes, options: dict[str, Any], tell: Progress) -> Result | Split:
    """Run the backtest of one series, or split that of a panel."""
    if isinstance(sent := load_sent(table), Series):
        return _answer(run_backtest(sent, stored_options(options), validated(BacktestOptions, options), tell))
    backtest = _planned(sent, options)
    schedule = backtest.schedule
    sample = dump(backtest.reference)  # for its schema
    head = _Step({"horizon": schedule.horizon, "step": schedule.step}, sample)
    return Split(head.packed(), [_Step({"fit": fit}, table).packed() for fit in range(schedule.fits)])


def run_fit(task: bytes, options: dict[str, Any], tell: Progress) -> Result | Split:
    """Fit at one cutoff and forecast, or split that fit if it has several shards."""
    step = _Step.unpacked(task)
    backtest = _planned(load_sent(step.table), options)
    head, tasks = backtest.plan(step.fields["fit"], within(tell, 0, 0.5))
    if len(tasks) > 1:
        return Split(step._replace(head=dump(head)).packed(), [dump(shard) for shard in tasks])
    return _windows(backtest, step, fit_shards(head, tasks, within(tell, 0.5, 1)))


def assemble(pieces: ShardResults, options: dict[str, Any]) -> Result:
    """Forecast with a fit whose shards have ended, or score the backtest once all its fits have."""
    step = _Step.unpacked(pieces.head)
    sent = load_sent(step.table)
    if "fit" in step.fields:
        return _windows(_planned(sent, options), step, panels.merged(load_panel(step.head), pieces))
    windows = []
    for data, error in pieces.outcomes:
        if error is not None:
            raise FitError(error.message, error.code)
        windows += json.loads(data)
    levels = validated(BacktestOptions, options).levels
    return _answer(result_of(windows, sent.schema, step.fields["horizon"], step.fields["step"], levels))


def _planned(sent: Series | PanelInput, options: dict[str, Any]) -> PanelBacktest:
    assert not isinstance(sent, Series)
    return PanelBacktest.of(sent, stored_options(options), validated(BacktestOptions, options))


def _windows(backtest: PanelBacktest, step: _Step, fitted: FittedPanel) -> Result:
    return Result(json.dumps(backtest.windows(step.fields["fit"], fitted)).encode())


def _answer(result: BacktestResult) -> Result:
    return Result(to_json(encodable(result), inf_nan_mode="null"))
