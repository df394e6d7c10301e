"""COVID-19-Stance: tweets on masks, Fauci, staying at home and school closures."""

from functools import partial

from lm_eval_stance.core.stances import FOR_AGAINST
from lm_eval_stance.datasets.dataset import (
    Dataset,
    pinned,
    split_files,
)

COVIDSTANCE = Dataset(
    name="covidstance",
    credit="Glandt et al. 2021",
    paper="Stance Detection in COVID-19 Tweets",
    terms="its owners publish tweet ids only and state no licence",
    rows=800,
    megabytes=2.0,
    files=pinned(
        "covidstance",
        [
            "https://raw.githubusercontent.com/chuchun8/CKD/c6ec3a92ff7ac3360d2e28c17944bb586d676855/data/covid19/"
        ],
        {
            "raw_train_all_onecol.csv": "5c19f3b93c494186953b116e70b363d49d20e234d38e51332516eb3383a73b3e",
            "raw_val_all_onecol.csv": "8e0d18826cf3009b35735a1210299ef1c6c7a90d440bd0c6bf9f4d1235404876",
            "raw_test_all_onecol.csv": "dbc755edce8790caa6a3c3ab269eadd5bbc4ec50b256641116c8c062f19d0776",
        },
    ),
    needs_acceptance=True,
    read=partial(split_files, "test"),
    read_train=partial(split_files, "train"),
    read_validation=partial(split_files, "val"),
    target_field="topic",
    words=FOR_AGAINST,
    demonstration_ids=("train:773", "train:1652", "train:4379", "train:420", "train:2061"),
)
