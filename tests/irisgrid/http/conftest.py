from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest
from click.testing import CliRunner

from irisgrid.cli import main
from tests.records import upload
from tests.support import free_port, served


@contextmanager
def running_service(directory):
    """The subjects p0 to p7 have one eye each."""
    address = f"127.0.0.1:{free_port()}"

    def client(token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=f"http://{address}", headers=headers, timeout=120)

    def issue(name, *options):
        result = CliRunner().invoke(main, ["token", str(directory), name, *options])
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    def token_with(*rights):
        return issue(f"only {' '.join(rights)}", "--rights", ",".join(rights))

    with served(directory, "--http", address) as (process, queue):
        token = (directory / "admin.token").read_text().strip()
        admin = client(token)
        for n in range(8):
            form = {"subject": f"p{n}"}
            admin.post("/v1/subjects", data=form, files=[upload(n)]).raise_for_status()
        yield SimpleNamespace(
            url=f"http://{address}",
            token=token,
            admin=admin,
            client=client,
            issue=issue,
            token_with=token_with,
            directory=directory,
            queue=queue,
            process=process,
        )


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.fixture
def own_service(tmp_path):
    """For a test that leaves it unfit for others."""
    with running_service(tmp_path / "served") as running:
        yield running
