import pytest

from tests.irisgrid.mosip.stand_in import running_platform
from tests.support import served


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with served(tmp_path_factory.mktemp("gallery")) as process_and_url:
        yield process_and_url


@pytest.fixture(scope="package")
def platform(cluster, tmp_path_factory):
    with running_platform(tmp_path_factory.mktemp("mosip"), cluster[1]) as running:
        yield running
