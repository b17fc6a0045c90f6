import contextlib

import pytest

from trtcompat.shim import state
from trtcompat.shim.scope import Code
from trtcompat.written_for import Decision


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project" / "tools").mkdir(parents=True)
    (tmp_path / "project" / "pyproject.toml").touch()
    yield tmp_path / "project"
    state.current = state.State()


def cover(name, path, era, *packages):
    state.current.scope.cover(Code(name, path and str(path)), packages, Decision.parse(era))


def era(name, path):
    written_for = state.current.scope.written_for_of(Code(name, path and str(path)))
    return written_for and written_for.major


def test_the_project_around_the_script_is_covered(project):
    cover("__main__", project / "tools" / "run.py", 8)
    assert era("models.engine", project / "models" / "engine.py") == 8
    assert era("other", project.parent / "other.py") is None


def test_installed_packages_are_covered_only_by_name(project):
    installed = project / ".venv" / "site-packages"
    cover("__main__", project / "run.py", 8, "old")
    assert era("old.engine", installed / "old" / "engine.py") == 8
    assert era("older", installed / "older.py") is None


def test_a_package_that_installs_covers_itself_alone(project):
    installed = project / "site-packages"
    cover("old.compat", installed / "old" / "compat.py", 7)
    assert era("old.engine", installed / "old" / "engine.py") == 7
    assert era("modern", installed / "modern.py") is None
    assert era("__main__", project / "run.py") is None


def test_a_later_install_gives_other_code_another_era(project):
    cover("first", project / "first.py", 8)
    cover("second", project / "second.py", 10)
    assert (era("first", project / "first.py"), era("second", project / "second.py")) == (8, 10)


def test_a_notebook_covers_itself_and_its_folder(project, monkeypatch):
    monkeypatch.chdir(project / "tools")
    cover("__main__", None, 8)
    assert era("__main__", None) == era("helper", project / "helper.py") == 8


def test_a_call_through_the_standard_library_or_eval_keeps_its_era(project):
    cover(__name__, __file__, 7)
    assert contextlib.contextmanager(lambda: (yield))()(state.current.scope.caller_era)() == 7
    assert eval("era()", {"era": state.current.scope.caller_era}) == 7


def test_a_relative_file_stays_covered_in_another_folder(project, monkeypatch):
    """Python 3.8 leaves `__file__` as it was typed, and scripts often change folder."""
    for name in ("run.py", "helper.py"):
        (project / "tools" / name).touch()
    monkeypatch.chdir(project)
    cover("__main__", "tools/run.py", 8)
    monkeypatch.chdir(project.parent)
    assert era("__main__", "tools/run.py") == era("helper", "tools/helper.py") == 8


def test_a_script_that_changed_folder_before_installing_is_found(project, monkeypatch):
    (project / "tools" / "run.py").touch()
    monkeypatch.syspath_prepend(project / "tools")
    monkeypatch.chdir(project.parent)
    cover("__main__", "tools/run.py", 8)
    assert era("helper", project / "helper.py") == 8
