import uuid

import psycopg
import pytest

import irisgrid
from tests.postgres import running_postgres


@pytest.fixture(scope="session", autouse=True)
def own_state_directory(tmp_path_factory):
    """A gallery in PostgreSQL keeps files there, which must not land in the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as url:
        yield url


@pytest.fixture
def new_database(postgres):
    def create():
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(postgres, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return postgres.replace("/postgres?", f"/{name}?")

    return create


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where a gallery can be made, in each kind of store."""
    if request.param == "sqlite":
        return tmp_path / "gallery"
    return request.getfixturevalue("new_database")()


@pytest.fixture
def gallery(location):
    with irisgrid.open(location) as opened:
        yield opened
