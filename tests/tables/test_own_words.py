"""The author's own words reach the model, and no one else's."""

import json
import resource
import subprocess
import sys
from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import pyzstd

from lm_eval_stance import StanceError, read_table
from lm_eval_stance.datasets.gold_file import GoldFile
from lm_eval_stance.tables.formats import json_records
from lm_eval_stance.tables.settings import TableSettings
from lm_eval_stance.tables.table import Table
from tests.conftest import REAL_DATA
from tests.tables.test_exports import SCRIPTED, lines, posts

CASES = REAL_DATA.parent / "cases"


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ("不行//@甲:好//@b_c\uff1a很好", "不行"),
        ("See http://t.cn/x//@甲: 好", "See http://t.cn/x"),
        ("See https://example.org//@plan now", "See https://example.org//@plan now"),
        ("//@甲:好", None),
        ("转发微博//@甲:好", None),
        ("<blockquote>A<blockquote>B</blockquote>C</blockquote><p>No</p>", "No"),
        ('<p>Yes,</p><blockquote class="q"><p>A</p></blockquote>and no', "Yes, and no"),
        ("<blockquote>Only theirs</blockquote>", None),
        ("a<b and c>d, <i>so</i> x<y", "a<b and c>d, so x<y"),
        ('<sarcasm>Great</sarcasm><br><a download href="x">ok</a>', "<sarcasm>Great</sarcasm> ok"),
        ("It\x19s a \x1ccon\x1d \x14 no", "It\u2019s a \u201ccon\u201d \u2014 no"),
        *(
            (each, None)
            for each in ("See attached file(s)", "Please see attached.", "Comments attached")
        ),
        *(
            (each, None)
            for each in (
                "Please find my letter attached",
                "See attachment",
                "x.jpg (file attached)",
            )
        ),
        ("We oppose it. See attached.", "We oppose it. See attached."),
        ("Attached to my car, and proud", "Attached to my car, and proud"),
        ('["tax","is theft"]', None),
    ],
)
def test_a_post_is_its_authors_words(tmp_path, stored, read):
    pd.DataFrame({"id": [1, 2], "text": [stored, "Next"]}).to_csv(tmp_path / "p.csv", index=False)
    assert posts(tmp_path / "p.csv") == [read, "Next"]


@pytest.mark.parametrize("outer", ["", "data."])
@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("is_retweet", [False, True])
def test_a_tweet_from_xs_own_site_is_read_in_full(tmp_path, outer, is_wrapped, is_long, is_retweet):
    tweet = {"legacy": {"full_text": "Cut" if is_long else "Whole"}}
    if is_long:
        tweet["note_tweet"] = {"note_tweet_results": {"result": {"text": "Whole"}}}
    tweet = {"tweet": tweet} if is_wrapped else tweet
    if is_retweet:
        tweet = {"legacy": {"full_text": "RT", "retweeted_status_result": {"result": tweet}}}
    records = [{"legacy": {"full_text": "First"}}, tweet]
    (tmp_path / "p.ndjson").write_text(lines(*({"data": r} if outer else r for r in records)))
    assert posts(tmp_path / "p.ndjson", f"{outer}legacy.full_text") == ["First", "Whole"]


@pytest.mark.parametrize(
    "start",
    [
        "04/03/2024, 09:15 - ",
        "3/4/24, 9:15\u202fAM - ",
        "[3/4/24, 9:15:02\u202fAM] ",
        "04.03.24, 09:15 - ",
        "[2024-03-04 09:15:02] ",
        "2024/3/4 下午3:15 - ",
    ],
)
def test_a_chats_log_gives_its_messages(tmp_path, start):
    notice = "Group: \u200eAda added Bo" if start[0] == "[" else 'Ada renamed it "Tax: no"'
    said = [
        notice,
        "Ada: Yes: keep it\n\nReally",
        "+44 7700: <Media omitted>",
        "Bo: \u200eimage omitted",
    ]
    said.append("Bo: No, at 19:30 <This message was edited>")
    (tmp_path / "chat.txt").write_text("".join(f"{start}{each}\r\n" for each in said))
    assert posts(tmp_path / "chat.txt") == [None, "Yes: keep it Really", None, None, "No, at 19:30"]
    assert list(read_table(tmp_path / "chat.txt").author[1:3]) == ["Ada", "+44 7700"]


@pytest.mark.parametrize("indent", [None, 2])
def test_xs_archive_and_tiktoks_pages(tmp_path, indent):
    tweets = json.dumps([{"tweet": {"full_text": each}} for each in "ab"], indent=indent)
    (tmp_path / "tweets-part1.js").write_text(f"window.YTD.tweet.part1 = {tweets}")
    assert posts(tmp_path / "tweets-part1.js", "tweet.full_text") == ["a", "b"]
    page = json.dumps({"data": {"comments": [{"text": "a"}, {"text": "b"}]}}, indent=indent)
    (tmp_path / "p.json").write_text(f"{page}\n{page}\n")
    assert posts(tmp_path / "p.json") == ["a", "b"] * 2


def test_no_message_offers_a_path_that_would_skip_posts(tmp_path):
    (tmp_path / "p.jsonl").write_text(lines({"odd": [{"text": "a b"}, {"text": "c"}], "id": "x"}))
    with pytest.raises(StanceError, match=r"Its text fields: 'id'\.$"):
        posts(tmp_path / "p.jsonl")


def test_a_streamed_page_keeps_its_includes_wherever_its_first_retweet_is(tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "_EVENTS_LOOKED_AT", 20)
    retweet = {"text": "RT…", "referenced_tweets": [{"type": "retweeted", "id": "7"}]}
    page = {
        "data": [{"text": "a"}] * 30 + [retweet],
        "includes": {"tweets": [{"id": "7", "text": "b"}]},
    }
    (tmp_path / "p.json").write_text(json.dumps(page, indent=1))
    assert posts(tmp_path / "p.json") == ["a"] * 30 + ["b"]


@pytest.mark.parametrize(
    "parent", ["t1_abcdef", 1700000000000000001, "1.7E+18", "at://did:plc:x/post/y", "UgxK3-z"]
)
def test_a_context_of_ids_is_refused(stance, parent):
    pd.DataFrame({"text": list("abc"), "parent": ["NA", parent, "NA"]}).to_csv("p.csv")
    done = stance(f"label p.csv --target t --context-column parent {SCRIPTED}")
    assert done.code == 1 and "holds ids" in done.err


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("I don\u2019t agree", "mac_roman"),
        ("Le café est élevé", "mac_roman"),
        ("To zły pomysł", "cp1250"),
        ("ťažká daň", "cp1250"),
    ],
)
def test_other_encodings_are_named_and_not_garbled(tmp_path, text, encoding):
    (tmp_path / "p.csv").write_bytes(f"id,text\n1,{text}\n".encode(encoding))
    with pytest.raises(StanceError, match="name that encoding"):
        posts(tmp_path / "p.csv")
    assert posts(tmp_path / "p.csv", encoding=encoding) == [text]


def test_utf_8_is_utf_8_however_odd_its_letters(tmp_path):
    (tmp_path / "p.csv").write_text("text\n" + "\x1b[31m░é\x1b[0m\n" * 9, encoding="utf-8")
    assert posts(tmp_path / "p.csv") == ["\x1b[31m░é\x1b[0m"] * 9


def test_a_row_for_each_answer_gives_each_post_its_majority(tmp_path):
    said = {"a": ["for", "for", "against"], "b": ["against"], "c": ["for", "neutral"]}
    rows = [{"WorkerId": n, "text": t, "label": [s]} for t in said for n, s in enumerate(said[t])]
    (tmp_path / "p.jsonl").write_text(lines(*rows))
    found, _ = GoldFile(tmp_path / "p.jsonl", TableSettings(target="t")).read()
    assert [(row.text, row.label) for row in found] == [("a", "agree"), ("b", "disagree")]


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
@pytest.mark.parametrize(
    ("values", "labels", "read"),
    [
        ([1, 2, 3, 4, 5], {1: "left", 5: "right"}, [1, 2, 3, 4, 5]),
        ([2, 3, 4, 9], {1: "left", 3: "centre", 5: "right", 9: "Refused"}, [2, 3, 4, "Refused"]),
        ([0, 1, 2, 3], {0: "low", 1: "1", 2: "2", 3: "high"}, [0, 1, 2, 3]),
        ([0, 1, 2, 3], {0: "none", 3: "Don't know"}, ["none", 1, 2, "Don't know"]),
        ([1, 2, 3, 4], {1: "a", 2: "b", 4: "d"}, ["a", "b", 3, "d"]),
    ],
)
def test_a_scale_whose_ends_have_labels_stays_numbers(tmp_path, write, values, labels, read):
    path = tmp_path / f"p.{write.__name__[-3:]}"
    write(pd.DataFrame({"text": "a", "x": values}), path, variable_value_labels={"x": labels})
    assert list(read_table(path).x) == read


def test_codes_that_are_declared_missing_are_blanked_aloud(tmp_path, capsys):
    frame = pd.DataFrame({"text": "a", "children": [2, 8, 9], "age": [20, None, 30]})
    pyreadstat.write_sav(frame, tmp_path / "p.sav", missing_ranges={"children": [8, 9]})
    assert list(read_table(tmp_path / "p.sav").children.isna()) == [False, True, True]
    assert "codes of 'children' as missing" in capsys.readouterr().err


def test_statas_dates_in_any_display_format(tmp_path):
    frame = pd.DataFrame({"text": ["a"], "clock": [2027534400000.0], "day": [23466.0]})
    formats = {"clock": "%tcDDmonCCYY_HH:MM", "day": "%tdDD/NN/CCYY"}
    pyreadstat.write_dta(frame, tmp_path / "p.dta", variable_format=formats)
    (row,) = Table(tmp_path / "p.dta", ["text"]).rows()
    assert row[1:] == [datetime(2024, 3, 31, 20), date(2024, 3, 31)]


def test_read_table_gives_numbers_as_numbers_and_ids_as_text(tmp_path):
    text = "text;likes;share;zip;id;mixed\n1;98;0,5;00501;1234567890123456789;1\n"
    text += "2;583;NA;10001;7;x\n3;;2;;8;2\n"
    (tmp_path / "p.csv").write_text(text)
    frame = read_table(tmp_path / "p.csv")
    assert (frame.likes.max(), frame.share.sum(), frame.likes.count()) == (583, 2.5, 2)
    assert list(frame.loc[0, ["text", "zip", "id", "mixed"]]) == [
        "1",
        "00501",
        "1234567890123456789",
        "1",
    ]


def test_parquet_drops_a_schema_that_would_hide_the_new_columns(stance, scripted):
    about = {"org.apache.spark.sql.parquet.row.metadata": "{}", "huggingface": "{}", "mine": "kept"}
    pq.write_table(pa.table({"text": ["a"]}, metadata=about), "p.parquet")
    stance("label p.parquet --target t --backend scripted --model m --output o.parquet")
    assert pq.read_schema("o.parquet").metadata == {b"mine": b"kept"}


LARGE = {
    "deep.json": lambda: b"[" * 200_000,
    "deep_later.json": lambda: b'[\n{"text": "a"},\n{"text": ' + b"[\n" * 100_000,
    "deep.jsonl": lambda: b'{"text": "a"}\n' + b"[" * 200_000 + b"\n{}\n",
    "keys.jsonl": lambda: lines(*({"text": "a", f"k{n}": 1} for n in range(30_000))).encode(),
    **{
        name: lambda start=start: pyzstd.compress(start) + pyzstd.compress(b"a" * 10**8) * 30
        for name, start in {
            "first.jsonl.zst": b'{"text": "',
            "later.jsonl.zst": b'{"text": "a"}\n{"text": "',
            "first.csv.zst": b"",
            "later.csv.zst": b"text\n",
        }.items()
    },
}


@pytest.mark.parametrize("name", LARGE)
def test_input_that_would_use_up_the_memory_is_refused_in_one_line(tmp_path, name):
    (tmp_path / name).write_bytes(LARGE[name]())
    done = subprocess.run(
        [sys.executable, "-m", "lm_eval_stance", "label", name, "--target", "t", "--dry-run"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9,) * 2),
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert "MemoryError" not in done.stderr


def test_brackets_and_quotes_within_posts_are_no_depth(tmp_path):
    texts = [':-[ \\" [[' * 40 + "\\"] * 3000
    (tmp_path / "p.json").write_text(json.dumps([{"text": each} for each in texts], indent=1))
    assert posts(tmp_path / "p.json") == texts


def test_a_console_that_lacks_a_letter_gets_no_traceback(tmp_path, monkeypatch):
    (tmp_path / "p.csv").write_text("text\n反对 😀\n")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    command = [
        "label",
        "p.csv",
        "--target",
        "t",
        "--model",
        "majority",
        "--train",
        "demo",
        "--dry-run",
    ]
    printed = subprocess.check_output(
        [sys.executable, "-m", "lm_eval_stance", *command], cwd=tmp_path
    )
    assert rb"\u53cd\u5bf9" in printed


@pytest.mark.skipif(not CASES.is_dir(), reason="the awkward exports are not by STANCE_DATA_DIR")
def test_the_awkward_exports_give_their_expected_posts():
    for name, case in json.loads((CASES / "expected.json").read_text()).items():
        column = case["args"][1] if case["args"][0] == "--text-column" else "text"
        expected = [None, *case["posts"][1:]] if name == "looks-like-json.csv" else case["posts"]
        assert posts(CASES / name, column) == expected, name
