"""Reproduce the IARC paper's experiments, and print the results as Markdown."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.cells import DETECTORS
from benchmarks.paper import ablation, adult, cases, contradiction
from benchmarks.paper.setting import Setting

PARTS = {"contradiction": contradiction, "cases": cases, "adult": adult, "ablation": ablation}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    parser.add_argument("--detector", default="svm", choices=DETECTORS)
    parser.add_argument("--rows", type=int, default=20, help="the most flagged rows of each table")
    parser.add_argument("--wachter-rows", type=int, default=3, help="the same for Wachter's method, which is slow")
    parser.add_argument("--time-limit", type=float, default=10, help="seconds a row, but for Wachter's method")
    parser.add_argument("--seed", type=int, default=0)
    arguments = vars(parser.parse_args())
    parts, setting = arguments.pop("parts"), Setting(**arguments)
    with threadpool_limits(1):
        for part in parts:
            for block in PARTS[part].report(setting):
                print(block, flush=True)
    print(f"Processor time: {time.process_time() / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
