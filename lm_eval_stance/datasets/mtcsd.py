"""MT-CSD: Reddit comments, each with its thread from the root down."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from lm_eval_stance.core.posts import Row, join_thread
from lm_eval_stance.core.stances import FOR_AGAINST
from lm_eval_stance.datasets.dataset import (
    FAVOR_AGAINST_NONE,
    OPEN_DOWNLOAD,
    Dataset,
    csv_rows,
    pinned,
)

_TARGETS = {"Biden": "Joe Biden", "Trump": "Donald Trump"}  # the others are as their folders


def _read(split: str, paths: Sequence[Path]) -> Iterator[Row]:
    for path in (each for each in paths if each.stem == split):
        folder = path.parent.name
        texts = {row["id"]: row["text"] for row in csv_rows(path.with_name("text.csv"))}
        for item in json.loads(path.read_bytes()):
            *thread, own = item["index"]
            yield Row(
                f"{folder}:{own}",
                texts[own],
                _TARGETS.get(folder, folder),
                join_thread(texts[each] for each in thread),
                FAVOR_AGAINST_NONE[item["stance"].upper()],
            )


MTCSD = Dataset(
    name="mtcsd",
    credit="Niu et al. 2024",
    paper="A Challenge Dataset and Effective Models for Conversational Stance Detection",
    terms=OPEN_DOWNLOAD,
    rows=2395,
    megabytes=5.3,
    files=pinned(
        "mtcsd",
        [
            "https://raw.githubusercontent.com/nfq729/MT-CSD/3f46b14bd7544a6b713ce91cb713c85304b3f6da/data/"
        ],
        {
            "Biden/text.csv": "9faf178da390c70d13867cea01e6be2f8e5ab546965c76bb4515ae45ad4a1dd3",
            "Biden/train.json": "230a8b53c68897b6bfd11e015be09baedb2ab80d60196bfa2cc79e2389b5a927",
            "Biden/valid.json": "b286e74a368db4520dbf00cbdb774e9b76ae44004e31991d3259981e0d7e6349",
            "Biden/test.json": "64e53d860e3e5a05018d323a4928212a50db9b4e47fcd12822f0819aea3f80ae",
            "Bitcoin/text.csv": "7bcd26c7c0baf21b5bccc5adb61107f7b1a84e028e41f64597decdc1b88b34b6",
            "Bitcoin/train.json": "d33cbe34a2fbd29d0d244a9715a2f06b39aefc2af4c5fcbbef683f4bc96c986e",
            "Bitcoin/valid.json": "c59aafbed68cd2b485bf70533debf978d56fab108958c58af5d6bf91077a569c",
            "Bitcoin/test.json": "f91d55ce9364aa88e5f08e6bc07e2dee1a617f292719f0419070f081e506bf5f",
            "SpaceX/text.csv": "4869775cfc8a5190724e182f46934b176e6daf5c1b60d7272362740d7369df95",
            "SpaceX/train.json": "64b417ac05bc0270ae9d4ebc3f34fa514a53ce805d43a552dcde901a1734be36",
            "SpaceX/valid.json": "039c3ef9c90684911ea141638e4647a631aa7ac7aeef550a22465099c07d0c1c",
            "SpaceX/test.json": "d6b139b5fe9f75fb0a7d44a28347bd574ab906680ccd4f825ebd414b30160807",
            "Tesla/text.csv": "2bf955af07a126c6b777464b52099e2a65933ec8ac8dabb2eec6da913385ae48",
            "Tesla/train.json": "f50a912646ed8d455a37fc1b8cc4e2e98b563258e9166c6f7cfa98226b206aaf",
            "Tesla/valid.json": "0467821e92ad5928d12f608f862013f16d7e2e848bdd44c8853ce10726bff379",
            "Tesla/test.json": "99697e576eea16c6d77fec5bbd1b43ba6e5672b4d5fea4bfcadd3cf661038db6",
            "Trump/text.csv": "8056aecd6efc3c1854f18a9fa4b4b6f9f39348ec5eb8269f2be4cbd9aab7d731",
            "Trump/train.json": "46f23c79ef055339a0f8ddb11b86fd9a5cbdd8cb0ceb3f853d7ada1c8888547b",
            "Trump/valid.json": "71243ed7137cfa7e4c41c8d16aa6ff2d40f0356e7e3689621f6dad2850935b77",
            "Trump/test.json": "19498bfa982fa84abd9a5f359602110dd828636354af9391ec8e57fab2a187ed",
        },
    ),
    read=partial(_read, "test"),
    read_train=partial(_read, "train"),
    read_validation=partial(_read, "valid"),
    target_field="entity",
    words=FOR_AGAINST,
    demonstration_ids=(
        "Trump:16-4-3",
        "Biden:3-3-1",
        "Tesla:18-4-1",
        "Bitcoin:65-4",
        "SpaceX:14-4-1",
    ),
)
