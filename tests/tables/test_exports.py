"""Files as platforms and statistics programs export them."""

import bz2
import gzip
import json
import lzma
import tracemalloc
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import pyzstd

from lm_eval_stance import read_table
from lm_eval_stance.prompts.text import tidy
from lm_eval_stance.tables.formats import json_records, survey_files
from lm_eval_stance.tables.settings import TableSettings
from lm_eval_stance.tables.table import Table
from tests.conftest import REAL_DATA
from tests.support import statement

EXPORTS = REAL_DATA.parent / "exports"
TEXTS = ["Keep the tax, café owners say.", 'It is a "con".', "Vote today"]
RECORDS = [{"id": n, "text": text} for n, text in enumerate(TEXTS)]
SCRIPTED = "--backend scripted --model m --output out.csv --overwrite"


def lines(*values):
    return "".join(json.dumps(each) + "\n" for each in values)


def posts(path, column="text", **options):
    rows = TableSettings(column, "tax").rows(Table(Path(path), [column], **options))
    return [None if row.missing else tidy(row.post.text) for row in rows]


def long_window(content):
    options = {pyzstd.CParameter.windowLog: 31, pyzstd.CParameter.enableLongDistanceMatching: 1}
    stream = pyzstd.ZstdCompressor(options)  # which is not told the size, as from a pipe
    return stream.compress(content) + stream.flush()


SHAPES = {
    "lines": lines(*RECORDS),
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "arrays on lines": lines(RECORDS[:2], RECORDS[2:]),
    "indented objects": "\n".join(json.dumps(each, indent=1) for each in RECORDS),
    "pages": lines({"meta": {}}, {"data": RECORDS[:2]}, {"data": []}, {"data": RECORDS[2:]}),
    "one indented page": json.dumps({"name": "chat", "messages": RECORDS}, indent=1),
    "array of pages": json.dumps([{"items": RECORDS[:1]}, {"items": RECORDS[1:]}], indent=1),
    "stream": lines(*({"data": each, "matching_rules": [{"id": 1}]} for each in RECORDS)),
    "posts with their comments": lines(*(r | {"comments": [{"text": "no"}]} for r in RECORDS)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("events", [8, 20_000])
def test_every_shape_of_json_gives_the_posts(tmp_path, monkeypatch, shape, encoding, events):
    monkeypatch.setattr(json_records, "_EVENTS_LOOKED_AT", events)  # few, as in a large file
    (tmp_path / "p.json").write_text(SHAPES[shape], encoding=encoding)
    assert posts(tmp_path / "p.json") == TEXTS


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("page", [False, True])
def test_one_large_document_is_read_in_flat_memory(tmp_path, monkeypatch, indent, page):
    monkeypatch.setattr(json_records, "_LONGEST_FIRST_LINE", 2**16)
    records = [{"text": f"post {n} " * 100} for n in range(12_000)]
    path = tmp_path / "p.json"
    path.write_text(json.dumps({"messages": records} if page else records, indent=indent))
    tracemalloc.start()
    count = Table(path, ["text"], encoding="utf-8").row_count
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == len(records) and peak < path.stat().st_size / 5


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("p.ndjson.gz", gzip.compress),
        ("RC_2024-03.zst", long_window),
        ("p.jsonl.zst", lambda text: pyzstd.compress(text[:20]) + pyzstd.compress(text[20:])),
        ("RC_2010.bz2", bz2.compress),
        ("p.json.XZ", lzma.compress),
        ("p.csv.gz", gzip.compress),
        ("posts.gz", gzip.compress),
    ],
)
def test_compressed_files_are_read_whole_or_refused(stance, scripted, name, compress):
    is_csv = "csv" in name or name == "posts.gz"
    content = compress((pd.DataFrame(RECORDS).to_csv() if is_csv else lines(*RECORDS)).encode())
    Path(name).write_bytes(content)
    assert posts(name) == TEXTS
    Path(name).write_bytes(content[:-12])
    done = stance(f"label {name} --target tax {SCRIPTED}")
    assert done.code == 1 and "ends early" in done.err


@pytest.mark.parametrize("first", ["plain", "café"])
def test_a_last_line_is_left_out_wherever_it_is_cut(tmp_path, first):
    last = '{"text": "né 反对 😀"}'.encode()
    for kept in range(1, len(last)):
        (tmp_path / "p.jsonl").write_bytes(f'{{"text": "{first}"}}\n'.encode() + last[:kept])
        assert posts(tmp_path / "p.jsonl") == [first]


def test_only_the_last_line_may_be_cut_and_the_user_is_told(stance, scripted):
    Path("p.jsonl").write_text(lines(*RECORDS)[:-5])
    assert (
        "last line of p.jsonl, 3, is cut off" in stance(f"label p.jsonl --target t {SCRIPTED}").err
    )
    Path("p.json").write_text(json.dumps(RECORDS, indent=1)[:-15])
    assert "not whole JSON after 2 records" in stance(f"label p.json --target t {SCRIPTED}").err


@pytest.mark.parametrize(
    ("record", "column", "expected"),
    [
        ({"record": {"text": "a"}}, "record.text", "a"),
        ({"a.b": {"c": ["x", {"d": "a"}]}}, "a.b.c.1.d", "a"),
        ({"text": "RT @x: a…", "retweeted_status": {"text": "a b"}}, "text", "a b"),
        (
            {
                "text": "RT",
                "retweeted_status": {"text": "a…", "extended_tweet": {"full_text": "ab"}},
            },
            "text",
            "ab",
        ),
        ({"text": "Mine", "quoted_status": {"text": "Theirs"}}, "text", "Mine"),
        ({"t": {"full_text": "a…", "note_tweet": {"text": "a b"}}}, "t.full_text", "a b"),
        ({"text": "RT", "retweeted_status": {"text": "a"}, "bio": "b"}, "bio", "b"),
        (
            {
                "data": [{"text": "RT…", "referenced_tweets": [{"type": "retweeted", "id": "7"}]}],
                "includes": {"tweets": [{"id": "6", "text": "no"}, {"id": "7", "text": "a b"}]},
            },
            "text",
            "a b",
        ),
        (
            {"text": "Mine", "referenced_tweets": [{"type": "replied_to", "text": "Theirs"}]},
            "text",
            "Mine",
        ),
        ({"content": "", "reblog": {"content": "<p>a</p><p>b&#39;s</p>"}}, "content", "a b's"),
        ({"text": 'a<br>#<span>b</span> <a href="x">c</a> &lt;3'}, "text", "a #b c <3"),
        ({"text": "1 < 2, so use a <p> tag <3"}, "text", "1 < 2, so use a <p> tag <3"),
        ({"text": ["I ", {"type": "bold", "text": "never"}, " did"]}, "text", "I never did"),
        ({"text": '["so" they say]'}, "text", '["so" they say]'),
        ({"text": "a\\nb", "__twarc.version": "2"}, "text", "a b"),
        ({"text": "C:\\new"}, "text", "C:\\new"),
    ],
)
@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_the_model_and_the_coder_read_the_same_whole_post(
    stance, scripted, record, column, expected, ending
):
    Path("p.jsonl").write_text(lines(record))
    options = f"--text-column {column} --target tax --backend scripted --model m"
    assert f"1. [tax] {expected}\n" in stance(f"label p.jsonl {options} --dry-run").out
    assert stance(f"label p.jsonl {options} --output out.{ending}").code == 0
    assert statement(scripted.calls[0][0][0]) == expected
    stance(f"sample out.{ending} --output sheet.jsonl")
    assert tidy(read_table("sheet.jsonl")["text"][0]) == expected


@pytest.mark.parametrize("name", ["p.jsonl", "p.csv", "p.parquet"])
@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("record", "text fields inside it: 'record.text', 'record.lang'"),
        ("record.txt", "The text fields in 'record': 'record.text'"),
        ("tags", "holds objects"),
    ],
)
def test_an_object_is_never_labelled(stance, scripted, name, column, message):
    record = {"record": {"lang": "en", "text": "a b"}, "tags": ["x", "y"]}
    Path("p.jsonl").write_text(lines(record))
    pd.DataFrame([{key: json.dumps(value) for key, value in record.items()}]).to_csv("p.csv")
    pd.DataFrame([record]).to_parquet("p.parquet")
    done = stance(f"label {name} --text-column {column} --target tax {SCRIPTED}")
    assert done.code == 1 and message in done.err and not scripted.calls


def test_an_object_among_posts_is_no_post_and_nested_text_is_pointed_out(stance, tmp_path):
    Path("p.jsonl").write_text(lines({"text": "a"}, {"text": {"b": "c"}}))
    assert posts("p.jsonl") == ["a", None]
    Path("p.jsonl").write_text(lines({"id": "1", "record": {"text": "a b"}}))
    assert "text fields: 'record.text', 'id'" in stance(f"label p.jsonl --target t {SCRIPTED}").err


@pytest.mark.parametrize("first", [*TEXTS, "Call, text, write", "Tax: 1,000 a year"])
def test_plain_lines_are_posts(tmp_path, first):
    (tmp_path / "p.txt").write_text(f"{first}\r\n\r\nYes\r\nNo way\r\n", encoding="utf-8-sig")
    assert posts(tmp_path / "p.txt") == [first, "Yes", "No way"]


@pytest.mark.parametrize("content", ["id\ttweet\n1\ta b\n", "id,post\n1,a b\n", "tweet\na\nb\n"])
def test_a_table_named_txt_is_not_taken_for_lines(stance, content):
    Path("p.txt").write_text(content)
    assert "no column 'text'" in stance(f"label p.txt --target t {SCRIPTED}").err


@pytest.mark.parametrize("separator", ["\t", " ", ","])
@pytest.mark.parametrize("row_names", [True, False])
@pytest.mark.parametrize("columns", [["n", "text"], ["text", "n"], ["text"]])
def test_what_rs_write_table_writes(tmp_path, separator, row_names, columns):
    rows = [[f'"{name}"' for name in columns]]
    for number, text in enumerate([*TEXTS, None], 1):
        cells = {"n": str(number), "text": '"' + text.replace('"', '\\"') + '"' if text else "NA"}
        rows.append([f'"{number}"'] * row_names + [cells[name] for name in columns])
    (tmp_path / "p.txt").write_text("".join(separator.join(row) + "\n" for row in rows))
    assert posts(tmp_path / "p.txt") == [*TEXTS, None]


@pytest.mark.parametrize("at_once", [3, 6, 1000])
@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_stata_and_spss_with_their_value_labels(tmp_path, monkeypatch, write, at_once):
    monkeypatch.setattr(survey_files, "_CELLS_AT_ONCE", at_once)
    path = tmp_path / f"p.{write.__name__[-3:]}"
    frame = pd.DataFrame({"text": [*TEXTS, ""], "party": [1, 2, None, 3], "age": [20, 31.5, 4, 5]})
    write(frame, path, variable_value_labels={"party": {1: "left", 2: "right"}})
    assert posts(path) == [*TEXTS, None]
    found = [row[1:] for row in Table(path, ["text"]).rows()]
    assert found == [["left", 20], ["right", 31.5], [None, 4], [3, 5]]


@pytest.mark.skipif(not EXPORTS.is_dir(), reason="the sample exports are not by STANCE_DATA_DIR")
def test_the_sample_exports_give_their_expected_posts(stance, scripted):
    for name, case in json.loads((EXPORTS / "expected.json").read_text()).items():
        paths = [EXPORTS / name]
        if name == "to-compress.ndjson":
            paths = [Path("RC_2024-03.zst"), Path("p.ndjson.gz")]
            for path, compress in zip(paths, (long_window, gzip.compress), strict=True):
                path.write_bytes(compress((EXPORTS / name).read_bytes()))
        elif name == "to-stata-spss.csv":
            paths, frame = [Path("p.dta"), Path("p.sav")], pd.read_csv(EXPORTS / name).fillna("")
            frame.to_stata(paths[0], write_index=False)
            pyreadstat.write_sav(frame, paths[1])
        for path in paths:
            scripted.calls.clear()
            Path("out.csv.stance.json").unlink(missing_ok=True)  # or its labels would be reused
            options = " ".join(f"'{each}'" for each in case["args"])
            done = stance(f"label {path} {options} {SCRIPTED}")
            if name == "bad-byte.csv":
                assert "Line 5 of" in done.err
                continue
            asked = iter(statement(prompt) for prompt, _ in scripted.calls[0])
            found = [
                next(asked) if s == "ok" else None for s in read_table("out.csv").stance_status
            ]
            assert found == (case["posts"][:-1] if "cut" in name else case["posts"]), name


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("posts", [1, 500])
def test_a_page_of_any_size_or_layout_gives_its_retweets_in_full(stance, posts, indent):
    link = {"referenced_tweets": [{"type": "retweeted", "id": "7"}]}
    retweet = {"text": "RT @a: cut…", **link, **{f"field{n}": n for n in range(40)}}
    page = {"data": [retweet] * posts, "includes": {"tweets": [{"id": "7", "text": "All of it"}]}}
    Path("page.json").write_text(json.dumps(page, indent=indent))
    stance("label page.json --target t --model majority --train demo --output out.csv")
    assert list(pd.read_csv("out.csv").stance_text) == ["All of it"] * posts
