import pytest

from rbfcast_service.db.database import open_database
from rbfcast_service.db.models import ModelStore
from rbfcast_service.settings import Settings


@pytest.fixture
def settings(database):
    return Settings(data_dir=database.file.parent, database_url=database.url or None)


@pytest.fixture
def store(settings):
    engine = open_database(settings)
    yield ModelStore(engine)
    engine.dispose()
