import os

import pytest

from tests.deploy.images import build_irisgrid
from tests.support import need


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    need("unshare", "nsenter", "setpriv", "ip", "useradd", "curl", "wget", "redis-server")
    if os.geteuid() and not os.environ.get("CI"):
        pytest.skip("needs root, for namespaces")
    return build_irisgrid(tmp_path_factory.mktemp("image"))
