"""The sentences that a report opens with, on runs whose standing is known."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.reporting.build import build_report
from lm_eval_stance.reporting.findings import findings
from lm_eval_stance.reporting.tables.cost import cost_table
from tests.mock_server import MockServer
from tests.support import statement

TASK = "stance_custom_context_analyze"
GOLD = np.random.default_rng(0).choice(STANCES, 155).tolist()


@pytest.fixture
def model(save_run, gold_file):
    """Saves a run that is right on that share of the posts, and says `otherwise` on the rest."""

    def save(name, skill, otherwise=None, task=TASK, word=False, **options):
        rows = [(f"{n} {label if word else '.'}", "t", label) for n, label in enumerate(GOLD)]
        lots = np.random.default_rng(list(name.encode())).random(len(GOLD))

        def reply(prompt):
            number = int(statement(prompt).split()[0])
            wrong = otherwise or STANCES[STANCES.index(GOLD[number]) - 1]
            return GOLD[number] if lots[number] < skill else wrong

        return save_run(name, task, reply=reply, metadata=gold_file(rows), **options)

    return save


def found(folder):
    report = build_report([folder / "runs"])
    return findings(report, report.boards[0])


def test_a_clear_lead(model, tmp_path):
    scores = json.loads(model("good", 0.9).read_text())["results"][TASK]
    model("poor", 0.5)
    leader, lead, baselines = (told := found(tmp_path)).summary
    assert leader.startswith("good under context_analyze leads, with a macro-F1 of ")
    assert f"{scores['macro_f1,none']:.3f} (95%" in leader and "150 rows of custom" in leader
    assert lead.startswith("The lead is real") and "above poor" in lead and "p<0.001" in lead
    assert baselines.startswith("It beats every baseline") and not told.warnings


def test_a_lead_is_not_real_while_any_other_model_is_close(model, tmp_path):
    for name, skill in {"a": 0.8, "b": 0.8, "c": 0.8, "far": 0.3}.items():
        model(name, skill)
    lead = found(tmp_path).summary[1]
    assert lead.startswith("The lead may be chance") and "1 other run either" in lead


def test_a_models_own_second_scheme_is_no_rival_to_it(model, tmp_path):
    model("good", 0.9)
    model("good", 0.9, task="stance_custom_fsp")
    model("poor", 0.5)
    leader, lead, _ = found(tmp_path).summary
    assert "shares first place" in leader and lead.startswith("The lead is real")


def test_a_leader_that_a_baseline_beats(model, stance, tmp_path):
    model("only", 0.7, word=True)  # each post holds its label, which TF-IDF finds
    leader, baselines = found(tmp_path).summary
    assert "is the only ranked run" in leader
    assert "it beats " in baselines and baselines.endswith("it loses to tfidf (1.000).")
    metadata = json.dumps({"stance_file": "gold.jsonl"})
    assert stance(f"sweep --model tfidf --tasks {TASK} --metadata '{metadata}'").code == 0
    assert found(tmp_path).summary[2].startswith("No model beats the baselines")


def test_a_model_below_a_guess_from_the_target_is_named(model, tmp_path):
    model("good", 0.9)
    model("lost", 0.05)
    last = found(tmp_path).summary[-1]
    assert last.startswith("No better than a guess") and last.endswith(
        ": lost under context_analyze."
    )


def test_nothing_is_called_real_without_samples(model, tmp_path):
    model("good", 0.9, with_samples=False)
    model("poor", 0.4)
    told = found(tmp_path)
    assert "cannot be tested" in told.summary[1] and "untested" in told.summary[2]
    assert [each.split(": ")[-1] for each in told.warnings] == ["good under context_analyze."]


@pytest.mark.parametrize(
    ("skill", "otherwise", "record", "warning"),
    [
        (0.3, "Hmm.", {}, "Over half of the rows have no stance"),
        (0.8, "Hmm.", {}, "Over a tenth of the rows have no stance"),
        (0.02, "against", {}, "At least 95% of the answers are the same"),
        (0.9, None, {"leaked_rows": 3}, "Not ranked (trained on these rows)"),
        (
            0.9,
            None,
            {"probes": {"unrelated target": {"rows": 150, "moved": 2, "macro_f1": 0.95}}},
            "The score falls by less than 0.05",
        ),
    ],
)
def test_an_untrustworthy_run_is_named(model, tmp_path, skill, otherwise, record, warning):
    model("sound", 0.7)
    model("odd", skill, otherwise, edit=lambda metadata: metadata["stance_record"].update(record))
    (told,) = found(tmp_path).warnings
    assert told.startswith(warning) and told.endswith(": odd under context_analyze.")


def test_one_answer_is_no_fault_where_it_is_nearly_always_right(save_run, gold_file, tmp_path):
    rows = [(f"{n} .", "t", "neutral" if n % 25 else STANCES[n % 2]) for n in range(300)]
    save_run(
        "a", TASK, metadata=gold_file(rows), reply=lambda p: rows[int(statement(p).split()[0])][2]
    )
    assert not found(tmp_path).warnings


def test_rows_that_are_too_few_or_invented(save_run, tmp_path):
    save_run("a", "stance_demo_fsp", limit=1)
    invented, absent = found(tmp_path).warnings[:2]
    assert "invented" in invented and absent.startswith("No scored row of demo is labelled")


def test_time_and_tokens_are_those_of_the_rows_alone(stance, tmp_path):
    with MockServer() as server:
        sweep = f"sweep --server {server.url} --tasks stance_demo_fsp --limit 20 --model"
        assert stance(f"{sweep} plain").code == stance(f"{sweep} probed --probe").code == 0
    stance("sweep --model tfidf --tasks stance_demo --limit 20")
    stance("report runs --output all.csv --output figures")
    rows = {row["model"]: row for row in csv.DictReader(Path("all.csv").read_text().splitlines())}
    assert [rows[name]["tokens"] for name in ("plain", "probed", "tfidf")] == ["240", "", ""]
    assert rows["plain"]["hardware"] == "a server" and rows["tfidf"]["hardware"].endswith("CPU")
    report = build_report([tmp_path / "runs"])
    table = cost_table(report, report.boards[0])
    shown = next(dict(zip(table.headers, r, strict=True)) for r in table.rows if "plain" in r[1])
    assert shown["tokens for 1,000 rows"] == "12,000"  # the mock counts 12 a request
    seconds = float(shown["seconds for 1,000 rows"].replace(",", ""))
    assert seconds == pytest.approx(50 * float(rows["plain"]["seconds"]), rel=0.06)
    starts = {path.name: path.read_bytes()[:5] for path in Path("figures").iterdir()}
    assert starts == {
        f"{name}.{form}": start
        for name in ("ranking", "macro-f1-against-time")
        for form, start in {"pdf": b"%PDF-", "png": b"\x89PNG\r", "svg": b"<?xml"}.items()
    }
