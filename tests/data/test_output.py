"""An output is whole or absent, never replaces an input, and fails with a message."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import TABLE, regband

import regband as rb
from regband.present.output import output_path, written


def write(name):
    with written(output_path(name, [])) as stream:
        stream.write(b"text")


def test_odd_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("~draft.csv")
    assert (tmp_path / "~draft.csv").read_bytes() == b"text"
    (tmp_path / "loop").symlink_to("loop")
    for name in ("loop", "loop/a.csv", "a" * 5_000, "a\0", "~draft.csv/a", *filter(Path.exists, [Path("/dev/full")])):
        with pytest.raises(rb.RegbandError, match="Cannot write"):
            write(name)


def test_standard_input_is_an_input(tmp_path):
    (path := tmp_path / "in.csv").write_bytes(TABLE.read_bytes())
    with path.open() as stream:
        assert "is an input" in regband("fit", "-", "y ~ x", "-o", path, stdin=stream).stderr
    assert path.read_bytes() == TABLE.read_bytes()


def test_sigterm_leaves_no_draft(tmp_path):
    code = """
import pathlib, signal
from regband.present.output import written
with written(pathlib.Path("out.csv")):
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 143
    assert not list(tmp_path.iterdir())
