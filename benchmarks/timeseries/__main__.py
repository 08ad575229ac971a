"""Run the benchmarks of the masks: python -m benchmarks.timeseries DATA [--only PART ...] [--cache FOLDER]"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import torch

from benchmarks.timeseries import paper

PARTS = {
    "speed": paper.speed,
    "hmm": paper.hidden_markov,
    "penalties": paper.penalties,
    "icu": paper.intensive_care,
    "spikes": paper.repeated_spikes,
    "motions": paper.basic_motions,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds physionet2012/ and basic_motions.csv.gz")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cache", type=Path, help="a folder that keeps trained models between runs")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for part in arguments.only:
        start = time.process_time()
        for title, table in PARTS[part](arguments.data, arguments.cache):
            print(f"{title}\n{table.round(3).to_string()}\n", flush=True)
        print(f"({part}: {time.process_time() - start:.0f} s)\n", flush=True)


if __name__ == "__main__":
    main()
