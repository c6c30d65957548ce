"""What the examples in the docstrings take for granted."""

import pytest

import regband as rb


@pytest.fixture(autouse=True)
def _docstring_names(request):
    if isinstance(request.node, pytest.DoctestItem):
        names = {
            "rb": rb,
            "fit": rb.fit("cost ~ area + type", rb.example()),
            "folder": request.getfixturevalue("tmp_path"),
        }
        request.node.dtest.globs.update(names)
