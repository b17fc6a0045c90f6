"""The manual's samples run, and its pages can all be found."""

import re
from pathlib import Path

import pytest

import trtcompat
from tests.support import models

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def read(path):
    return path.read_text(encoding="utf-8")


def samples(page):
    """Each is padded, so that a traceback gives the page's own line numbers."""
    text = read(page)
    return [
        "\n" * text.count("\n", 0, found.start(1)) + found[1] for found in SAMPLE.finditer(text)
    ]


@pytest.mark.simulated
@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda page: page.name)
def test_the_samples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(models.linear())
    namespace = {"__name__": "__main__", "__file__": str(tmp_path / "sample.py")}
    with trtcompat.testing.simulate("11.4"):
        try:
            for sample in samples(page):
                exec(compile(sample, str(page), "exec"), namespace)
        finally:
            trtcompat.uninstall()


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", read(ROOT / "README.md")))
    assert linked | {"index.md"} == {page.name for page in PAGES[1:]}


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^(python3 .*/nox)\b", read(ROOT / ".ci" / "run"), re.MULTILINE)
    assert command in read(ROOT / "README.md")
