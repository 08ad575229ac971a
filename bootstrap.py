"""Set everything up, with nothing but Python installed, and run a session of noxfile.py.

python3 bootstrap.py quickstart    # the first example
python3 bootstrap.py tests         # all tests; what follows `--` goes to pytest
python3 bootstrap.py lint
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
TOOLS = ROOT / ".nox" / "bootstrap"
SCRIPTS = TOOLS / ("Scripts" if os.name == "nt" else "bin")

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("iarc-plugin needs Python 3.10 or newer")
if len(sys.argv) < 2:
    sys.exit(__doc__)
if not any(SCRIPTS.glob("nox*")):
    venv.create(TOOLS, with_pip=True, symlinks=os.name != "nt")
    subprocess.run([SCRIPTS / "python", "-m", "pip", "install", "--quiet", "nox[uv]"], check=True)
sys.exit(subprocess.run([SCRIPTS / "python", "-m", "nox", "--sessions", *sys.argv[1:]], cwd=ROOT).returncode)
