"""Replies to rumours, from PHEME as RumourEval 2017 has it."""

import hashlib
import json
import re
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import SUPPORTS_DENIES, Stance
from lm_eval_stance.datasets.dataset import (
    Dataset,
    SourceFile,
)

_RUMOURS = {
    "charliehebdo": "Gunmen have attacked the magazine Charlie Hebdo in Paris",
    "ebola-essien": "The footballer Michael Essien has Ebola",
    "ferguson": "A police shooting has set off unrest in Ferguson",
    "germanwings-crash": "A Germanwings plane has crashed",
    "ottawashooting": "There has been a shooting in Ottawa",
    "prince-toronto": "Prince will play a secret concert in Toronto",
    "putinmissing": "Vladimir Putin has vanished",
    "sydneysiege": "Hostages are being held in Sydney",
}
_LABELS: dict[str, Stance] = {
    "support": "agree",
    "deny": "disagree",
    "query": "neutral",
    "comment": "neutral",
}
_TWEET = re.compile(r"/rumoureval-data/([^/]+)/(\d+)/(source-tweet|replies)/(\d+)\.json$")
_LABEL_FILE = re.compile(r"/traindev/rumoureval-subtaskA-(train|dev)\.json$")


class _Tweet(NamedTuple):
    event: str
    thread: str
    is_reply: bool
    text: str


def _labelled_tweets(path: Path) -> list[tuple[str, str, _Tweet]]:
    """(id, label, tweet) in order of id, read from the archive without unpacking it."""
    tweets: dict[str, _Tweet] = {}
    labels: dict[str, str] = {}
    with tarfile.open(path, "r:gz") as archive:
        for member in archive:
            tweet = _TWEET.search(member.name)
            wanted = member.isfile() and (tweet or _LABEL_FILE.search(member.name))
            if not wanted or not (file := archive.extractfile(member)):
                continue
            if tweet:
                event, thread, kind, tweet_id = tweet.groups()
                tweets[tweet_id] = _Tweet(event, thread, kind == "replies", json.load(file)["text"])
            else:
                labels.update(json.load(file))
    return [(tweet_id, labels[tweet_id], tweets[tweet_id]) for tweet_id in sorted(labels)]


def _content_sha256(path: Path) -> str:
    """The host builds the archive on request, so its content is stable but its bytes are not."""
    try:
        tweets = _labelled_tweets(path)
    except (tarfile.TarError, zlib.error, EOFError, KeyError, ValueError):
        return "unreadable"
    lines = (f"{id_}\t{label}\t{json.dumps(tweet.text)}\n" for id_, label, tweet in tweets)
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def _read(paths: Sequence[Path]) -> Iterator[Row]:
    tweets = _labelled_tweets(paths[0])
    # Source tweets are context only: nearly all agree, and having no context would betray them.
    sources = {tweet.thread: tweet.text for _, _, tweet in tweets if not tweet.is_reply}
    for tweet_id, label, tweet in tweets:
        if tweet.is_reply:
            rumour = _RUMOURS[tweet.event]
            yield Row(tweet_id, tweet.text, rumour, sources[tweet.thread], _LABELS[label])


PHEME = Dataset(
    name="pheme",
    credit="Kochkina et al. 2018",
    paper="All-in-one: Multi-task Learning for Rumour Verification",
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
            digest=_content_sha256,
        ),
    ),
    read=_read,
    target_field="rumor",
    words=SUPPORTS_DENIES,
    demonstration_ids=(
        "524967134339022848",
        "499456567990026240",
        "525006759807967232",
        "544382261097820160",
        "553587132045213696",
    ),
)
