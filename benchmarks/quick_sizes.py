"""Shares the quick suite's rows between its datasets, from their labels and lengths alone.

python benchmarks/quick_sizes.py

The headline is a mean of macro-F1s. Its variance is least, for a given cost, when each dataset's
rows are in proportion to its spread, over the square root of what a row costs. The spread is that
of a made-up model, so no real model's score has a part in the choice.
"""

import math
from statistics import fmean

import numpy as np
from tabulate import tabulate

from lm_eval_stance.core.metrics import Scorer
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.quick import QUICK_PARTS
from lm_eval_stance.datasets.splits import load_splits

ROWS, ROUNDED_TO = 1200, 10
RIGHT = 0.6  # how often the made-up model is right, whatever the stance
INSTRUCTION_CHARACTERS = 350


def spread(dataset: Dataset) -> float:
    """The standard error of macro-F1, times the square root of the rows."""
    labels, stances = [row.label for row in load_splits(dataset).test], dataset.stances
    chances = np.zeros((3, 4))
    for gold in stances:
        for answer in stances:
            chance = RIGHT if answer == gold else (1 - RIGHT) / (len(stances) - 1)
            place = STANCES.index(gold), STANCES.index(answer)
            chances[place] = chance * labels.count(gold) / len(labels)
    counts = np.random.default_rng(0).multinomial(200, chances.ravel(), 20_000).reshape(-1, 3, 4)
    return float(Scorer(stances).scores("macro_f1", counts).std()) * math.sqrt(200)


def main() -> None:
    datasets = [part.part_of for part in QUICK_PARTS.values() if part.part_of]
    spreads, costs = {each: spread(each) for each in datasets}, {}
    for each in datasets:
        lengths = (len(r.text + r.target + r.context) for r in load_splits(each).test)
        costs[each] = INSTRUCTION_CHARACTERS + fmean(lengths)
    weights = {each: spreads[each] / math.sqrt(costs[each]) for each in datasets}
    sizes: dict[Dataset, int] = {}
    for each in sorted(datasets, key=lambda each: each.rows):  # the smallest may run out of rows
        share = weights[each] / sum(weights[other] for other in datasets if other not in sizes)
        wanted = round((ROWS - sum(sizes.values())) * share / ROUNDED_TO) * ROUNDED_TO
        sizes[each] = min(wanted, each.rows)
    table = [(each.name, spreads[each], round(costs[each]), sizes[each]) for each in datasets]
    print(tabulate(table, ["dataset", "spread", "characters", "rows"], floatfmt=".3f"))
    error = math.sqrt(sum(spreads[each] ** 2 / sizes[each] for each in datasets)) / len(datasets)
    print(f"\nThe made-up model's 95% interval is ±{1.96 * error:.3f}.")


if __name__ == "__main__":
    main()
