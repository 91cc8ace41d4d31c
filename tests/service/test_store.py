import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from rbfcast_service.errors import ModelNotFoundError, StartupError
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.schemas import Notice, Progress
from rbfcast_service.settings import Settings
from rbfcast_service.store.database import open_database
from rbfcast_service.store.models import ModelStore, Submission
from rbfcast_service.store.tables import metadata

SUBMISSION = Submission(name="n", options={"method": "auto"}, input={}, series=b"series")


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "my data? 100%41 #é", database_url=None)


@pytest.fixture
def store(settings):
    engine = open_database(settings)
    yield ModelStore(engine)
    engine.dispose()


def test_the_migrations_build_the_tables_that_the_code_uses(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_model_and_its_job_are_stored_together_or_not_at_all(store):
    queue = FitQueue(store.engine)

    def enqueue_then_fail(connection, model_id):
        queue.enqueue(connection, model_id)
        raise RuntimeError

    with pytest.raises(RuntimeError):
        store.add(SUBMISSION, enqueue_then_fail)
    kept = store.add(SUBMISSION, queue.enqueue)
    with store.engine.connect() as connection:
        for query in ("id FROM models", "model_id FROM blobs", "workflow_uuid FROM workflow_status"):
            assert connection.scalars(sa.text(f"SELECT {query}")).all() == [kept.id]


def test_only_the_first_result_counts(store):
    model_id = store.add(SUBMISSION, lambda *_: None).id
    assert store.publish(model_id, b"first", {"run": 1})
    published = store.find(model_id)
    assert not store.publish(model_id, b"second", {"run": 2})
    assert not store.fail(model_id, Notice(code="late", message="late"))
    assert not store.advance(model_id, Progress(fraction=0.5, stage="late"))
    assert not store.requeue(model_id)
    assert (store.find(model_id), store.read(model_id, "model")) == (published, b"first")


def test_a_late_result_does_not_revive_a_deleted_model(store):
    model_id = store.add(SUBMISSION, lambda *_: None).id
    store.delete(model_id)
    assert not store.publish(model_id, b"late", {})
    for kind in ("series", "model"):
        with pytest.raises(ModelNotFoundError):
            store.read(model_id, kind)


def test_a_database_from_a_later_version_is_refused(store, settings):
    with store.engine.begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StartupError, match="newer rbfcast"):
        open_database(settings)
