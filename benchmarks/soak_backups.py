"""The soak's backups: each is held halfway while a refit and a panel's fit end, and is later restored and served."""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from harness import Database, Process, at_each_backed_up_row, wait_until
from rbfcast_service.db.backups import back_up, restore
from rbfcast_service.errors import StartupError
from rbfcast_service.settings import Settings

IN_LINEAGE = "model_id IN (SELECT id FROM models WHERE :first IN (id, lineage))"


@dataclass(frozen=True)
class Backup:
    file: Path
    rows: int  # of the feed, acknowledged before the backup began
    spans_ends: bool  # whether the refit and the panel's fit both ended while it was being made


def settings_of(database: Database) -> Settings:
    return Settings(data_dir=database.file.parent, database_url=database.url or None)


def ask(database: Database, statement: str, **parameters: object) -> list[tuple]:
    """Run a query, and wait for a database that was killed."""

    def answer() -> list[list[tuple]]:
        with suppress(sa.exc.OperationalError):
            return [database.sql(statement, **parameters)]
        return []

    return wait_until(answer)[0]


def wait_for_jobs(database: Database, condition: Callable[[], object]) -> None:
    """Wait for a condition for as long as jobs keep ending. The one that it needs may be at the end of a long queue."""

    def last_end() -> list[tuple]:
        return ask(database, "SELECT max(finished_at) FROM models")

    while not condition():
        before = last_end()
        wait_until(lambda before=before: condition() or last_end() != before)


def take_backup(database: Database, file: Path, first: str, panel: str, refit: str) -> Backup | None:
    """Back up, pausing at the panel's first part until both fits have ended. Return None if the database was killed."""
    unfinished_at_first_row = []

    def unfinished() -> int:
        query = "SELECT id FROM models WHERE id IN (:panel, :refit) AND finished_at IS NULL"
        return len(ask(database, query, panel=panel, refit=refit))

    def pause(row: dict) -> None:
        if not unfinished_at_first_row:
            unfinished_at_first_row.append(unfinished())
        if row.get("parent") == panel:
            wait_for_jobs(database, lambda: not unfinished())

    [(rows,)] = ask(database, f"SELECT max(points) FROM feeds WHERE {IN_LINEAGE}", first=first)
    try:
        with at_each_backed_up_row(pause):
            back_up(settings_of(database), file)
    except StartupError as error:
        if database.cluster is None or not isinstance(error.__cause__, sa.exc.OperationalError):
            raise
        return None
    return Backup(file, rows, spans_ends=unfinished_at_first_row == [2] and not unfinished())


def check_backup(backup: Backup, source: Database, first: str, series: Callable[[int], list[float]]) -> Counter[str]:
    """Restore a backup into a database of the source's kind, serve it, and count the faults.

    `first` is the feed's first model, and `series` gives the feed's first so many rows.
    """
    folder = backup.file.with_suffix("")
    folder.mkdir()
    database = Database(folder, source.cluster)
    restore(settings_of(database), backup.file)
    command = [Path(sys.executable).with_name("rbfcast"), "serve", "--workers", "2"]
    with closing(Process(command, folder, {"RBFCAST_DATABASE_URL": database.url})) as server:

        def held() -> list[float]:
            return server.http.get("/models/live/series").raise_for_status().json()["series"]

        server.ready()
        with suppress(AssertionError):  # Those that never end are counted below.
            wait_for_jobs(database, lambda: not database.sql("SELECT 1 FROM models WHERE finished_at IS NULL"))
        # A reading that is sent to the first model must reach the newest, after all those before it.
        rows = len(held()) + 1
        server.http.post(f"/models/{first}/observations", json={"series": series(rows)[-1:]}).raise_for_status()
        is_whole = held() == series(rows) and rows > backup.rows
        return Counter(
            restored_feeds_broken=int(not is_whole),
            restored_jobs_unended=len(database.sql("SELECT 1 FROM models WHERE status != 'succeeded'")),
            restored_tracebacks=server.log.count("Traceback"),
        )
