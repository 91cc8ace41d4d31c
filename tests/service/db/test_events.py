"""Events, their cursor and their webhooks, on both kinds of database."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pytest
import sqlalchemy as sa

from rbfcast.core.notices import Notice
from rbfcast.monitoring.refit_backoff import RefitBackoff
from rbfcast_service.db import events, feed_events, feed_handover, outbox, scoped_keys, series_states, tables
from rbfcast_service.db.backups import back_up, restore
from rbfcast_service.db.database import connect, migrate, open_database
from rbfcast_service.db.feeds import FeedStore
from rbfcast_service.db.models import ModelStore
from rbfcast_service.db.statistics import read_scrape
from rbfcast_service.errors import ModelNotFoundError, StartupError
from rbfcast_service.jobs import webhooks
from rbfcast_service.running import webhook_sender
from rbfcast_service.schemas.events import RaisedAnomaliesQuery, SeriesOutcome
from rbfcast_service.schemas.feed import Cut, FeedUpdate
from rbfcast_service.settings import Settings
from receiver import Receiver
from stored import MODEL, SUBMISSION, add

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
on_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(webhooks, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(webhooks, "_LONGEST_DELAY_SECONDS", 0.02)
    monkeypatch.setattr(webhooks, "_LONGEST_PAUSE_SECONDS", 0.02)
    with closing(Receiver()) as started:
        yield started


def sending(store, receiver, url=None):
    return webhook_sender(Settings(webhook_url=url or receiver.url, webhook_secret=receiver.secret))(store.engine)


def fitted(store, name="n", refit_of=None, **options):
    submission = replace(SUBMISSION, name=name, options=options)
    if refit_of is None:
        FeedStore(store.engine).open(model := add(store, submission), 20)
    else:
        begin = partial(feed_handover.begin, feed=FeedStore(store.engine).get(refit_of), backoff=RefitBackoff(0, 0))
        model = store.add(submission, begin, 100).id
    store.jobs.publish(model, b"file", MODEL.input, MODEL.report, 0)
    return model


def alarm(start, end=None, item="", score=5.0):
    end = end or start
    return SeriesOutcome(
        item, end + 1, False, end, score, [{"start": start, "end": end, "timestamp": None, "score": score}]
    )


def write(store, model, *outcomes, feed=None):
    feeds = FeedStore(store.engine)
    return feeds.write(feed or feeds.get(model), FeedUpdate(b"j", [], 99, False, 0, False, outcomes=outcomes), "")


def listed(store, **query):
    return events.list_anomalies(store.engine, RaisedAnomaliesQuery(limit=1000, **query)).items


def spans(store, **query):
    return [(event.item, event.start, event.end) for event in listed(store, **query)]


def test_an_anomaly_is_one_event_through_extensions_refits_and_deletions(store):
    first, other = fitted(store), fitted(store, "other")
    outdated = FeedStore(store.engine).get(first)
    write(store, first, alarm(30, item="a"), alarm(30, item="b"))
    write(store, other, alarm(30))
    assert not write(store, first, alarm(90, item="a"), feed=outdated)
    second = fitted(store, refit_of=first)
    write(store, second, alarm(30, 35, "a", 9), alarm(50, 55, "b"))
    expected = [("a", 30, 35), ("b", 30, 30), ("b", 50, 55)]
    assert [spans(store, model=model) for model in (first, second, "n")] == [expected] * 3
    assert [(event.model, event.score) for event in listed(store)] == [(first, 9), (first, 5), (other, 5), (second, 5)]
    assert listed(store, since=datetime(2000, 1, 1)) == listed(store, since="0001-01-01T00:00+05:00") == listed(store)
    assert listed(store, since=listed(store)[-1].raised_at)[-1] == listed(store)[-1]
    assert listed(store, since="9999-12-31T23:00-05:00") == []

    feeds = FeedStore(store.engine)
    shorter = [SeriesOutcome("a", 33, False), SeriesOutcome("b", 50, False)]
    feeds.shorten(feeds.get(second), Cut(FeedUpdate(b"j", [], 83, False, 0, False, outcomes=shorter)), "")
    third = fitted(store, refit_of=second, keep=1)
    assert spans(store, model=third) == [("a", 30, 32), ("b", 30, 30)]
    with pytest.raises(ModelNotFoundError):
        listed(store, model=first)
    store.delete(third)
    assert spans(store) == [(None, 30, 30)]
    with store.engine.connect() as connection:
        for table in (tables.events, tables.series_states):
            assert set(connection.scalars(sa.select(table.c.owner))) == {other}


@on_postgresql
def test_an_event_is_not_seen_before_one_with_a_lower_number(store, database, until):
    slow, quick = fitted(store), fitted(store)
    with ThreadPoolExecutor(1) as thread:
        with store.engine.begin() as connection:
            event = events.NewEvent("anomaly.began", "slow", {"timestamp": None}, 1, 1, 5)
            events.append(connection, events.origin_of(connection, slow), [event])
            writing = thread.submit(write, store, quick, alarm(2, item="quick"))
            until(lambda: writing.done() or database.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            assert listed(store) == []
        assert writing.result()
    assert [event.item for event in listed(store)] == ["slow", "quick"]


@on_postgresql
def test_the_cursor_misses_none_of_concurrent_writers(store):
    models = [fitted(store) for _ in range(4)]
    seen = []
    with ThreadPoolExecutor(len(models)) as threads:
        writers = [
            threads.submit(lambda m=model: [write(store, m, alarm(n)) for n in range(1, 16)]) for model in models
        ]
        while not all(writer.done() for writer in writers):
            seen += listed(store, after=seen[-1].number if seen else 0)
            time.sleep(0.005)
    seen += listed(store, after=seen[-1].number if seen else 0)
    assert sorted((event.model, event.start) for event in seen) == sorted((m, n) for m in models for n in range(1, 16))


def test_gauges_are_bounded_and_stale_or_alarming_series_come_first(store, database, monkeypatch):
    monkeypatch.setattr(series_states, "KEPT_PER_MODEL", 4)
    monkeypatch.setattr(series_states, "SHOWN", 3)
    model = fitted(store)

    def shown():
        return [(name, state.item, state.stale, state.score) for name, state in read_scrape(store.engine).series]

    write(store, model, *(SeriesOutcome(f"s{number}", 31, False, 30, 1.0) for number in range(9)))
    for _ in range(2):
        write(store, model, SeriesOutcome("s7", 32, True, 31, 2.0), alarm(31, item="s8"))
    write(store, model, SeriesOutcome("s8", 33, False, 32, 0.5))
    write(store, model, SeriesOutcome("s8", 33, False, 10, 3.0))  # a late reading
    assert shown() == [("n", "s8", False, 0.5), ("n", "s7", True, 2.0), ("n", "s1", False, 1.0)]
    assert database.sql("SELECT count(*) FROM series_states") == [(5,)]
    assert database.sql("SELECT count(*) FROM events WHERE type = 'model.stale'") == [(1,)]
    for is_stale in (False, True):
        write(store, model, SeriesOutcome("s7", 33, is_stale, 32, 2.0))
    assert database.sql("SELECT count(*) FROM events WHERE type = 'model.stale'") == [(2,)]
    refit = fitted(store, refit_of=model)
    assert [(name, stale) for name, _, stale, _ in shown()] == [("n", False)] * 3
    fitted(store)  # It starts afresh, and takes the name.
    assert {name for name, *_ in shown()} == {refit}


def test_taking_back_an_anomaly_leaves_the_gauge_at_the_alarm_before_it(store):
    model = fitted(store)
    write(store, model, alarm(31, item="a"))
    write(store, model, alarm(500, item="a"), alarm(500, item="b"))
    raised_at = listed(store)[0].raised_at.timestamp()
    with store.engine.begin() as connection:
        feed_events.record_taking_back(connection, model, [SeriesOutcome(item, 400, False) for item in "ab"])
    alarms = {state.item: state.alarmed_at for _, state in read_scrape(store.engine).series}
    assert alarms == {"a": pytest.approx(raised_at, abs=0.002, rel=0), "b": None}


def test_old_events_go_unless_their_webhooks_are_still_tried(store, database, monkeypatch):
    monkeypatch.setattr(events, "KEPT_EVENTS", 3)
    monkeypatch.setattr(events, "_PRUNING_INTERVAL", 1)
    model = fitted(store)
    write(store, model, *(alarm(1, item=item) for item in "abcde"))
    assert [event.item for event in listed(store)] == list("cde")
    outbox.Outbox(store.engine).subscribe()
    write(store, model, *(alarm(1, item=item) for item in "fghij"))
    assert [event.item for event in listed(store)] == list("fghij")
    with store.engine.begin() as connection:
        connection.execute(tables.events.update().values(raised_at=datetime(2020, 1, 1, tzinfo=UTC)))
    write(store, model, alarm(1, item="k"))
    backlog = read_scrape(store.engine).webhooks
    assert ([event.item for event in listed(store)], backlog.pending, backlog.abandoned) == (list("ijk"), 3, 3)
    assert backlog.oldest_seconds > events.DELIVERY_SECONDS


def test_a_backup_carries_events_webhooks_and_keys_and_no_cursor_is_ahead_of_it(store, settings, tmp_path, request):
    outbox.Outbox(store.engine).subscribe()
    write(store, model := fitted(store), alarm(30, item="ü"))
    scoped_keys.create(store.engine, "prometheus", "read")
    back_up(settings, tmp_path / "backup")
    before = listed(store)
    write(store, model, alarm(40))
    url = settings.database_url and request.getfixturevalue("cluster").create_database()
    restore(target := Settings(data_dir=tmp_path / "restored", database_url=url), tmp_path / "backup")
    restored = ModelStore(open_database(target))
    assert listed(restored) == before
    assert scoped_keys.known_keys(restored.engine) == scoped_keys.known_keys(store.engine)
    scrape = read_scrape(restored.engine)
    assert (scrape.webhooks.pending, [state.item for _, state in scrape.series]) == (2, ["ü"])
    write(restored, model, alarm(60))
    assert spans(restored, after=listed(store)[-1].number) == [(None, 60, 60)]
    restored.engine.dispose()


@on_sqlite
def test_the_upgrade_finds_the_lineage_of_stored_refits(settings, database):
    database.file.parent.mkdir()
    migrate(engine := connect(settings), "0007")
    links = {"a": (None, "c"), "c": ("deleted", "d"), "d": ("c", None), "x": (None, None), "z": ("gone", None)}
    for model, (predecessor, successor) in links.items():
        columns = "id, status, created_at, progress, options, input, attempts"
        database.sql(f"INSERT INTO models ({columns}) VALUES (:id, '', '', '', '', '', 0)", id=model)
        columns = "model_id, points, predecessor, successor"
        database.sql(f"INSERT INTO feeds ({columns}) VALUES (:id, 0, :p, :s)", id=model, p=predecessor, s=successor)
    migrate(engine)
    assert dict(database.sql("SELECT id, lineage FROM models")) == {
        "a": None,
        "c": "a",
        "d": "a",
        "x": None,
        "z": "gone",
    }


def test_every_event_is_delivered_past_an_outage_and_a_message_that_is_refused(store, receiver, until, caplog):
    caplog.set_level(logging.INFO, "rbfcast_service")
    fitted(store, "before any receiver")
    answers = iter([503, None, 307, 429])
    receiver.respond = lambda message: 400 if message["data"]["item"] == "dead" else next(answers, 200)
    url = receiver.url.replace("//", "//user:hunter2@") + "?token=sesame"
    with sending(store, receiver, url), sending(store, receiver, url):
        model = fitted(store)
        store.jobs.fail(add(store), Notice("fit_timeout", "too slow"))
        store.jobs.fail(add(store, replace(SUBMISSION, kind="backtest")), Notice("fit_timeout", "too slow"))
        write(store, model, alarm(30, item="dead"), alarm(30, item="a"), SeriesOutcome("b", 31, True))
        until(lambda: len(receiver.accepted) == 4 and read_scrape(store.engine).webhooks.pending == 1)
        with store.engine.begin() as connection:
            is_dead = tables.events.c.item == "dead"
            connection.execute(tables.events.update().where(is_dead).values(raised_at=datetime(2020, 1, 1)))
        until(lambda: read_scrape(store.engine).webhooks == outbox.Backlog(0, 0, 1))
    data = {message["type"]: message["data"] for message in receiver.accepted.values()}
    assert data["anomaly.began"] == listed(store)[1].model_dump(mode="json")
    assert (data["fit.succeeded"]["model"], data["model.stale"]["item"]) == (model, "b")
    assert data["fit.failed"]["error"] == {"code": "fit_timeout", "message": "too slow"}
    assert len({message["id"] for message in receiver.attempts}) == 5
    assert ({message["path"] for message in receiver.attempts}, receiver.forged) == ({"/hook?token=sesame"}, 0)
    assert receiver.attempts[0]["headers"]["Authorization"].startswith("Basic ")
    assert f"Gave up on webhook {listed(store)[0].id}" in caplog.text
    assert not any(secret in caplog.text for secret in ("hunter2", "sesame", receiver.secret[6:]))


@on_sqlite
def test_a_silent_receiver_an_endless_answer_and_a_killed_sender_lose_nothing(store, receiver, until, monkeypatch):
    monkeypatch.setattr(webhooks, "_TIMEOUT_SECONDS", 0.5)
    released = threading.Event()
    written = []

    def endless(request):
        request.send_response(200)
        request.end_headers()
        with suppress(ConnectionError):
            while True:
                written.append(request.wfile.write(bytes(2**16)))

    answers = iter([lambda _: released.wait(60)])
    receiver.respond = lambda _: next(answers, endless)
    (killed := outbox.Outbox(store.engine)).subscribe()
    fitted(store)
    [message] = killed.lease(10, 60)
    assert killed.lease(10, 60) == []
    killed.settle([], [], {}, [message.number], 0.1)  # its last renewal
    with sending(store, receiver):
        until(lambda: not read_scrape(store.engine).webhooks.pending)
    released.set()
    assert len(receiver.attempts) >= 2
    assert {attempt["id"] for attempt in receiver.attempts} == {message.id}
    assert sum(written) < 2**25


@pytest.mark.parametrize(
    ("url", "secret", "named"),
    [
        ("ftp://user:hunter2@127.0.0.1/", "whsec_c2VjcmV0", "URL"),
        ("http://user:hunter2@127.0.0.1:port/", "whsec_c2VjcmV0", "URL"),
        ("http://127.0.0.1/hunter2", None, "SECRET"),
        ("http://127.0.0.1/", "my hunter2!", "SECRET"),
    ],
)
def test_bad_webhook_settings_stop_the_start_and_are_not_quoted(url, secret, named):
    with pytest.raises(StartupError, match=f"RBFCAST_WEBHOOK_{named}") as refusal:
        webhook_sender(Settings(webhook_url=url, webhook_secret=secret))
    assert "hunter2" not in str(refusal.value)
