"""P-Stance: tweets for or against three candidates in the 2020 US election."""

from functools import partial

from lm_eval_stance.core.stances import FOR_AGAINST, TWO_STANCES
from lm_eval_stance.datasets.dataset import (
    Dataset,
    pinned,
    split_files,
)

PSTANCE = Dataset(
    name="pstance",
    credit="Li et al. 2021",
    paper="P-Stance: A Large Dataset for Stance Detection in Political Domain",
    terms="no licence text found on this copy",
    rows=2157,
    megabytes=4.4,
    files=pinned(
        "pstance",
        [
            "https://raw.githubusercontent.com/chenyez/ZeroStance/96aa950ae54f3c8d0068c2d396d3c5a741fbbe8f/data/pstance/"
        ],
        {
            "raw_train_trump.csv": "e50fe5f9be3f196f158d135e7cd9166eec2e08047100b8f873175af6a4a9372d",
            "raw_train_biden.csv": "5fb6784caa7319751c22bb057b318901513ecb50ff221877a23868e967e6488c",
            "raw_train_bernie.csv": "04bf99d25de6301b8e5e69ecc1b6fdd7036b09c6a603176e330005ff16c1853f",
            "raw_val_trump.csv": "7bbd23bb98eca6259d099f86082ef0f2cfea02f71c816585fa6026515294accf",
            "raw_val_biden.csv": "9b7a16f92062ab9960cda3800ab2aa3a56237f8bebb6e3d91bfa8e8d6d4ac4e8",
            "raw_val_bernie.csv": "de01ddab716edd5ac468839dcb3697428c4147ec0cffeba4f0b9ba060d99a299",
            "raw_test_trump.csv": "885b1401657b3bbf3ff2f31c67306a487741a912fae117ccb536d311995baad6",
            "raw_test_biden.csv": "5c309abb246d416c65b12be84aba285b9a615339d6a8bd8b6013213bf953ede6",
            "raw_test_bernie.csv": "7738589c155e0d465ccb64a869c3488d261b7e445df92083d86bdf78e6508e25",
        },
    ),
    read=partial(split_files, "test"),
    read_train=partial(split_files, "train"),
    read_validation=partial(split_files, "val"),
    target_field="politician",
    words=FOR_AGAINST,
    stances=TWO_STANCES,
    demonstration_ids=(
        "train_trump:6264",
        "train_biden:330",
        "train_bernie:768",
        "train_trump:576",
        "train_biden:79",
    ),
)
