"""Write a file in every saved format: `python tests/formats/write.py FOLDER`, with Alibi and torch installed.

`version-1` was written by commit 055665b. A folder is never written again: a new version gets a new one.
"""

import sys
from pathlib import Path

import cases
import torch

from iarc_alibi import IARCExplainer, MaskExplainer

folder = Path(sys.argv[1])
folder.mkdir()

cases.EVERY_KIND_OF_LAW.save(folder / "laws.json")
(folder / "result.json").write_text(cases.table_result().to_json())
(folder / "saliency.json").write_text(cases.saliency_result().to_json())
(folder / "repair.json").write_text(cases.repair_result().to_json())

for name, (predictor, arguments, train, fit_arguments) in cases.TABULAR.items():
    IARCExplainer(predictor, **arguments).fit(train, **fit_arguments).save(folder / name)
IARCExplainer(cases.chances, target_class=1).save(folder / "unfitted")

for method, options in cases.MASKS.items():
    MaskExplainer(cases.burst, method, cases.SENSORS, **options).fit(cases.SERIES).save(folder / method)
torch.manual_seed(0)
MaskExplainer(cases.burst, perturbation=torch.nn.Linear(2, 2)).save(folder / "own-perturbation")
