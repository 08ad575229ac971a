"""The project's tasks, each in an environment of its own. `python3 bootstrap.py SESSION` runs one."""

import os
import shutil
import sys
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"
nox.options.error_on_missing_interpreters = True

os.environ.setdefault("UV_NATIVE_TLS", "1")  # Trust the system's certificates, as pip does.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # uv does not compile, so every process would do it again.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

TORCH = "torch==2.13.0"
# Alibi's TensorFlow has no build past Python 3.11, which uv fetches where it is missing.
ALIBI_PYTHON = None if sys.version_info < (3, 12) else "3.11"
# These depend on neither pandas' version nor Alibi, so once is enough.
NOT_WITH_ALIBI = ["tests/notebooks", "tests/packaging", "tests/report/test_page.py", "tests/report/test_deciding.py"]


@nox.session
def quickstart(session):
    """Explain real anomalies."""
    session.install("--quiet", "--editable", ".")
    session.run("python", "examples/quickstart.py")


@nox.session(venv_params=["--seed"])
@nox.parametrize("libraries,python", [("newest", None), ("alibi", ALIBI_PYTHON)], ids=["newest", "alibi"])
def tests(session, libraries):
    """All tests. Alibi pins numpy < 2 and pandas < 3, so it cannot share an environment with the newest ones."""
    install_torch(session)
    extras = "timeseries,alibi" if libraries == "alibi" else "timeseries"
    session.install("--quiet", "--editable", f".[{extras}]", "--group", f"tests-{libraries}")
    skipped = [f"--ignore={path}" for path in NOT_WITH_ALIBI if libraries == "alibi"]
    workers = ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadgroup"]
    session.run("pytest", "--quiet", *workers, *skipped, *session.posargs, env=ONE_THREAD)


@nox.session
def lint(session):
    """Style, types and layers."""
    session.install("--quiet", "--editable", ".", "--group", "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session(venv_params=["--seed"], reuse_venv=False, default=False)
@nox.parametrize(
    "python,pandas,extra,source",
    [
        nox.param(*case, id="-".join(filter(None, case)))
        for case in [
            ("3.10", "2", "", "wheel"),
            ("3.10", "2", "alibi", "git"),
            ("3.10", "2", "timeseries", "wheel"),
            ("3.11", "2", "alibi,timeseries", "wheel"),
            ("3.12", "2", "alibi", "wheel"),
            ("3.13", "2", "", "git"),
            ("3.13", "3", "", "wheel"),
            ("3.13", "3", "timeseries", "git"),
        ]
    ],
)
def installs(session, pandas, extra, source):
    """Install the wheel or the last commit as a user would, and run the examples and the manual's snippets there."""
    root, folder = Path.cwd(), Path(session.create_tmp()).resolve()
    if "timeseries" in extra:
        install_torch(session)
    if source == "wheel":
        session.run("uv", "build", "--quiet", "--wheel", "--out-dir", folder, external=True)
    url = next(folder.glob("*.whl")).as_uri() if source == "wheel" else f"git+{root.as_uri()}"
    session.install("--quiet", f"iarc-plugin[{extra}] @ {url}", f"pandas=={pandas}.*", "pytest")
    session.chdir(folder)
    for example in sorted(root.glob("examples/*.py")):
        # The Alibi tests run Alibi's example, where its TensorFlow exists.
        if "alibi" not in example.name and ("series" not in example.name or "timeseries" in extra):
            session.run("python", example, env=ONE_THREAD, silent=True)
    tests = [root / "tests/dice", *root.glob("tests/**/test_docs.py")]
    tests += [root / "tests" / name for name in extra.split(",") if name]
    # The tests get the benchmarks but not the checkout, so they can only find the installed package.
    shutil.copytree(root / "benchmarks", folder / "benchmarks")
    session.run("python", "-m", "pytest", "--quiet", "--override-ini=pythonpath=", *tests, env=ONE_THREAD)


def install_torch(session):
    """With pip, whose configuration may name a CPU build; uv does not read it."""
    session.run_install("python", "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", TORCH)
