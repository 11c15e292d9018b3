import pytest

import irisgrid


@pytest.fixture
def gallery(tmp_path):
    with irisgrid.open(tmp_path / "gallery") as opened:
        yield opened
