"""A panel's planning in rounds of jobs gives the plan that one process makes."""

import signal

import numpy as np
import pytest

import rbfcast
from rbfcast.core.notices import Notice
from rbfcast.core.options import FitOptions, Limits, ReadOptions
from rbfcast.forecasting.panels import training
from rbfcast.forecasting.panels.planning_steps import SCREENED_ROWS
from rbfcast.forecasting.panels.shards import SHARD_SERIES
from rbfcast.forecasting.persistence.files import dump, load_panel, load_task
from rbfcast.reading.long_form import read_series_or_panel
from rbfcast_service.compute.faults import InternalError
from rbfcast_service.jobs.child import attempt_fit
from rbfcast_service.jobs.outcomes import ShardResults
from samples import noise


def done(*job):
    outcome = attempt_fit(*job)
    assert not isinstance(outcome, InternalError), outcome.trace
    return outcome


@pytest.mark.parametrize("sample", [3, 400], ids=["table", "read"])
def test_rounds_give_the_same_plan_though_a_step_of_each_crashes(monkeypatch, sample):
    monkeypatch.setattr(training, "SHARD_SERIES", 1)
    monkeypatch.setattr(training, "_SAMPLE", sample)
    values = noise((5, 200))
    values[3] = np.sin(np.arange(200) / 3)
    options = FitOptions(horizon=2)
    table = {"unique_id": np.repeat(range(5), 200).tolist(), "y": values.ravel().tolist()}
    sent = read_series_or_panel(table, None, ReadOptions(), Limits())
    stored, rounds = dump(sent), []

    split = done(stored, options.given(), lambda _: None)
    while split.round:
        rounds.append((split.round, len(split.tasks)))
        outcomes = [(done(task, options.given(), None, "part").data, None) for task in split.tasks[1:]]
        crashed = split.tasks[0], Notice("fit_crashed", "it died")
        split = done(ShardResults(split.head, [crashed, *outcomes], stored), options.given(), None, "assembly")

    panel, tasks = training.plan_fit(sent, options, lambda *_: None)
    assert rounds == [("screening", 5), ("training", 2)]
    assert [task.sent.ids for task in map(load_task, split.tasks) if task.own] == [("3",)]
    assert split.tasks == [*map(dump, tasks)]
    assert load_panel(split.head).report | {"fit_seconds": 0} == panel.report | {"fit_seconds": 0}


@pytest.mark.long(25)
def test_a_worker_killed_in_each_round_leaves_the_fit_as_it_would_have_been(launch, until):
    # Enough series for four shards, and enough long ones among them to be screened in two steps.
    lengths = [SCREENED_ROWS] * (SHARD_SERIES + 1) + [12] * (2 * SHARD_SERIES)
    table = {"unique_id": np.repeat(range(len(lengths)), lengths).tolist(), "y": noise(sum(lengths)).tolist()}
    server = launch("serve", "--workers", "0").ready()
    model_id = server.submit({"series": table, "horizon": 2})

    def steps(round_name, status):
        query = "SELECT id FROM models WHERE id LIKE ? AND status = ?"
        return [step for (step,) in server.sql(query, f"{model_id}.{round_name}-%", status)]

    finished = []
    for round_name in ("screening", "training"):
        worker = launch("worker").ready()
        until(lambda name=round_name: steps(name, "succeeded") and steps(name, "running"))
        worker.stop(signal.SIGKILL)
        assert not [step for step in finished if f"Part {step}:" in worker.log]
        finished = steps(round_name, "succeeded")
        assert finished, "the round had ended before the kill"

    worker = launch("worker")
    model, local = server.ended(model_id), rbfcast.fit(table, horizon=2)
    assert not [step for step in finished if f"Part {step}:" in worker.log]
    assert model["report"] | {"fit_seconds": 0} == local.report | {"fit_seconds": 0}
    ids = ["0", str(len(lengths) - 1)]
    assert server.predict(model_id, id=ids, level=80)["items"] == local.predict(id=ids, level=80).to_dict()["items"]
    assert server.sql("SELECT id FROM models") == [(model_id,)]
    assert "Traceback" not in server.log + worker.log
