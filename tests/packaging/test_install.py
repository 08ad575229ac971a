"""Real installs, in a clean environment outside the checkout. They need a package index."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

uv = pytest.importorskip("uv")

ROOT = Path(__file__).parents[2]
SOURCES = ["pyproject.toml", "README.md", "LICENSE", ".gitignore", "iarc_plugin", "adapters"]

pytestmark = pytest.mark.xdist_group("install")

DATA = """
import dice_ml, numpy as np, pandas as pd
from sklearn.ensemble import IsolationForest

train = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
rows = pd.DataFrame({"a": [5.0], "b": [0.0]})
data = dice_ml.Data(dataframe=train.assign(y=0), continuous_features=["a", "b"], outcome_name="y")

def dice(model, method):
    explainer = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"), method=method)
    return explainer.generate_counterfactuals(rows, total_CFs=1).cf_examples_list[0].final_cfs_df[["a", "b"]]
"""
DICE_CALL = f"""{DATA}
import sys
assert "iarc_plugin" not in sys.modules
forest = IsolationForest(contamination=0.05, random_state=0).fit(train)
print(forest.predict(rows).item(), forest.predict(dice(forest, "iarc")).item())
"""


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.executable = folder / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        self.run(uv.find_uv_bin(), "venv", "--python", sys.executable, "env")

    def run(self, *command):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def pip(self, *arguments):
        self.run(uv.find_uv_bin(), "pip", *arguments, "--python", self.executable)

    def python(self, script, *flags):
        return self.run(self.executable, *flags, "-c", script)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("user"))


@pytest.fixture(scope="module")
def wheel(source, environment):
    """Built from the source distribution, so that this is tested too."""
    environment.run(uv.find_uv_bin(), "build", "--python", sys.executable, "--out-dir", "dist", source)
    return next((environment.folder / "dist").glob("*.whl"))


@pytest.fixture
def installed(environment, wheel):
    environment.pip("install", wheel)
    yield environment
    environment.pip("uninstall", "iarc-plugin", "iarc-one-swap")


def test_the_wheel_extends_dice_with_no_import(installed):
    assert installed.python(DICE_CALL).stdout.split() == ["-1", "1"]


def test_a_git_url_extends_dice_with_no_import(source, environment):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        environment.run(*git, *command)
    environment.pip("install", f"git+{source.as_uri()}")
    try:
        assert environment.python(DICE_CALL).stdout.split() == ["-1", "1"]
    finally:
        environment.pip("uninstall", "iarc-plugin")


def test_starting_python_loads_one_module_of_ours_and_no_library(installed):
    loaded = set(installed.python("import sys; print(*sys.modules)").stdout.split())
    assert {name for name in loaded if name.split(".")[0] not in sys.stdlib_module_names} <= {
        *("__main__", "_virtualenv", "sitecustomize", "iarc_dice")
    }
    assert "iarc_dice" in loaded


def test_python_starts_quietly_with_a_broken_install(installed):
    shutil.rmtree(next((installed.folder / "env").rglob("site-packages/iarc_dice")))
    assert installed.python("pass").stderr == ""


def test_importing_iarc_dice_extends_a_dice_that_is_loaded_already(installed):
    packages = next((installed.folder / "env").rglob("site-packages"))
    script = f"import sys; sys.path.append({str(packages)!r}); import dice_ml, iarc_dice\n{DICE_CALL}"
    assert installed.python(script, "-S").stdout.split() == ["-1", "1"]


def test_importing_iarc_plugin_extends_dice_after_an_install_to_a_target(installed, wheel):
    installed.pip("uninstall", "iarc-plugin")  # Its dependencies stay.
    installed.pip("install", "--no-deps", "--target", "target", wheel)
    call = DICE_CALL.replace('assert "iarc_plugin" not in sys.modules', "")
    script = f"import sys; sys.path.append('target'); import iarc_plugin\n{call}"
    assert installed.python(script).stdout.split() == ["-1", "1"]


def test_a_strangers_plugin_shows_up_in_compare_and_in_dice(installed):
    installed.pip("install", shutil.copytree(ROOT / "examples" / "plugin", installed.folder / "plugin"))
    script = f"""{DATA}
from scipy.stats import multivariate_normal
from iarc_plugin import compare

model = multivariate_normal([0, 0])
print(compare(model, train, rows).table.loc[["iarc", "one-swap"], "valid"].tolist())
print(abs(dice(model, "one-swap")["a"].item()) < 0.5)
"""
    assert installed.python(script).stdout.splitlines() == ["[1.0, 1.0]", "True"]
