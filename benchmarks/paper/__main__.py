"""Run the experiments of the SPEP paper and of the SS-BE and SS-MB slides, and draw them."""

import argparse
from pathlib import Path

from benchmarks import datasets
from benchmarks.paper import mining, prediction, slides
from benchmarks.paper.report import Report
from benchmarks.paper.sets import SETS

PARTS = {
    "table-5": mining.table_5,
    "runtimes": mining.runtimes,
    "prediction": prediction.everything,
    "slides": slides.everything,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds NAME.csv.gz")
parser.add_argument("--sets", nargs="+", choices=list(SETS), help="by default, all that the folder has")
parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
parser.add_argument("--out", type=Path, default=Path("dist/paper"), help="where tables and figures go")
arguments = parser.parse_args()

names = arguments.sets or [name for name in SETS if datasets.path(arguments.data, name).exists()]
if not names:
    parser.error(f"{arguments.data} has none of {', '.join(f'{name}.csv.gz' for name in SETS)}")
for part in arguments.only:
    PARTS[part](arguments.data, names, Report(arguments.out, part))
