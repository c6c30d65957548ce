import errno
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support import TABLE

from regband import cli
from regband.cli import streams

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and /dev/full")
FIT = ["fit", TABLE, "y ~ x"]


def launched(words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-m", "regband", *words], text=True, **options)


@pytest.mark.parametrize("words", [FIT, ["--help"]])
def test_a_full_disk(words):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = launched(words, stdout=full)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "No space" in done.stderr


def test_closed_streams(tmp_path):
    done = launched(FIT, preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (2, "Error: Standard output is closed. Name a file with -o.\n")
    assert launched([*FIT, "-o", tmp_path / "a.csv"], preexec_fn=lambda: os.close(1)).returncode == 0
    done = launched(["fit", TABLE, "y ~ nothing"], preexec_fn=lambda: os.close(2))
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.parametrize("words", [FIT, [*FIT, "--by", "g"], ["columns", TABLE]])
def test_a_closed_pipe_that_the_output_option_names(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = launched([*words, "-o", "/dev/stdout"], stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_the_output_may_not_be_standard_input(tmp_path):
    (path := tmp_path / "in.csv").write_text(TABLE.read_text())
    with path.open() as stream:
        done = launched(["fit", "-", "y ~ x", "-o", path], stdin=stream)
    assert "is an input" in done.stderr and path.read_text() == TABLE.read_text()


@pytest.mark.parametrize(
    ("name", "during"), [("a.csv", "polars.DataFrame.write_csv"), ("a.xlsx", "xlsxwriter.Workbook.close")]
)
def test_sigterm_leaves_no_file(name, during, tmp_path):
    script = f"import polars, xlsxwriter, signal, regband.cli\n{during} = lambda *_, **__: signal.raise_signal(15)"
    command = [sys.executable, "-c", f"{script}\nregband.cli.main()", *FIT, "-o", tmp_path / name]
    done = subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert done.returncode == 128 + signal.SIGTERM and not list(tmp_path.iterdir())


def test_on_windows_einval_is_a_closed_pipe_and_globs_are_left_alone(monkeypatch):
    def write(content):
        raise OSError(errno.EINVAL, "Invalid argument")

    output, options = SimpleNamespace(buffer=SimpleNamespace(write=write), encoding="utf-8"), {}
    with monkeypatch.context() as patch, pytest.raises(streams.ClosedPipe):
        patch.setattr(streams, "sys", SimpleNamespace(platform="win32", stdout=output))
        streams.emit(["text"])
    monkeypatch.setattr(cli, "app", options.update)
    monkeypatch.setattr(sys, "argv", ["regband"])
    cli.main()
    assert options["windows_expand_args"] is False
