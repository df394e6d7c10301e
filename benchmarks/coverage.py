"""Checks the intervals of `stance shares` by drawing many sheets from a file with gold labels.

python benchmarks/coverage.py SAMPLES   (a samples file from lm_eval --log_samples)
"""

import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tabulate import tabulate

from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.estimator import corrected_share

DRAWS, CHECKED = 1000, 200


def simulate(gold: NDArray[np.str_], labels: NDArray[np.str_]) -> list[list[object]]:
    rng = np.random.default_rng(0)
    draws = [rng.choice(len(gold), CHECKED, replace=False) for _ in range(DRAWS)]
    table: list[list[object]] = []
    for stance in STANCES:
        people, model, rows = gold == stance, labels == stance, len(gold)
        truth, silent = people.mean(), np.zeros(CHECKED, bool)
        found = [corrected_share(people[d], model[d], model.mean(), rows) for d in draws]
        alone = [corrected_share(people[d], silent, 0.0, rows) for d in draws]
        width, width_alone = (np.mean([s.high - s.low for s in each]) for each in (found, alone))
        error = np.mean([abs(share.value - truth) for share in found])
        covered = np.mean([share.low <= truth <= share.high for share in found])
        figures = [truth, model.mean() - truth, error, covered, width, width / width_alone]
        table.append([stance, *figures])
    return table


def main() -> None:
    samples = map(json.loads, Path(sys.argv[1]).read_text(encoding="utf-8").rstrip().split("\n"))
    pairs = [sample["macro_f1"] for sample in samples if sample["filter"] == "stance"]
    gold, real = np.array(pairs, str).T
    rng = np.random.default_rng(1)
    places = np.array([STANCES.index(each) for each in gold])
    wrong = rng.permutation(len(gold)) < len(gold) / 10
    simulated = np.array(STANCES)[(places + wrong * rng.integers(1, 3, len(gold))) % 3]
    headers = ["stance", "true", "naive error", "mean error", "covered", "width", "/ checked alone"]
    for name, labels in (("The file's model", real), ("A model right on 90% of rows", simulated)):
        print(f"\n{name}\n{tabulate(simulate(gold, labels), headers, floatfmt='.3f')}")


if __name__ == "__main__":
    main()
