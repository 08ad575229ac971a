"""Write a file in every saved format: `python tests/formats/write.py FOLDER`, with Alibi and torch installed.

`version-1` was written by commit 055665b, with that commit's script. `version-2` has the formats that came or changed
next. `release-d7f07c3` has every format as that release writes it, under pandas 2; the same lines under pandas 3 wrote
the two files that say so. `version-3` has the formats that came with teaching and with saving a `WindowRepair`. A
file is never written again: a new release gets a new folder.
"""

import sys
from pathlib import Path

import cases

from iarc_alibi import IARCExplainer, MaskExplainer
from iarc_plugin import IARC, PaperIARC

folder = Path(sys.argv[1])
folder.mkdir()

cases.EVERY_KIND_OF_LAW.save(folder / "laws.json")
(folder / "result.json").write_text(cases.table_result().to_json())
(folder / "saliency.json").write_text(cases.saliency_result().to_json())
(folder / "repair.json").write_text(cases.repair_result().to_json())
(folder / "incidents.json").write_text(cases.incidents_result().to_json())
cases.log_explainer().save(folder / "window-repair.iarc")
cases.table_explainer().save(folder / "pandas-2.iarc")
IARC(random_state=5).fit(cases.sales()).save(folder / "no-detector-pandas-2.iarc")
cases.taught_explainer().save(folder / "taught.iarc")
PaperIARC(cases.BOARD_DETECTOR, cases.BOARD_LAWS, alpha=0.2).fit(cases.BOARDS).save(folder / "paper.iarc")

for name, (predictor, arguments, train, fit_arguments) in cases.TABULAR.items():
    IARCExplainer(predictor, **arguments).fit(train, **fit_arguments).save(folder / name)
IARCExplainer(cases.chances, target_class=1).save(folder / "unfitted")
IARCExplainer().fit(cases.sales()).save(folder / "no-predictor")

for method, options in cases.MASKS.items():
    MaskExplainer(cases.burst, method, cases.SENSORS, **options).fit(cases.SERIES).save(folder / method)
