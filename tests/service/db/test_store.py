import asyncio
import math
import secrets
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from rbfcast.core.errors import InputError
from rbfcast.core.notices import Notice
from rbfcast_service.db import cache, schema
from rbfcast_service.db.database import UNAVAILABLE, connect, migrate, open_database
from rbfcast_service.db.feeds import FeedStore
from rbfcast_service.db.idempotency import digest_of
from rbfcast_service.db.keys import ensure_key, stored_key
from rbfcast_service.db.models import ModelStore
from rbfcast_service.db.postgres import end_stalled_sessions
from rbfcast_service.db.records import QUEUED
from rbfcast_service.db.schema import VERSION_TABLES
from rbfcast_service.db.statistics import read_statistics
from rbfcast_service.db.tables import metadata, models
from rbfcast_service.errors import ModelDamagedError, ModelNotFoundError, QueueFullError, StartupError
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.schemas.feed import FeedUpdate
from rbfcast_service.schemas.models import ModelQuery, Progress
from rbfcast_service.services.repository import ModelRepository
from rbfcast_service.settings import Settings
from stored import MODEL, SUBMISSION, add

on_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


def at_once(action, count=8):
    barrier = threading.Barrier(count)

    def run(_):
        barrier.wait()
        return action()

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))


def test_any_folder_can_hold_the_data(tmp_path):
    folder = tmp_path / "my data? 100%41 #é"
    engine = open_database(Settings(data_dir=folder, database_url=None))
    ModelStore(engine).add(SUBMISSION, FitQueue(engine).enqueue, 1)
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == [
        folder.name,
        "rbfcast.sqlite",
        "rbfcast.sqlite-reserve",
    ]


def test_the_newest_migration_is_the_one_that_a_start_looks_for():
    assert ScriptDirectory(str(Path(schema.__file__).with_name("migrations"))).get_current_head() == schema.HEAD


def test_a_name_is_found_without_going_through_the_other_models(tmp_path):
    store, steps = ModelStore(open_database(Settings(data_dir=tmp_path, database_url=None))), []
    wanted = add(store)
    store.jobs.publish(wanted, b"", MODEL.input, MODEL.report, 1)
    with store.engine.begin() as connection:
        row = connection.execute(sa.select(models)).one()._asdict() | {"number": None, "name": "other"}
        connection.execute(models.insert(), [row | {"id": str(number)} for number in range(2000)])
    sa.event.listen(store.engine, "checkout", lambda raw, *_: raw.set_progress_handler(lambda: steps.append(1), 1))
    assert (store.find("n").id, store.awaited("n")) == (wanted, None)
    assert 0 < len(steps) < 2000


@pytest.mark.parametrize("earlier", [None, "0001"])
def test_a_new_database_and_an_upgraded_one_have_the_tables_that_the_code_uses(settings, database, earlier):
    if earlier:
        database.file.parent.mkdir()
        migrate(connect(settings), earlier)
    open_database(settings).dispose()
    with database.engine.connect() as connection:
        is_postgresql = bool(database.cluster)  # On SQLite, Alembic takes an empty default for a difference.
        options = {"version_table": VERSION_TABLES[connection.dialect.name], "compare_server_default": is_postgresql}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == schema.HEAD
    assert database.sql("SELECT id, last_number FROM event_counter") == [(1, 0)]


def test_a_model_and_its_job_are_stored_together_or_not_at_all(store, database):
    queue = FitQueue(store.engine)

    def enqueue_then_fail(connection, model_id):
        queue.enqueue(connection, model_id)
        raise RuntimeError

    with pytest.raises(RuntimeError):
        store.add(SUBMISSION, enqueue_then_fail, 1)
    kept = store.add(SUBMISSION, queue.enqueue, 1)
    with pytest.raises(QueueFullError):
        store.add(SUBMISSION, queue.enqueue, 1)
    with database.engine.connect() as connection:
        for query in ("id FROM models", "model_id FROM blobs", "workflow_uuid FROM workflow_status"):
            assert connection.scalars(sa.text(f"SELECT {query}")).all() == [kept.id]


def test_only_the_first_result_counts(store):
    model_id = add(store)
    assert store.jobs.publish(model_id, b"first", MODEL.input, MODEL.report | {"useful_steps": 1}, 1)
    published = store.find(model_id)
    assert not store.jobs.publish(model_id, b"second", MODEL.input, MODEL.report | {"useful_steps": 2}, 1)
    assert not store.jobs.fail(model_id, Notice(code="late", message="late"))
    assert not store.jobs.advance(model_id, Progress(fraction=0.5, stage="late"))
    assert not store.jobs.requeue(model_id)
    assert (store.find(model_id), store.read(model_id, "model")) == (published, b"first")


def test_a_late_result_does_not_revive_a_deleted_model(store):
    model_id = add(store)
    store.delete(model_id)
    assert not store.jobs.publish(model_id, b"late", MODEL.input, MODEL.report, 1)
    for kind in ("series", "model"):
        with pytest.raises(ModelNotFoundError):
            store.read(model_id, kind)


def test_a_database_from_a_later_version_is_refused(store, settings, database):
    database.sql(f"UPDATE {VERSION_TABLES[store.engine.dialect.name]} SET version_num = '9999'")
    with pytest.raises(StartupError, match="newer rbfcast"):
        open_database(settings)


def test_of_simultaneous_results_one_is_published(store):
    model_id = add(store)
    assert sum(at_once(lambda: store.jobs.publish(model_id, b"model", MODEL.input, MODEL.report, 1))) == 1
    assert read_statistics(store.engine).jobs["fit"].succeeded == 1


def test_everyone_gets_the_same_generated_key(store):
    assert stored_key(store.engine) is None
    [key] = set(at_once(lambda: ensure_key(store.engine)))
    assert stored_key(store.engine) == key
    assert len(key) >= 32


def test_an_idempotency_key_means_one_model_until_that_is_deleted(store):
    key = "\0\ud800" + secrets.token_hex(5000)
    [model_id] = set(at_once(lambda: add(store, max_queue=1, idempotency=(key, "body"))))
    with pytest.raises(InputError) as caught:
        add(store, max_queue=1, idempotency=(key, "another body"))
    assert caught.value.code == "idempotency_conflict"
    store.delete(model_id)
    assert add(store, idempotency=(key, "another body")) != model_id


def test_the_queue_limit_holds_in_a_rush(store):
    def try_to_add():
        with suppress(QueueFullError):
            return add(store, max_queue=3)

    accepted = list(filter(None, at_once(try_to_add)))
    assert len(accepted) == read_statistics(store.engine).queued == 3
    with pytest.raises(QueueFullError, match="RBFCAST_MAX_QUEUE"):
        store.require_room(3)
    store.jobs.advance(accepted[0], Progress(fraction=0, stage="starting"))
    store.require_room(3)


def test_totals_outlive_their_models(store):
    ids = [add(store) for _ in range(5)]
    store.jobs.publish(ids[0], b"", MODEL.input, MODEL.report, 0.5)
    store.jobs.publish(ids[1], b"", MODEL.input, MODEL.report, 0.375)
    store.jobs.fail(ids[2], Notice(code="fit_timeout", message=""), 1000)
    store.jobs.advance(ids[3], Progress(fraction=0, stage="starting"))
    for model_id in ids[:3]:
        store.delete(model_id)
    totals = read_statistics(store.engine).jobs["fit"]
    assert (totals.queued, totals.running, totals.succeeded, totals.failed) == (1, 1, 2, {"fit_timeout": 1})
    assert totals.seconds == 1000.875
    assert [totals.buckets[bound] for bound in (0.25, 0.5, 900, math.inf)] == [0, 2, 2, 3]


def test_backtests_are_counted_apart_from_fits_but_share_their_queue(store):
    ids = [add(store, replace(SUBMISSION, kind="backtest")) for _ in range(4)]
    add(store)
    store.jobs.publish_result(ids[0], b"{}", 2)
    store.jobs.fail(ids[1], Notice(code="fit_timeout", message=""), 3)
    store.jobs.advance(ids[2], Progress(fraction=0, stage="starting"))
    found = read_statistics(store.engine)
    counts = {kind: (of.queued, of.running, of.succeeded, of.failed, of.seconds) for kind, of in found.jobs.items()}
    assert counts == {"fit": (1, 0, 0, {}, 0), "backtest": (1, 1, 1, {"fit_timeout": 1}, 5)}
    assert (found.queued, found.running) == (2, 1)


def test_a_deleted_model_leaves_nothing_behind(store, settings, database):
    backend = ModelRepository(settings, store, FitQueue(store.engine), threading.Event())
    submission = replace(SUBMISSION, name="private name", series=b"private values" * 10_000)
    model_id = asyncio.run(backend.submit(submission, ("key", "body"))).id
    asyncio.run(backend.delete(model_id))
    tables = set(sa.inspect(database.engine).get_table_names())
    assert {"blobs", "workflow_status"} <= tables
    assert model_id not in str([database.sql(f"SELECT * FROM {table}") for table in tables])
    if not database.cluster:
        left = b"".join(path.read_bytes() for path in database.file.parent.iterdir())
        assert b"private" not in left
        assert model_id.encode() not in left


def test_damage_stays_with_its_model(store, database):
    flipped, garbled, sound = ids = [add(store) for _ in range(3)]
    for model_id in ids:
        store.jobs.publish(model_id, b"model", MODEL.input, MODEL.report, 1)
    database.sql("UPDATE blobs SET data = :data WHERE model_id = :id", data=b"modem", id=flipped)
    garbage = "[]" if database.cluster else '{"cut'  # PostgreSQL would not store the latter.
    database.sql(f"UPDATE models SET report = '{garbage}' WHERE id = :id", id=garbled)
    with pytest.raises(ModelDamagedError, match="checksum"):
        store.read(flipped, "model")
    assert [item.error and item.error.code for item in store.page(3, None).items] == [None, "damaged_model", None]
    assert store.read(sound, "model") == b"model"


def test_a_page_has_the_whole_record_but_for_the_errors_by_step(store):
    target = {key: MODEL.report[key] for key in ("backtest", "useful_steps", "useful_steps_is_lower_bound")}
    report = MODEL.report | {"variables": [target | {"name": 'mae_by_step": [1]'}]}
    model_id = add(store)
    store.jobs.publish(model_id, b"model", MODEL.input, report, 1)
    whole = store.find(model_id)
    for accuracy in (whole.report, *whole.report["variables"]):
        assert accuracy["backtest"]["mae_by_step"]
        accuracy["backtest"] |= {"mae_by_step": [], "naive_mae_by_step": []}
    assert store.page(1, None).items == [whole]


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_search_finds_new_models_and_those_from_before_the_upgrade(settings, database, is_upgraded):
    submissions = [
        replace(SUBMISSION, name="O\u0308lpumpe  Straße"),
        replace(SUBMISSION, name=None, input=MODEL.input | {"column": f"Давление\0{secrets.token_hex(5000)}"}),
    ]
    ids = ["0a" * 16, "1b" * 16]
    if is_upgraded:
        database.file.parent.mkdir()
        migrate(earlier := connect(settings), "0009")
        row = {"created_at": datetime.now(UTC), "options": {}, "attempts": 0, **QUEUED}
        with earlier.begin() as connection:
            for model_id, sent in zip(ids, submissions, strict=True):
                connection.execute(models.insert(), row | {"id": model_id, "name": sent.name, "input": sent.input})
            connection.execute(models.insert(), row | {"id": "damaged", "input": []})
        earlier.dispose()
    store = ModelStore(open_database(settings))
    if not is_upgraded:
        ids = [add(store, sent) for sent in submissions]

    def found(text):
        return [record.id for record in store.page(10, None, only=ModelQuery(search=text, status="queued")).items]

    assert [found(text) for text in ("ölpumpe STRASSE", "давлен", ids[0].upper(), "%")] == [
        ids[:1],
        ids[1:],
        ids[:1],
        [],
    ]
    store.engine.dispose()


def test_a_reference_that_cannot_be_stored_is_not_found(store):
    assert store.awaited("a\0") is None
    with pytest.raises(ModelNotFoundError):
        store.find("a\0")


def test_the_cache_keeps_to_its_bytes(store):
    first, second = add(store), add(store)
    for model_id in (first, second):
        store.jobs.publish(model_id, bytes(100), MODEL.input, MODEL.report, 1)

    async def is_kept(max_bytes):
        kept = cache.ModelCache(store, max_bytes)
        files = [await kept.file(model_id) for model_id in (first, second, first)]
        return files[0] is files[2]

    assert [asyncio.run(is_kept(max_bytes)) for max_bytes in (0, 199, 200)] == [False, False, True]


def test_a_failed_statement_does_not_quote_its_data(store, database):
    database.sql("DROP TABLE blobs")
    with pytest.raises(sa.exc.DBAPIError) as caught:
        add(store)
    assert "series" not in str(caught.value)


@pytest.mark.parametrize("form", ["rbfcast:{}@127.0.0.1:PORT/db", "rbfcast:a@{}@127.0.0.1:PORT/db", "rbfcast:{}/db"])
def test_a_failure_to_connect_does_not_quote_the_password(form):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = "postgresql://" + form.format("hunter2").replace("PORT", str(unused.getsockname()[1]))
        with pytest.raises(StartupError) as caught:
            open_database(Settings(database_url=url, database_wait=0))
    assert "hunter2" not in str(caught.value)


def test_a_wrong_password_is_not_waited_out(cluster):
    with pytest.raises(StartupError, match="authentication failed") as caught:
        open_database(Settings(database_url=cluster.url().replace(cluster.password, "hunter2"), database_wait=10**6))
    assert "hunter2" not in str(caught.value)


@on_postgresql
def test_a_stalled_client_loses_its_locks(store, database, until):
    model_id = add(store)
    with ThreadPoolExecutor() as threads, closing(psycopg.connect(database.url, application_name="rbfcast")) as frozen:
        frozen.execute("UPDATE rbfcast_data.models SET status = 'running'")
        publishing = threads.submit(store.jobs.publish, model_id, b"model", MODEL.input, MODEL.report, 1)
        until(lambda: end_stalled_sessions(store.engine, seconds=0.5) or publishing.done())
    assert publishing.result()


@on_postgresql
def test_a_transaction_ended_for_idling_counts_as_an_outage(store, database, until):
    with store.engine.connect() as connection:
        assert connection.scalar(sa.text("SHOW idle_in_transaction_session_timeout")) == "10s"
        pid = connection.scalar(sa.text("SELECT pg_backend_pid()"))
        connection.execute(sa.text("SET idle_in_transaction_session_timeout = 1"))
        until(lambda: not database.sql("SELECT 1 FROM pg_stat_activity WHERE pid = :pid", pid=pid))
        with pytest.raises(UNAVAILABLE):
            connection.execute(sa.text("SELECT 1"))
    add(store)


def test_a_retry_finds_a_fit_that_was_submitted_before_the_upgrade(store):
    then = {field: value for field, value in SUBMISSION.input.items() if field != "reading"}
    model_id = add(store, replace(SUBMISSION, input=then), idempotency=("key", "of format 1's bytes"))
    with pytest.raises(InputError, match="another request"):  # Within one release, the fingerprints must agree.
        add(store, idempotency=("key", "of today's bytes"))
    with store.engine.begin() as connection:  # Up to 0.2.0, a fingerprint named no release.
        connection.execute(models.update().values(fingerprint=digest_of("of format 1's bytes")))
    assert add(store, idempotency=("key", "of today's bytes")) == model_id
    with pytest.raises(InputError, match="another request"):
        add(store, replace(SUBMISSION, name="other"), idempotency=("key", "of other bytes"))


def test_fits_that_end_at_once_in_any_order_leave_what_they_were_told_to_keep(settings):
    store, kept = ModelStore(open_database(settings)), replace(SUBMISSION, options={"method": "auto", "keep": 2})
    failed, waiting, other = add(store, kept), add(store, kept), add(store, replace(kept, name="other"))
    store.jobs.fail(failed, Notice("fit_failed", "no"))
    ids = [add(store, kept) for _ in range(8)]
    with ThreadPoolExecutor(8) as workers:
        assert all(
            workers.map(lambda fit: store.jobs.publish(fit, b"", MODEL.input, MODEL.report, 1), [*ids[::-1], other])
        )
    assert [record.id for record in store.page(50, None).items] == [ids[7], ids[6], other, waiting]
    store.engine.dispose()


def test_a_key_that_was_stored_with_its_quotes_is_found_without_them(store):
    quoted = add(store, idempotency=('"key"', "body"))
    assert add(store, idempotency=("key", "body")) == quoted
    with pytest.raises(InputError, match="another request"):
        add(store, idempotency=("key", "another body"))
    assert [record.id for record in store.made_by("key")] == [quoted]


def test_a_claim_on_a_feed_goes_by_no_hosts_clock(store, monkeypatch):
    def set_host_clock(hours):
        monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9 + 3600 * hours)

    feeds, model_id = FeedStore(store.engine), add(store)
    entry = FeedUpdate(b"journal", [], 21, False, 0, False)
    feeds.open(model_id, 20)
    set_host_clock(-1)
    assert feeds.claim(model_id, "behind", 600)
    set_host_clock(1)
    assert not feeds.claim(model_id, "ahead", 600)
    assert not feeds.write(feeds.get(model_id), entry, "ahead")
    assert feeds.write(feeds.get(model_id), entry, "behind")
    assert feeds.claim(model_id, "ahead", -1)  # It has lapsed.
    set_host_clock(-1)
    assert feeds.write(feeds.get(model_id), entry, "behind")
