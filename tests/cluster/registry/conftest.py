import pytest


@pytest.fixture(autouse=True)
def quick_templates_are_good(monkeypatch):
    """These tests do not depend on where real captures put the bar."""
    monkeypatch.setattr("cluster.two_eyes.GOOD", 200)
