"""Every public name has a docstring, and every example in a docstring runs."""

import doctest
import inspect
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import iarc_plugin

ROOT = Path(__file__).parents[1]
SOURCES = {path: home for home in (ROOT, ROOT / "adapters") for path in sorted(home.glob("iarc_*/**/*.py"))}
WITH_EXAMPLES = [
    ".".join(path.relative_to(home).with_suffix("").parts).removesuffix(".__init__")
    for path, home in SOURCES.items()
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_run(module, tmp_path, monkeypatch):
    if module.startswith("iarc_alibi") and not find_spec("alibi"):
        pytest.skip("needs Alibi")
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(import_module(module))
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("name", iarc_plugin.__all__)
def test_a_public_name_and_its_members_have_docstrings(name):
    public = getattr(iarc_plugin, name)
    members = vars(public).items() if inspect.isclass(public) and name != "hookimpl" else []
    documented = {
        member: inspect.getdoc(getattr(public, member)) for member, part in members if hasattr(part, "__get__")
    }
    assert (
        inspect.getdoc(public)
        and [member for member, text in documented.items() if member[0] != "_" and not text] == []
    )
