"""One reader per dataset: verified files in, rows as published out."""

import csv
import hashlib
import json
import re
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lm_eval_stance.data.records import Row
from lm_eval_stance.labels import STANCES, Stance

_FAVOR_AGAINST_NONE: dict[str, Stance] = {
    "FAVOR": "agree",
    "AGAINST": "disagree",
    "NONE": "neutral",
}


def _numbered_csv_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from enumerate(csv.DictReader(file), start=1)


def _tsv_rows(path: Path, encoding: str) -> Iterator[dict[str, str]]:
    with path.open(encoding=encoding, newline="") as file:
        yield from csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)


def read_demo(_: Sequence[Path]) -> Iterator[Row]:
    stances = {str(stance): stance for stance in STANCES}
    for row in _tsv_rows(Path(__file__).with_name("demo.tsv"), "utf-8"):
        yield Row(row["id"], row["text"], row["target"], "", stances[row["label"]])


def read_semeval(paths: Sequence[Path]) -> Iterator[Row]:
    for row in _tsv_rows(paths[0], "cp1252"):
        yield Row(row["ID"], row["Tweet"], row["Target"], "", _FAVOR_AGAINST_NONE[row["Stance"]])


def read_election(paths: Sequence[Path]) -> Iterator[Row]:
    for path in paths:
        for number, row in _numbered_csv_rows(path):
            for side in (1, 2):
                row_id = f"{path.stem.removeprefix('raw_')}:{number}:{side}"
                label = _FAVOR_AGAINST_NONE[row[f"Stance {side}"]]
                yield Row(row_id, row["Tweet"], row[f"Target {side}"], "", label)


def read_covid(paths: Sequence[Path]) -> Iterator[Row]:
    labels: dict[str, Stance] = {"pos": "agree", "neg": "disagree", "na": "neutral"}
    beliefs: dict[str, str] = {}
    for number, row in _numbered_csv_rows(paths[0]):
        # One misconception is spelled in two ways, and must still be one target.
        belief = beliefs.setdefault(row["misconception_id"], row["misconception"])
        yield Row(f"{paths[0].stem}:{number}", row["tweet"], belief, "", labels[row["label"]])


_MERGERS = (
    ("CVS Health", "Aetna"),
    ("Cigna", "Express Scripts"),
    ("Anthem", "Cigna"),
    ("Aetna", "Humana"),
    ("Disney", "21st Century Fox"),
)


def read_wtwt(paths: Sequence[Path]) -> Iterator[Row]:
    """Two exports make the whole: one lacks the comments, the other the unrelated posts."""
    for path in paths:
        is_main = path.parent.name == "keep_unrelated_remove_comment"
        part = f"{'main' if is_main else 'comment'}_{path.stem.split('_')[1]}"
        for number, row in _numbered_csv_rows(path):
            if not is_main and row["Stance 1"] != "NONE":
                continue
            # The exports word a target differently, which would tell a model the label.
            (merger,) = (
                " and ".join(pair)
                for pair in _MERGERS
                if all(company in row["Target 1"] for company in pair)
            )
            label = _FAVOR_AGAINST_NONE[row["Stance 1"]]
            yield Row(f"{part}:{number}", row["Tweet"], merger, "", label)


_SRQ_EVENTS = {
    "Santa_Fe_Shooting": "the school shooting in Santa Fe",
    "Iran_Deal": "the US withdrawal from the Iran nuclear deal",
    "Student_Marches": "the March for Our Lives student protests",
    "General_Terms": "no particular event",
}
_SRQ_LABELS: dict[str, Stance] = {
    "Explicit_Support": "agree",
    "Implicit_Support": "agree",
    "Explicit_Denial": "disagree",
    "Implicit_Denial": "disagree",
    "Comment": "neutral",
    "Queries": "neutral",
}


def read_srq(paths: Sequence[Path]) -> Iterator[Row]:
    with paths[0].open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            # The stance is toward the parent post, so a row without it cannot be judged.
            if parent := row.get("target_text"):
                event, label = _SRQ_EVENTS[row["event"]], _SRQ_LABELS[row["label"]]
                yield Row(row["response_id"], row["response_text"], event, parent, label)


_PHEME_RUMOURS = {
    "charliehebdo": "Gunmen have attacked the magazine Charlie Hebdo in Paris",
    "ebola-essien": "The footballer Michael Essien has Ebola",
    "ferguson": "A police shooting has set off unrest in Ferguson",
    "germanwings-crash": "A Germanwings plane has crashed",
    "ottawashooting": "There has been a shooting in Ottawa",
    "prince-toronto": "Prince will play a secret concert in Toronto",
    "putinmissing": "Vladimir Putin has vanished",
    "sydneysiege": "Hostages are being held in Sydney",
}
_PHEME_LABELS: dict[str, Stance] = {
    "support": "agree",
    "deny": "disagree",
    "query": "neutral",
    "comment": "neutral",
}
_PHEME_TWEET = re.compile(r"/rumoureval-data/([^/]+)/(\d+)/(source-tweet|replies)/(\d+)\.json$")
_PHEME_LABEL_FILE = re.compile(r"/traindev/rumoureval-subtaskA-(train|dev)\.json$")


class _Tweet(NamedTuple):
    event: str
    thread: str
    is_reply: bool
    text: str


def _labelled_pheme_tweets(path: Path) -> list[tuple[str, str, _Tweet]]:
    """(id, label, tweet) in order of id, read from the archive without unpacking it."""
    tweets: dict[str, _Tweet] = {}
    labels: dict[str, str] = {}
    with tarfile.open(path, "r:gz") as archive:
        for member in archive:
            tweet = _PHEME_TWEET.search(member.name)
            wanted = member.isfile() and (tweet or _PHEME_LABEL_FILE.search(member.name))
            if not wanted or not (file := archive.extractfile(member)):
                continue
            if tweet:
                event, thread, kind, tweet_id = tweet.groups()
                tweets[tweet_id] = _Tweet(event, thread, kind == "replies", json.load(file)["text"])
            else:
                labels.update(json.load(file))
    return [(tweet_id, labels[tweet_id], tweets[tweet_id]) for tweet_id in sorted(labels)]


def pheme_content_sha256(path: Path) -> str:
    """The host builds the archive on request, so its content is stable but its bytes are not."""
    try:
        tweets = _labelled_pheme_tweets(path)
    except (tarfile.TarError, zlib.error, EOFError, KeyError, ValueError):
        return "unreadable"
    lines = (f"{id_}\t{label}\t{json.dumps(tweet.text)}\n" for id_, label, tweet in tweets)
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def read_pheme(paths: Sequence[Path]) -> Iterator[Row]:
    tweets = _labelled_pheme_tweets(paths[0])
    # Source tweets are context only: nearly all agree, and having no context would betray them.
    sources = {tweet.thread: tweet.text for _, _, tweet in tweets if not tweet.is_reply}
    for tweet_id, label, tweet in tweets:
        if tweet.is_reply:
            rumour = _PHEME_RUMOURS[tweet.event]
            yield Row(tweet_id, tweet.text, rumour, sources[tweet.thread], _PHEME_LABELS[label])
