"""The datasets, by name."""

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.datasets.covid import COVID
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.demo import DEMO
from lm_eval_stance.datasets.election import ELECTION
from lm_eval_stance.datasets.pheme import PHEME
from lm_eval_stance.datasets.semeval import SEMEVAL, SEMEVAL_TEST
from lm_eval_stance.datasets.srq import SRQ
from lm_eval_stance.datasets.wtwt import WTWT

_ALL = (SEMEVAL, ELECTION, PHEME, SRQ, WTWT, COVID, SEMEVAL_TEST, DEMO)
CUSTOM = "custom"  # the name of a user's own file
DATASETS = {dataset.name: dataset for dataset in _ALL}
# The datasets that the groups average over: the paper's six.
BENCHMARK = ("semeval", "election", "pheme", "srq", "wtwt", "covid")


def find_dataset(name: str) -> Dataset:
    try:
        return DATASETS[name.strip().lower()]
    except KeyError:
        raise StanceError(f"Unknown dataset {name!r}. Choose from {', '.join(DATASETS)}.") from None
