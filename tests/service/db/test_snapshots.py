"""A backup is the database at one moment, and one that release 0.2.0 took across several is repaired."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa

from harness import Database, at_each_backed_up_row
from rbfcast.monitoring.refit_backoff import RefitBackoff
from rbfcast_service.db import feed_handover
from rbfcast_service.db.backups import back_up, restore
from rbfcast_service.db.database import open_database
from rbfcast_service.db.feeds import FeedStore
from rbfcast_service.db.models import ModelStore
from rbfcast_service.db.subjobs import Subjobs
from rbfcast_service.db.tables import heartbeats, metadata, models, receipts
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.jobs.reconciler import Reconciler
from rbfcast_service.jobs.slots import Slots
from rbfcast_service.schemas.feed import FeedUpdate, IdempotencyRecord, Page
from rbfcast_service.schemas.models import Progress
from rbfcast_service.settings import Settings
from stored import MODEL, SUBMISSION, add


def settings_of(database):
    return Settings(data_dir=database.file.parent, database_url=database.url or None)


def contents(engine):
    with engine.connect() as connection:
        tables = [table for table in metadata.sorted_tables if table is not heartbeats]
        return {table.name: sorted(map(repr, connection.execute(sa.select(table)))) for table in tables}


def publish(store, model_id):
    store.jobs.publish(model_id, b"model", MODEL.input, MODEL.report, 1)


def take_reading(store, model_id):
    feeds = FeedStore(store.engine)
    feeds.open(model_id, MODEL.input["points"])
    feed = feeds.get(model_id)
    page = Page(feed.points // 2, b"%d" % feed.points, False)
    entry = FeedUpdate(b"journal", [page], feed.points + 1, False, 0, False)
    assert feeds.write(feed, entry, "writer", (f"key {feed.points}", IdempotencyRecord("readings", feed.points)))


def queue_refit(store, model_id):
    def begin(connection, refit_id):
        feed_handover.begin(connection, refit_id, feed, RefitBackoff(1, 0))

    feed = FeedStore(store.engine).get(model_id)
    return store.add(SUBMISSION, begin, 100).id


def life_of_a_feed(store, first):
    """Make one change at each step, and yield its name."""
    take_reading(store, first)
    yield "first reading"
    second = queue_refit(store, first)
    yield "refit queued"
    take_reading(store, first)
    yield "reading during the refit"
    publish(store, second)
    yield "refit ended"
    take_reading(store, second)
    yield "reading after the refit"
    third = queue_refit(store, second)
    yield "second refit queued"
    publish(store, third)
    yield "second refit ended"
    store.delete(second)
    yield "first refit deleted"
    store.delete(third)
    yield "second refit deleted"


def life_of_a_panel(store, panel):
    splits = Subjobs(store, lambda *_: None)
    splits.split(panel, b"head", [b"task"] * 3)
    yield "split"
    for number in (1, 2, 3):
        splits.advance(panel)
        yield f"part {number} queued"
        store.jobs.publish_result(f"{panel}.{number}", b"part", 1)
        yield f"part {number} ended"
    splits.advance(panel)
    yield "assembly queued"
    publish(store, panel)
    yield "ended"


def life_of_a_service(store, first, panel):
    for _ in range(12):
        take_reading(store, first)
        yield
    store.jobs.begin(panel, Progress(fraction=0, stage="starting"), 1)
    yield
    store.jobs.begin(panel, Progress(fraction=0, stage="starting"), 2)
    yield
    yield from life_of_a_feed(store, first)
    yield from life_of_a_panel(store, panel)
    for _ in range(3):
        keyed = add(store, idempotency=("key", "body"))
        yield
        store.delete(keyed)
        yield


@pytest.mark.parametrize("pace", [1, 2, 3, 5, 8])
def test_a_backup_is_the_database_at_one_moment_and_no_writer_waits(database, tmp_path, pace):
    store = ModelStore(open_database(settings_of(database)))
    first, panel = add(store), add(store)
    publish(store, first)
    steps = life_of_a_service(store, first, panel)
    for _ in range(10):
        next(steps)
    moments = [contents(store.engine)]

    def write(_):  # In the backup's own thread, so a writer that had to wait for it would fail.
        for _ in zip(range(pace), steps, strict=False):
            moments.append(contents(store.engine))

    with at_each_backed_up_row(write):
        back_up(settings_of(database), tmp_path / "copy")
    restored = settings_of(Database(tmp_path / "restored", database.cluster))
    restore(restored, tmp_path / "copy")
    engine = open_database(restored)
    assert len(moments) > 2
    assert contents(engine) in moments
    engine.dispose()
    store.engine.dispose()


def torn_backup(early, late, count, file):
    """Write what release 0.2.0 did if it copied `count` models at one moment and the rest at a later one."""
    shutil.copyfile(late, file)
    with closing(sqlite3.connect(file, isolation_level=None)) as torn:
        torn.executescript("PRAGMA foreign_keys = ON; PRAGMA user_version = 0")
        torn.execute("ATTACH ? AS early", [str(early)])
        [(last,)] = torn.execute("SELECT number FROM early.models ORDER BY number LIMIT 1 OFFSET ?", [count - 1])
        torn.execute("DELETE FROM main.models WHERE number <= ?", [last])
        torn.execute("INSERT INTO main.models SELECT * FROM early.models WHERE number <= ?", [last])
        for table in ("blobs", "feeds", "pages", "receipts"):
            copied = "SELECT id FROM early.models WHERE number <= ?"
            torn.execute(f"INSERT INTO main.{table} SELECT * FROM early.{table} WHERE model_id IN ({copied})", [last])
        torn.execute(f"REPLACE INTO main.events SELECT * FROM early.events WHERE owner IN ({copied})", [last])
    return file


def record_life(folder, life, succeeded):
    """Return the first model's id, and a backup from each step of its life."""
    settings = Settings(data_dir=folder / "data")
    store = ModelStore(open_database(settings))
    first = add(store)
    if succeeded:
        publish(store, first)
    files = {"start": folder / "start"}
    back_up(settings, files["start"])
    for step in life(store, first):
        files[step] = folder / step
        back_up(settings, files[step])
    return first, files


@pytest.fixture(scope="module")
def feed_backups(tmp_path_factory):
    return record_life(tmp_path_factory.mktemp("feed"), life_of_a_feed, succeeded=True)


@pytest.fixture(scope="module")
def panel_backups(tmp_path_factory):
    return record_life(tmp_path_factory.mktemp("panel"), life_of_a_panel, succeeded=False)


def restored_store(file, folder):
    restore(Settings(data_dir=folder), file)
    return ModelStore(open_database(Settings(data_dir=folder)))


@pytest.mark.parametrize(
    ("early", "late", "readings"),
    [
        ("start", "refit queued", 1),
        ("start", "reading after the refit", 3),
        ("first reading", "refit queued", 1),
        ("refit queued", "refit ended", 2),
        ("reading during the refit", "second refit queued", 3),
        ("refit queued", "first refit deleted", 3),
        ("refit ended", "first refit deleted", 3),
        ("refit ended", "second refit deleted", 2),
    ],
)
def test_a_torn_backup_restores_one_feed_with_every_reading_that_it_holds(
    feed_backups, tmp_path, early, late, readings
):
    first, files = feed_backups
    store = restored_store(torn_backup(files[early], files[late], 1, tmp_path / "torn"), tmp_path / "data")
    for model_id in store.jobs.backlog():
        publish(store, model_id)
    feeds = FeedStore(store.engine)
    feed = feeds.get(first)
    while feed.successor:
        feed = feeds.get(feed.successor)
    assert (feed.model_id, feed.points) == (store.find("n").id, MODEL.input["points"] + readings)
    with store.engine.connect() as connection:
        assert set(connection.scalars(sa.select(receipts.c.model_id))) <= {feed.model_id}


def test_an_earlier_backup_that_is_not_torn_restores_unchanged(feed_backups, tmp_path):
    _, files = feed_backups
    for step, file in files.items():
        earlier = torn_backup(file, file, 1, tmp_path / f"{step}.backup")
        original = sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool)
        assert contents(restored_store(earlier, tmp_path / step).engine) == contents(original)


def make_round(store):
    """Make a reconciler's round, and return the jobs that are queued after it."""
    queue = FitQueue(store.engine)
    Reconciler("worker", Subjobs(store, queue.enqueue), queue, Slots(1)).make_round(trust_silence=True)
    return queue.known()


@pytest.mark.parametrize(("late", "count"), [("ended", 2), ("ended", 3), ("ended", 4), ("assembly queued", 3)])
def test_a_panel_whose_steps_are_torn_starts_again(panel_backups, tmp_path, late, count):
    panel, files = panel_backups
    store = restored_store(
        torn_backup(files["part 2 queued"], files[late], count, tmp_path / "torn"), tmp_path / "data"
    )
    assert make_round(store) == {panel}
    assert Subjobs(store, None).parents() == set()


def test_a_panel_whose_steps_are_whole_goes_on(panel_backups, tmp_path):
    panel, files = panel_backups
    assert make_round(restored_store(files["part 2 queued"], tmp_path)) == {f"{panel}.2"}


def test_a_round_of_planning_is_replaced_once_by_the_steps_that_its_assembly_gives(database):
    store = ModelStore(open_database(settings_of(database)))
    panel, queued = add(store), []
    splits = Subjobs(store, lambda _, job_id: queued.append(job_id.removeprefix(panel)))
    splits.split(panel, b"head", [b"step"], "training")
    splits.advance(panel)
    store.jobs.publish_result(f"{panel}.training-1", b"network", 1)
    splits.advance(panel)
    assert store.job(panel)[1].progress.stage == "training, 1 of 1 parts done"
    assert splits.outcomes(panel) == [(b"network", None)]

    splits.split(f"{panel}.training-2", b"head", [b"task"])
    splits.advance(panel)
    store.jobs.publish_result(f"{panel}.1", b"part", 1)
    for repeated in (panel, f"{panel}.training-2"):  # Any job may run twice.
        splits.split(repeated, b"head", [b"other"] * 2)
    assert not store.jobs.publish_result(f"{panel}.training-1", b"network", 1)
    splits.advance(panel)
    assert queued == [".training-1", ".training-2", ".1", ".2"]
    assert splits.outcomes(panel) == [(b"part", None)]
    store.engine.dispose()


def test_a_torn_panel_that_is_restored_succeeds(service, tiny, launch, tmp_path):
    table = {"unique_id": np.repeat(range(3), 60).tolist(), "y": tiny["series"] * 3}
    panel = service.fit(tiny | {"series": table})["id"]
    back_up(Settings(data_dir=service.database.parent), tmp_path / "torn")
    with closing(sqlite3.connect(tmp_path / "torn")) as torn, torn:  # Other tests' models are left out.
        torn.executescript("PRAGMA foreign_keys = ON; PRAGMA user_version = 0")
        torn.execute("DELETE FROM models WHERE id != ?", [panel])
        torn.execute("DELETE FROM blobs WHERE kind = 'model'")
        torn.execute("UPDATE models SET status = 'running', finished_at = NULL")
        columns = "status, created_at, progress, options, input, attempts"
        torn.execute(
            f"INSERT INTO models (id, parent, kind, {columns}) SELECT id || '.1', id, 'part', {columns} FROM models"
        )
    restore(Settings(data_dir=tmp_path / "data"), tmp_path / "torn")
    server = launch("serve").ready()
    assert server.ended(panel)["status"] == "succeeded"
    assert "Traceback" not in server.log


def test_a_bad_record_fails_its_own_fit_and_the_reconciler_goes_on(tmp_path):
    store = ModelStore(open_database(Settings(data_dir=tmp_path)))
    damaged, orphaned, sound = add(store), add(store), add(store, replace(SUBMISSION, name="sound"))
    for panel in (damaged, orphaned):
        Subjobs(store, None).split(panel, b"head", [b"task"] * 2)
    with store.engine.begin() as connection:
        connection.execute(models.update().where(models.c.id == f"{damaged}.3").values(error=["garbage"]))
        connection.execute(models.delete().where(models.c.id == orphaned))
        connection.exec_driver_sql("INSERT INTO heartbeats VALUES ('other', 1, 10, 'garbage')")
    assert sound in make_round(store)
    assert store.find(damaged).status == "failed"
    assert Subjobs(store, None).parents() == set()
