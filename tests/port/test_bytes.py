"""Every byte that a fix does not need stays, and bad files are named and left alone."""

import os

import pytest

from tests.port.support import LOADED, PARSED, port, port_bytes, processed, snippet
from trtcompat.port import batch, saving
from trtcompat.port.analysis import Analysis
from trtcompat.port.discovery import Job
from trtcompat.port.processing import Mode
from trtcompat.port.settings import Settings

BEFORE = """\
import tensorrt as trt  # café \f
def run(context, b):
\tprint("é\u00a0é", context.engine.num_bindings) ;  x = 1\t# stays   \n\
\tcontext.execute_async_v2(b, 0)"""
AFTER = """\
import tensorrt as trt  # café \f
def run(context, b):
\tprint("é\u00a0é", context.engine.num_io_tensors) ;  x = 1\t# stays   \n\
\tfor name, address in zip(context.engine, b):
\t\tcontext.set_tensor_address(name, address)
\tcontext.execute_async_v3(0)"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("header", "encoding"), [("", "utf-8"), ("", "utf-8-sig"), ("# coding: latin-1\n", "latin-1")]
)
def test_encoding_line_ends_tabs_and_comments_stay(header, encoding, newline):
    before, after = (
        (header + text).replace("\n", newline).encode(encoding) for text in (BEFORE, AFTER)
    )
    assert port_bytes(before) == after


def test_columns_count_characters():
    result, _ = processed(BEFORE.encode(), Mode.CHECK)
    found = result.diagnostics[0]
    assert found.source[found.column - 1 : found.end_column - 1] == "num_bindings"


def test_fields_of_f_strings_are_found():
    code = '''
        text = (f"é {engine.num_bindings} engine.num_bindings "
                f"{ engine.num_bindings :>{engine.num_bindings}}" f"""
        {engine.num_bindings!r}""")
    '''
    expected = snippet(code, LOADED).replace("num_bindings", "num_io_tensors")
    assert port(code, LOADED) == expected.replace(
        "} engine.num_io_tensors", "} engine.num_bindings"
    )


def test_helpers_go_below_the_docstring_and_imports_and_above_their_first_use():
    code = '''
        #!/usr/bin/env python
        """Doc."""
        from __future__ import annotations
        import tensorrt as trt

        # About the index.
        index = engine.get_binding_index("x")
        import late
    '''
    ported = port(code)
    assert ported.startswith(snippet(code).partition("\n# About")[0] + "\n\ndef _tensor_index")
    assert ported.endswith(
        '-1\n\n\n# About the index.\nindex = _tensor_index(engine, "x")\nimport late\n'
    )


def test_later_run_reuses_the_helper():
    once = port("a = engine.get_binding_index('x')\n", LOADED)
    assert port(once + "b = engine.get_binding_index('y')\n").count("def _tensor_index") == 1


def test_mode_and_symbolic_link_stay(tmp_path):
    script, link = tmp_path / "script.py", tmp_path / "link.py"
    script.write_bytes(BEFORE.encode())
    script.chmod(0o751)
    link.symlink_to(script)
    list(batch.run([Job(str(link), Settings(), True)], Mode.WRITE))
    assert script.read_bytes() == AFTER.encode()
    assert (script.stat().st_mode & 0o777, link.is_symlink()) == (0o751, True)
    assert sorted(os.listdir(tmp_path)) == ["link.py", "script.py"]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"print 'tensorrt'\n", "line 1 (it looks like Python 2)"),
        (b"import tensorrt\nx = '\xe9'\n", "is not in UTF-8"),
        ("import tensorrt\n".encode("utf-16"), "UTF-16"),
        (b"import tensorrt\0", "NUL bytes"),
        (b"import tensorrt\nx = 1" + b" + 1" * 300, "more than 200 levels"),
        (b"import tensorrt\n" + b"#" * (1 << 20), "limit of 1 MiB"),
    ],
    ids=["python-2", "latin-1", "utf-16", "nul", "deep", "large"],
)
def test_file_that_cannot_be_read_is_named_and_left(data, problem):
    result, after = processed(data, Mode.WRITE)
    assert problem in result.problem
    assert after == data


def test_output_that_does_not_parse_is_never_written(monkeypatch):
    monkeypatch.setattr(Analysis, "ported", lambda self, code, _: (code + "(", []))
    result, after = processed(BEFORE.encode(), Mode.WRITE)
    assert "was left as it is" in result.problem
    assert after == BEFORE.encode()


def test_edit_made_during_the_run_is_not_overwritten(tmp_path, monkeypatch):
    script = tmp_path / "script.py"
    script.write_text(PARSED)
    save = saving.save
    monkeypatch.setattr(saving, "save", lambda r: script.write_text("edited = True\n") and save(r))
    (result,) = batch.run([Job(str(script), Settings(), True)], Mode.WRITE)
    assert "changed by something else" in result.problem
    assert script.read_text() == "edited = True\n"
