import subprocess
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from cluster.store import Store
from tests.records import upload
from tests.support import IRISGRID, free_port, served


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    directory, address = tmp_path_factory.mktemp("served"), f"127.0.0.1:{free_port()}"

    def client(token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=f"http://{address}", headers=headers, timeout=120)

    def issue(name, *options):
        return subprocess.check_output(
            [IRISGRID, "token", directory, name, *options], text=True
        ).strip()

    def token_with(*rights):
        """Quicker than `issue`, which starts a program."""
        with closing(Store(directory)) as store:
            return store.tokens.issue(f"only {' '.join(rights)}", [*filter(None, rights)])

    with served(directory, "--http", address) as (process, queue):
        token = (directory / "admin.token").read_text().strip()
        admin = client(token)

        def populate():
            for n in range(8):
                form = {"subject": f"p{n}"}
                admin.post("/v1/subjects", data=form, files=[upload(n)]).raise_for_status()

        populate()
        yield SimpleNamespace(
            url=f"http://{address}",
            token=token,
            admin=admin,
            client=client,
            issue=issue,
            populate=populate,
            token_with=token_with,
            directory=directory,
            queue=queue,
            process=process,
        )
