"""The three jobs of a panel's fit, as they run in their own processes."""

import json
from dataclasses import asdict

from rbfcast.notices import Notice
from rbfcast.options import FitOptions
from rbfcast.panel_data import FittedPanel, Sent
from rbfcast.panels.reporting import Tally
from rbfcast.panels.training import Done, assembled, performed, planned
from rbfcast.selection.trials import Progress, within
from rbfcast.storage.files import dump, load_panel, load_task
from rbfcast_service.jobs.outcomes import Fitted, Pieces, Result, Split


def begin(sent: Sent, options: FitOptions, tell: Progress) -> Fitted | Split:
    """One that is a single task is not worth splitting."""
    panel, tasks = planned(sent, options, within(tell, 0, 0.1))
    if len(tasks) > 1:
        return Split(dump(panel), [dump(task) for task in tasks])
    return _fitted(assembled(panel, [performed(tasks[0], within(tell, 0.1, 1))]))


def fit_part(task: bytes, tell: Progress) -> Result:
    part, tally = performed(load_task(task), tell)
    return Result(json.dumps(asdict(tally)).encode() + b"\n" + part)


def assemble(pieces: Pieces) -> Fitted:
    def done(result: bytes) -> Done:
        tally, _, part = result.partition(b"\n")
        return part, Tally(**json.loads(tally))

    outcomes = [one if isinstance(one, Notice) else done(one) for one in pieces.outcomes]
    return _fitted(assembled(load_panel(pieces.head), outcomes))


def _fitted(panel: FittedPanel) -> Fitted:
    return Fitted(dump(panel), panel.input, panel.report)
