"""Every snippet of the README and the manual, and the first example, runs as written."""

import re
import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SNIPPETS = {name: re.findall(r"^```python\n(.*?)^```", text, re.M | re.S) for name, text in PAGES.items()}
OPTIONAL = {"alibi": "alibi", "torch": "torch|timeseries", "dowhy": "dowhy", "distributed": "distributed"}


@pytest.mark.parametrize("page", [name for name, snippets in SNIPPETS.items() if snippets])
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, snippet in enumerate(SNIPPETS[page], 1):
        for library, sign in OPTIONAL.items():
            if re.search(rf"^(from|import) \S*({sign})", snippet, re.M) and not find_spec(library):
                pytest.skip(f"from snippet {number} on, the page needs {library}")
        exec(compile(snippet, f"{page}, snippet {number}", "exec"), namespace)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[page])
    assert [link for link in links if not (folder / link).exists()] == []


def test_the_first_example_answers_every_patient_lawfully():
    ran = runpy.run_path(str(ROOT / "examples" / "quickstart.py"))
    answers, flagged = ran["answers"].droplevel("rank"), ran["flagged"]
    assert answers[["age", "sex"]].equals(flagged[["age", "sex"]])
    assert (ran["detector"].predict(answers) == 1).all() and ran["error"] < 1
