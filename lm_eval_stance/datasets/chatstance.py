"""ZeroStance's CHATStance: texts that ChatGPT wrote and labelled, for training only."""

from functools import partial

from lm_eval_stance.core.stances import SUPPORTS_DENIES
from lm_eval_stance.datasets.dataset import (
    OPEN_DOWNLOAD,
    Dataset,
    pinned,
    split_files,
)

CHATSTANCE = Dataset(
    name="chatstance",
    credit="Zhao et al. 2024; model-written and model-labelled",
    paper="ZeroStance: Leveraging ChatGPT for Open-Domain Stance Detection via Dataset Generation",
    terms=OPEN_DOWNLOAD,
    rows=7128,
    megabytes=3.6,
    files=pinned(
        "chatstance",
        [
            "https://raw.githubusercontent.com/chenyez/ZeroStance/96aa950ae54f3c8d0068c2d396d3c5a741fbbe8f/data/chatgpt_carto_var_0.99_seed0_subset_1000/"
        ],
        {
            "raw_train_all_onecol.csv": "44d42aae8efbd89e1fc80ffce0adc51e949d7c231eeff80f393e0ede8da8145b",
        },
    ),
    read=lambda _: (),
    read_train=partial(split_files, "train"),
    is_scored=False,
    target_field="claim",
    words=SUPPORTS_DENIES,
    demonstration_ids=(),
)
