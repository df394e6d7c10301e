from pathlib import Path

import pytest
import yaml

from lm_eval_stance import StanceError
from lm_eval_stance.prompts.wording import DEFAULT_WORDING, load_wording, wording_hash

TEXT = DEFAULT_WORDING.read_text(encoding="utf-8")


def edited(tmp_path, section, name, value):
    content = yaml.safe_load(TEXT)
    part = content[section] if section else content
    part[name] = value
    path = tmp_path / "wording.yaml"
    path.write_text(yaml.safe_dump(content))
    return path


@pytest.mark.parametrize(
    ("section", "name", "value", "message"),
    [
        (None, "format_version", 4, "format_version is 4"),
        (None, "template", {}, "did you mean 'templates'"),
        (None, "templates", ["a"], "templates is .* dictionary"),
        ("templates", "jury", "{statement}", "templates cannot have 'jury'"),
        ("templates", "task_only", "No post.", "task_only lacks 'statement'"),
        ("templates", "task_only", "{statement} {target}", "cannot have 'target'"),
        ("templates", "task_only", "{statement} {answer}", "cannot have 'answer'"),
        ("templates", "task_only", "{statement.__class__}", "cannot have 'statement.__class__'"),
        ("templates", "task_only", "{statement!r}", "not a plain placeholder"),
        ("templates", "task_only", "{statement} {", "literal brace"),
        ("templates", "task_only", "{{statement}}", "lacks 'statement'"),
        ("templates", "task_only", {"statement": None}, "task_only is .* string"),
        ("templates", "conclusion", "{fields}", "lacks 'reasoning'"),
        ("templates", "expert", "{target}\n{context} {statement}", "its own line"),
        ("phrases", "statement", "x", "name of a placeholder"),
        ("phrases", "definition", "{definition}", "cannot have 'definition'"),
        ("hypotheses", "claim", {"agree": "{target}"}, "claim lacks 'disagree'"),
        (
            "hypotheses",
            "claim",
            {"agree": "{statement}", "disagree": "x"},
            "cannot have 'statement'",
        ),
        (None, "reply", "{statement}", "reply lacks 'context'"),
        ("subjects", "entity", {"one": "it"}, "lacks 'many'"),
    ],
)
def test_a_fault_is_named(tmp_path, section, name, value, message):
    with pytest.raises(StanceError, match=message):
        load_wording(edited(tmp_path, section, name, value))


@pytest.mark.parametrize("content", [None, b"", b"a: [", b"\xe9: x"])
def test_an_unreadable_file_gets_one_line(tmp_path, content):
    if content is not None:
        (tmp_path / "w.yaml").write_bytes(content)
    with pytest.raises(StanceError, match=r"^Cannot use the wording file [^\n]*$"):
        load_wording(tmp_path / "w.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_hash_follows_the_words_not_how_they_were_saved(tmp_path, encoding):
    path = tmp_path / "saved.yaml"
    path.write_text(f"# Mine\n{TEXT}", encoding=encoding, newline="\r\n")
    assert wording_hash(load_wording(path)) == wording_hash(load_wording())
    changed = load_wording(edited(tmp_path, "phrases", "definition", "Other."))
    assert wording_hash(changed) != wording_hash(load_wording())


@pytest.mark.parametrize(
    ("section", "name", "value"),
    [
        ("phrases", "definition", "Other."),
        ("templates", "task_only", "{statement} {choices}?"),
        ("subjects", "entity", {"one": "it", "many": "them"}),
        ("hypotheses", "claim", {"agree": "Yes {target}", "disagree": "No {target}"}),
    ],
)
def test_a_file_need_only_hold_what_it_changes(tmp_path, section, name, value):
    (tmp_path / "short.yaml").write_text(yaml.safe_dump({section: {name: value}}))
    short = load_wording(tmp_path / "short.yaml")
    assert short == load_wording(edited(tmp_path, section, name, value)) != load_wording()


def test_stored_jobs_still_know_the_default_wording():
    side_file = Path(__file__).parents[1] / "stored/0.4.0/tuned.csv.stance.json"
    assert wording_hash(load_wording()) in side_file.read_text()
