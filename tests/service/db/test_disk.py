"""The SQLite file: its size, a full disk, and other versions of SQLite."""

import gzip
import os
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from harness import FORMATS, Process
from rbfcast_service.db.backups import back_up, restore
from rbfcast_service.db.database import open_database
from rbfcast_service.db.models import ModelStore
from rbfcast_service.errors import StartupError
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.settings import Settings
from stored import MODEL, SUBMISSION, add

MEGABYTE = 2**20


@pytest.fixture
def old_folder(tmp_path):
    """A data folder of the first release."""
    packed = FORMATS / "1" / "rbfcast.sqlite.gz"
    (tmp_path / "rbfcast.sqlite").write_bytes(gzip.decompress(packed.read_bytes()))
    return tmp_path


def test_deleting_gives_the_space_back(old_folder):
    def used():
        return sum(file.stat().st_size for file in old_folder.iterdir())

    store = ModelStore(open_database(Settings(data_dir=old_folder)))
    before = used()
    large = add(store, replace(SUBMISSION, series=bytes(10 * MEGABYTE)))
    add(store)
    assert used() > before + 10 * MEGABYTE
    store.delete(large)
    assert used() < before + MEGABYTE / 10


def test_on_a_full_disk_the_service_starts_forecasts_and_deletes(rbfcast_command, tmp_path, service, quick):
    stored = service.fit(quick)["id"]
    store = ModelStore(open_database(Settings(data_dir=tmp_path / "seed")))
    queue = FitQueue(store.engine)
    large = [add(store, replace(SUBMISSION, series=bytes(4 * MEGABYTE))) for _ in range(2)]
    store.jobs.publish(large[0], bytes(MEGABYTE), MODEL.input, MODEL.report, 1)
    store.jobs.publish(large[1], service.http.get(f"/models/{stored}/file").content, MODEL.input, MODEL.report, 1)
    queue.allow(1)

    # A small disk of its own, which only this process sees, and which is its temporary folder too.
    (tmp_path / "data").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=32m full data"
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("needs to mount a small file system")
    script = f"{mount} && cp seed/* data && ! cat /dev/zero >data/filler && exec '{rbfcast_command}' serve"
    with closing(Process([*private, script], tmp_path, {"TMPDIR": str(tmp_path / "data")})) as server:
        assert server.ready().predict(large[1])["forecast"] == service.predict(stored)["forecast"]
        assert server.http.post("/fit", json=quick).json()["code"] == "database_unavailable"
        assert server.http.delete(f"/models/{large[0]}").status_code == 204
        server.fit(quick)
        assert "Traceback" not in server.log


def test_a_database_made_by_a_recent_sqlite_works_on_an_older_one(old_folder):
    recent = "unixepoch('subsec') * 1000"
    with closing(sqlite3.connect(old_folder / "rbfcast.sqlite")) as connection, connection:
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute("UPDATE sqlite_master SET sql = replace(sql, ?, ?)", ["strftime('%s','now') * 1000", recent])
        assert connection.execute("SELECT 1 FROM sqlite_master WHERE sql LIKE '%subsec%'").fetchall()
    store = ModelStore(open_database(Settings(data_dir=old_folder)))
    queue = FitQueue(store.engine)
    assert store.add(SUBMISSION, queue.enqueue, 10).id in queue.known()
    with store.engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT name FROM sqlite_master WHERE sql LIKE '%subsec%'").all() == []
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


def test_too_old_a_sqlite_is_refused_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StartupError, match=r"needs 3\.35 or newer"):
        open_database(Settings(data_dir=tmp_path))


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


@pytest.fixture
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def test_new_files_are_their_owners_alone(tmp_path, open_umask):
    store = ModelStore(open_database(Settings(data_dir=tmp_path / "data")))
    private = {"rbfcast.sqlite": 0o600, "rbfcast.sqlite-reserve": 0o600}
    during = {}
    store.add(SUBMISSION, lambda *_: during.update(modes(tmp_path / "data")), 1)
    assert during == private | {"rbfcast.sqlite-journal": 0o600}
    back_up(Settings(data_dir=tmp_path / "data"), tmp_path / "copy")
    restore(Settings(data_dir=tmp_path / "restored"), tmp_path / "copy")
    assert modes(tmp_path / "restored") == private
    assert modes(tmp_path) == {"data": 0o700, "copy": 0o600, "restored": 0o700}


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o664, 0o660)])
def test_an_earlier_releases_files_are_closed_to_all_but_a_group_that_may_write(old_folder, before, after):
    names = [f"rbfcast.sqlite{suffix}" for suffix in ("", "-reserve", "-shm")]
    for name in (*names, "notes.txt"):
        (old_folder / name).touch()
        (old_folder / name).chmod(before)
    open_database(Settings(data_dir=old_folder))
    assert modes(old_folder) == dict.fromkeys(names, after) | {"notes.txt": before}


def test_a_large_write_lets_others_read_until_it_commits(tmp_path):
    engine = open_database(Settings(data_dir=tmp_path))
    with engine.begin() as writer, closing(sqlite3.connect(tmp_path / "rbfcast.sqlite", timeout=0)) as reader:
        writer.exec_driver_sql("CREATE TABLE large (content)")
        writer.exec_driver_sql("INSERT INTO large VALUES (?)", (bytes(12 * MEGABYTE),))
        assert reader.execute("SELECT count(*) FROM large").fetchone() == (0,)
        # A far larger one is not held in memory.
        writer.exec_driver_sql("INSERT INTO large VALUES (?)", (bytes(40 * MEGABYTE),))
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            reader.execute("SELECT count(*) FROM large")
