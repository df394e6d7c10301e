"""The datasets, by name."""

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.datasets.chatstance import CHATSTANCE
from lm_eval_stance.datasets.covid import COVID
from lm_eval_stance.datasets.covidstance import COVIDSTANCE
from lm_eval_stance.datasets.cstance import CSTANCE
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.demo import DEMO
from lm_eval_stance.datasets.election import ELECTION
from lm_eval_stance.datasets.gwsd import GWSD
from lm_eval_stance.datasets.mtcsd import MTCSD
from lm_eval_stance.datasets.perspectrum import PERSPECTRUM
from lm_eval_stance.datasets.pheme import PHEME
from lm_eval_stance.datasets.pstance import PSTANCE
from lm_eval_stance.datasets.quick import QUICK_PARTS
from lm_eval_stance.datasets.semeval import SEMEVAL, SEMEVAL_TEST
from lm_eval_stance.datasets.srq import SRQ
from lm_eval_stance.datasets.vast import VAST
from lm_eval_stance.datasets.wtwt import WTWT
from lm_eval_stance.datasets.xstance import XSTANCE

_ALL = (
    SEMEVAL,
    ELECTION,
    PHEME,
    SRQ,
    WTWT,
    COVID,
    SEMEVAL_TEST,
    VAST,
    PSTANCE,
    COVIDSTANCE,
    MTCSD,
    GWSD,
    PERSPECTRUM,
    XSTANCE,
    CSTANCE,
    CHATSTANCE,
    DEMO,
)
CUSTOM = "custom"  # the name of a user's own file
DATASETS = {dataset.name: dataset for dataset in _ALL}
# The datasets that the groups average over: the paper's six.
BENCHMARK = ("semeval", "election", "pheme", "srq", "wtwt", "covid")
MULTILINGUAL = ("xstance", "cstance")


def find_dataset(name: str) -> Dataset:
    """The dataset with this name, in any letter case."""
    try:
        return (DATASETS | QUICK_PARTS)[name.strip().lower()]
    except KeyError:
        raise StanceError(f"Unknown dataset {name!r}. Choose from {', '.join(DATASETS)}.") from None
