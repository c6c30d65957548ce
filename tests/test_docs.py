"""The examples in the docs run, and print what the docs say."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import regband

import regband as rb

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def with_blocks(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for table in rb.example().parent.glob("*.csv"):
        shutil.copy(table, tmp_path)
    monkeypatch.chdir(tmp_path)


@with_blocks("python")
def test_python_examples(page, folder):
    test = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "python")), {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=FLAGS).run(test)
    assert attempted and not failed


@with_blocks("console")
def test_command_examples(page, folder):
    for command, expected in re.findall(
        r"^\$ regband (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE
    ):
        done = regband(*shlex.split(command))
        assert done.returncode == 0 and doctest.OutputChecker().check_output(expected, done.stdout, FLAGS), done


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
