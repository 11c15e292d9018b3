import subprocess
from types import SimpleNamespace

import httpx
import pytest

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

    with served(directory, "--http", address) as (process, queue):
        token = (directory / "admin.token").read_text().strip()
        admin = client(token)
        for n in range(8):
            admin.post(
                "/v1/subjects", data={"subject": f"p{n}"}, files=[upload(n)]
            ).raise_for_status()
        yield SimpleNamespace(
            url=f"http://{address}",
            token=token,
            admin=admin,
            client=client,
            issue=issue,
            directory=directory,
            queue=queue,
            process=process,
        )
