import pytest

from tests.port.projects import Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project


def pytest_itemcollected(item):
    """The porter only reads text, and its results are run on several simulated versions."""
    item.add_marker(pytest.mark.simulated)
