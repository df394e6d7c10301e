"""One record per dataset."""

from pathlib import Path

import yaml

from lm_eval_stance.data import readers
from lm_eval_stance.data.records import Dataset, SourceFile
from lm_eval_stance.errors import StanceError
from lm_eval_stance.labels import FOR_AGAINST, SUPPORTS_DENIES

_PINS = yaml.safe_load(Path(__file__).with_name("pins.yaml").read_bytes())


def _pinned(name: str) -> tuple[SourceFile, ...]:
    pin = _PINS[name]
    return tuple(
        SourceFile(f"{pin['folder']}/{file}", sha256, tuple(url + file for url in pin["mirrors"]))
        for file, sha256 in pin["files"].items()
    )


DEMO = "demo"
_OPEN_DOWNLOAD = "an open download from its authors; no licence text found"
_SEMEVAL_DEMONSTRATIONS = ("119", "641", "1009", "1680", "2317")  # the paper's five

_RECORDS = (
    Dataset(
        name="semeval",
        credit="Mohammad et al. 2016",
        terms=_OPEN_DOWNLOAD,
        rows=2814,
        megabytes=0.4,
        files=_pinned("semeval"),
        read=readers.read_semeval,
        target_field="entity",
        words=FOR_AGAINST,
        demonstration_ids=_SEMEVAL_DEMONSTRATIONS,
    ),
    Dataset(
        name="election",
        credit="Sobhani et al. 2017",
        terms="its owners publish tweet ids only and state no licence",
        needs_acceptance=True,
        rows=8910,
        megabytes=0.8,
        files=_pinned("election"),
        read=readers.read_election,
        target_field="politician",
        words=FOR_AGAINST,
        demonstration_ids=(
            "train_trump_hillary:172:1",
            "train_trump_ted:667:2",
            "train_trump_ted:279:1",
            "train_trump_hillary:480:1",
            "test_trump_hillary:20:2",
        ),
    ),
    Dataset(
        name="pheme",
        credit="Kochkina et al. 2018",
        terms="annotations are CC-BY; Twitter keeps the rights to the text",
        rows=4222,
        megabytes=1.8,
        files=(
            SourceFile(
                "pheme/rumoureval2017.tar.gz",
                "e47adb0eaf7446e7cde0be8d3535aa3c6a22d224399ed13e957ac8080506a8fd",
                (
                    "https://codeload.github.com/kochkinaelena/branchLSTM/tar.gz/"
                    "22f80eb942341cccaafa765b0e9f5496a5856489",
                ),
                digest=readers.pheme_content_sha256,
            ),
        ),
        read=readers.read_pheme,
        target_field="rumor",
        words=SUPPORTS_DENIES,
        demonstration_ids=(
            "524967134339022848",
            "499456567990026240",
            "525006759807967232",
            "544382261097820160",
            "553587132045213696",
        ),
    ),
    Dataset(
        name="srq",
        credit="Villa-Cox et al. 2020",
        terms=_OPEN_DOWNLOAD,
        rows=4271,
        megabytes=3.3,
        files=_pinned("srq"),
        read=readers.read_srq,
        target_field="event",
        words=SUPPORTS_DENIES,
        demonstration_ids=(
            "1021736747699499015",
            "1019827531237789696",
            "997527469401010176",
            "1022067784996540417",
            "1018675186520879104",
        ),
    ),
    Dataset(
        name="wtwt",
        credit="Conforti et al. 2020",
        terms="its owners publish tweet ids only and give the text under a signed data agreement",
        needs_acceptance=True,
        rows=51284,
        megabytes=10.5,
        files=_pinned("wtwt"),
        read=readers.read_wtwt,
        target_field="merger",
        words=SUPPORTS_DENIES,
        demonstration_ids=(
            "main_train:11068",
            "comment_val:2355",
            "main_train:11989",
            "main_test:709",
            "main_test:1962",
        ),
    ),
    Dataset(
        name="covid",
        credit="Hossain et al. 2020",
        terms="its owners publish tweet ids only, for non-commercial research",
        needs_acceptance=True,
        rows=6591,
        megabytes=1.8,
        files=_pinned("covid"),
        read=readers.read_covid,
        target_field="belief",
        words=SUPPORTS_DENIES,
        demonstration_ids=(
            "covid_lies:1990",
            "covid_lies:401",
            "covid_lies:6289",
            "covid_lies:391",
            "covid_lies:2660",
        ),
    ),
    Dataset(
        name="semevaltest",
        credit="Mohammad et al. 2016",
        terms=_OPEN_DOWNLOAD,
        rows=1249,
        megabytes=0.2,
        files=_pinned("semevaltest"),
        read=readers.read_semeval,
        target_field="entity",
        words=FOR_AGAINST,
        demonstration_ids=_SEMEVAL_DEMONSTRATIONS,
        training_set="semeval",
    ),
    Dataset(
        name=DEMO,
        credit="this project",
        terms="MIT; model-written and model-labelled, not a benchmark",
        rows=90,
        megabytes=0.0,
        files=(),
        read=readers.read_demo,
        target_field="entity",
        words=FOR_AGAINST,
        demonstration_ids=("1", "21", "41", "47", "73"),
    ),
)

DATASETS = {dataset.name: dataset for dataset in _RECORDS}
# The datasets that the groups average over: the paper's six.
BENCHMARK = ("semeval", "election", "pheme", "srq", "wtwt", "covid")


def find_dataset(name: str) -> Dataset:
    try:
        return DATASETS[name.strip().lower()]
    except KeyError:
        raise StanceError(f"Unknown dataset {name!r}. Choose from {', '.join(DATASETS)}.") from None
