import uuid
from pathlib import Path

import pytest

import irisgrid
from tests.postgres import running_postgres
from tests.support import run_sql

#: All the tests in these start servers or other programs.
SLOW_FOLDERS = ("cluster/remote", "deploy", "faults", "irisgrid/http", "irisgrid/mosip", "training")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` leaves out whatever needs a server. Other long tests are marked one by one."""
    folders = [Path(__file__).parent / name for name in SLOW_FOLDERS]
    for item in items:
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        on_postgres = "postgres" in item.fixturenames or "postgresql" in map(str, values)
        if on_postgres or any(map(item.path.is_relative_to, folders)):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def own_state_directory(tmp_path_factory):
    """A gallery in PostgreSQL keeps files there, which must not land in the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def postgres():
    # No test cuts the power, and what is written survives a kill without `fsync`.
    with running_postgres("-c", "fsync=off") as url:
        yield url


@pytest.fixture
def new_database(postgres):
    def create():
        names.append(name := f"test_{uuid.uuid4().hex}")
        run_sql(postgres, f"CREATE DATABASE {name}")
        return postgres.replace("/postgres?", f"/{name}?")

    names = []
    yield create
    for name in names:
        run_sql(postgres, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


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
