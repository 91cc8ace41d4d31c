import gzip
import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
import sqlalchemy as sa

from harness import FORMATS, Database, at_each_backed_up_row
from rbfcast_service.db import scoped_keys
from rbfcast_service.db.backups import back_up, restore
from rbfcast_service.db.database import open_database
from rbfcast_service.db.keys import ensure_key, stored_key
from rbfcast_service.db.models import ModelStore
from rbfcast_service.db.statistics import read_statistics
from rbfcast_service.errors import StartupError
from rbfcast_service.settings import Settings
from stored import MODEL, SUBMISSION, add

FIRST_FORMAT = FORMATS / "1"


def settings_of(database):
    return Settings(data_dir=database.file.parent, database_url=database.url or None)


def test_a_backup_of_a_running_service_restores_its_models_and_its_unfinished_fits(service, launch, quick, tmp_path):
    done, unfinished = (service.fit(quick)["id"] for _ in range(2))
    file = tmp_path / "copy.backup"
    backup = launch("backup", file, "--data-dir", service.database.parent)
    assert backup.popen.wait() == 0, backup.log
    assert file.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(file)) as copy, copy:  # As if caught running. Other tests' models are left out.
        copy.execute("PRAGMA foreign_keys = ON")
        copy.execute("UPDATE models SET status = 'running', finished_at = NULL WHERE id = ?", [unfinished])
        copy.execute("DELETE FROM blobs WHERE model_id = ? AND kind = 'model'", [unfinished])
        copy.execute("DELETE FROM models WHERE id NOT IN (?, ?)", [done, unfinished])
    restored = launch("restore", file)
    assert (restored.popen.wait(), restored.log) == (0, f"Restored 2 models from {file}\n")
    server = launch("serve").ready()
    assert (server.model(done), server.predict(done)) == (service.model(done), service.predict(done))
    assert server.ended(unfinished)["status"] == "succeeded"


def test_a_backup_ends_among_writers_and_restores_to_the_other_kind_of_database(database, cluster, tmp_path):
    store = ModelStore(open_database(settings_of(database)))
    key, (first, deleted, late) = ensure_key(store.engine), (add(store) for _ in range(3))
    store.jobs.publish(first, b"model", MODEL.input, MODEL.report, 1)
    store.delete(deleted)
    store.jobs.publish(late, b"late", MODEL.input, MODEL.report, 1)
    with at_each_backed_up_row(lambda _: store.jobs.requeue(first)):
        assert back_up(settings_of(database), tmp_path / "copy") == 2

    other = settings_of(Database(tmp_path / "other", None if database.cluster else cluster))
    assert restore(other, tmp_path / "copy") == 2
    copy = ModelStore(open_database(other))
    assert copy.page(10, None) == store.page(10, None)
    assert (copy.read(late, "model"), stored_key(copy.engine)) == (b"late", key)
    assert read_statistics(copy.engine) == read_statistics(store.engine)
    assert add(copy) == copy.page(1, None).items[0].id
    with pytest.raises(StartupError, match="holds models"):
        restore(other, tmp_path / "copy")


def test_the_first_releases_database_is_backed_up_unchanged_and_restored(tmp_path):
    original = gzip.decompress((FIRST_FORMAT / "rbfcast.sqlite.gz").read_bytes())
    (tmp_path / "rbfcast.sqlite").write_bytes(original)
    assert back_up(Settings(data_dir=tmp_path), tmp_path / "copy") == 5
    assert (tmp_path / "rbfcast.sqlite").read_bytes() == original
    assert restore(Settings(data_dir=tmp_path / "new"), tmp_path / "copy") == 5
    store = ModelStore(open_database(Settings(data_dir=tmp_path / "new")))
    for name, expected in json.loads((FIRST_FORMAT / "expected.json").read_text()).items():
        assert store.find(name).model_dump(mode="json").items() >= expected["record"].items()


def test_a_backup_of_a_wrong_folder_is_refused_and_creates_nothing(tmp_path):
    with pytest.raises(StartupError, match=r"mistyped.* holds no data of rbfcast; check --data-dir"):
        back_up(Settings(data_dir=tmp_path / "mistyped" / "data"), tmp_path / "copy")
    assert list(tmp_path.iterdir()) == []


def test_a_failure_leaves_no_file_and_no_models(tmp_path):
    settings, empty, file = Settings(data_dir=tmp_path / "data"), Settings(data_dir=tmp_path / "new"), tmp_path / "copy"
    store = ModelStore(open_database(settings))
    for _ in range(3):
        add(store, replace(SUBMISSION, series=b"\xff" * 100_000))
    back_up(settings, file)
    with pytest.raises(StartupError, match="exists"):
        back_up(settings, file)

    sound = file.read_bytes()
    for damaged in (b"", b"text", sound[: len(sound) // 2], sound[:-20_480] + b"\xff" * 20_480):
        file.write_bytes(damaged)
        with pytest.raises(StartupError):
            restore(empty, file)
    with open_database(empty).connect() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM models")) == 0
    file.replace(tmp_path / "data" / "rbfcast.sqlite")
    with pytest.raises(StartupError, match="cannot back up"):
        back_up(settings, file)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "new"]


def test_a_restore_keeps_the_revocations_and_the_keys_of_its_database(database, tmp_path):
    settings = settings_of(database)
    engine = open_database(settings)
    back_up(settings, tmp_path / "no keys")
    kept, *_ = (scoped_keys.create(engine, name, "read") for name in ("kept", "leaked", "rotated"))
    back_up(settings, tmp_path / "three keys")
    scoped_keys.revoke(engine, "leaked")
    scoped_keys.revoke(engine, "rotated")
    rotated = scoped_keys.create(engine, "rotated", "feed")
    expected = {scoped_keys.digest_of(kept.encode()): "read", scoped_keys.digest_of(rotated.encode()): "feed"}
    for name in ("three keys", "no keys", "three keys"):
        restore(settings, tmp_path / name)
        known = scoped_keys.known_keys(engine)
        assert (known.are_required, known.scopes) == (True, expected)
    scoped_keys.clear(engine)
    restore(settings, tmp_path / "three keys")
    assert scoped_keys.listed(engine) == []
