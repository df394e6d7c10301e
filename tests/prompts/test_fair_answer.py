"""A model is scored on what it judges, however long it takes to say so."""

import json
from pathlib import Path

import pytest
from lm_eval.api.registry import get_model

from lm_eval_stance import StanceError, load_dataset
from lm_eval_stance.prompts.text import tidy
from tests import tiny_models
from tests.mock_server import error, post_of, prompt_of, reply
from tests.support import PAPER, ScriptedLM, evaluate, records, statement, task_record

TASK = "stance_demo_context_analyze"
WORDS = {"agree": "for", "disagree": "against", "neutral": "neutral"}
TRUTH = {(tidy(r["text"]), r["target"]): WORDS[r["label"]] for r in load_dataset("demo")["test"]}
MUSING = "The author supports one thing. " + "There is more to weigh here. " * 21  # 131 words
STYLES = {
    "terse": "{}",
    "explains": MUSING + "Stance: {}",
    "wavers": "Let me see. At first the stance is unrelated. " + MUSING + "Final answer: {}",
    "thinks": f"<think> {MUSING * 5} </think> {{}}",
}


def knowing(style):
    """Gives a model that knows every answer, and writes one word a token."""

    def write(prompt, budget):
        target = prompt.rpartition("entity: ")[2].partition("\n")[0]
        if (word := TRUTH.get((statement(prompt), target))) is None:
            return "for", False
        words = (STYLES[style] if style in STYLES else style(prompt)).format(word).split(" ")
        return " ".join(words[:budget]), len(words) > budget

    return write


class Budgeted(ScriptedLM):
    def generate_until(self, requests):
        self.calls.append([request.args for request in requests])
        return [self.reply(prompt, asked["max_gen_toks"])[0] for prompt, asked in self.calls[-1]]


def serve(server, write):
    def respond(request):
        text, is_cut = write(prompt_of(request), request["max_tokens"])
        return reply(text, "length" if is_cut else "stop", usage=(10, len(text.split())))

    server.respond = respond


@pytest.mark.parametrize("backend", ["local", "lm-eval's server", "--server"])
@pytest.mark.parametrize("style", STYLES)
def test_terse_explaining_and_thinking_models_score_alike(style, backend, server, stance):
    serve(server, knowing(style))
    if backend == "--server":
        assert stance(f"sweep --server {server.url} --model mock --tasks {TASK}").code == 0
        results = json.loads(next(Path().glob("runs/*/results*")).read_text())
    elif backend == "local":
        results = evaluate(Budgeted(knowing(style)), TASK)
    else:
        lm = get_model("local-chat-completions")(
            model="mock", base_url=f"{server.url}/chat/completions", num_concurrent=8
        )
        results = evaluate(lm, TASK, apply_chat_template=True)
    scores, record = results["results"][TASK], task_record(results)
    assert (scores["macro_f1,none"], scores["valid_rate,none"]) == (1, 1)
    assert (record["more_room_rows"], record["follow_up_rows"]) == (85 * (style != "terse"), 0)


def test_a_terse_model_is_asked_once():
    lm = Budgeted(knowing("terse"))
    evaluate(lm, TASK)
    assert [len(call) for call in lm.calls] == [85]


def never_concludes(prompt):
    return "{}" if "There is more to weigh" in prompt else MUSING * 9


def test_a_model_that_never_concludes_is_asked_for_the_word(stance, server):
    lm = Budgeted(knowing(never_concludes))
    results = evaluate(lm, TASK)
    scores, record = results["results"][TASK], task_record(results)
    assert [call[0][1]["max_gen_toks"] for call in lm.calls] == [50, 512, 32]
    assert (scores["macro_f1,none"], scores["valid_rate,none"]) == (1, 0)
    assert (record["follow_up_rows"], record["unreadable_rows"]) == (85, 0)
    assert [step["name"] for step in records(results)[0]["steps"]][1:] == ["follow-up"]

    serve(server, knowing(never_concludes))
    stance(f"sweep --server {server.url} --model mock --tasks {TASK}")
    shown = stance("report runs").out
    assert "85 rows asked again" in shown and "unreadable" not in shown


def test_the_papers_protocol_gives_fifty_tokens_once():
    lm = Budgeted(knowing("explains"))
    results = evaluate(lm, "stance_demo_cot", metadata=PAPER)
    assert [call[0][1]["max_gen_toks"] for call in lm.calls] == [50, 50]
    assert results["results"]["stance_demo_cot"]["macro_f1,none"] == 0


@pytest.mark.parametrize("where", ["model_args", "gen_kwargs"])
def test_a_budget_that_the_user_chose_is_used_and_never_raised(where):
    lm, given = Budgeted(knowing(never_concludes)), {"max_gen_toks": 70}
    # lm-eval passes the model's arguments on as metadata.
    evaluate(lm, TASK, limit=2, **{"metadata" if where == "model_args" else where: given})
    assert [call[0][1]["max_gen_toks"] for call in lm.calls] == [70, 32]


def test_hf_takes_max_gen_toks_and_more_room_keeps_within_its_window(tiny_llama):
    results = evaluate("hf", TASK, limit=1, **with_args(tiny_llama, max_gen_toks=7))
    assert task_record(results)["answer_tokens"] == 7
    tokenizer = tiny_models.tokenizer()
    for record in records(evaluate("hf", TASK, limit=3, **with_args(tiny_llama, max_length=500))):
        assert len(tokenizer.encode(record["steps"][0]["prompt"])) + 50 <= 500
        assert len(record["steps"][0]["output"]) < 8 * 256


def with_args(model, **more):
    arguments = {"pretrained": model, **more}
    return {"model_args": arguments, "metadata": arguments}


@pytest.mark.parametrize(("scheme", "shown"), [("task_only", False), ("cot", True), ("fsp", True)])
def test_the_follow_up_shows_the_target_only_if_the_scheme_does(scheme, shown):
    lm = ScriptedLM(lambda prompt: "Hm {target}")
    evaluate(lm, f"stance_demo_{scheme}", limit=1)
    ((prompt, _),) = lm.calls[-1]
    assert "Hm {target}" in prompt and ("entity: " in prompt) == shown


def test_a_failed_follow_up_is_asked_again_on_a_rerun(stance, server):
    Path("posts.csv").write_text("text\npost 0\n")
    server.respond = lambda r: (
        error(500, "Oh") if "Hard" in prompt_of(r) else reply("Hard" if post_of(r) else "for")
    )
    command = f"label posts.csv --target tax --server {server.url} --model mock --output out.csv"
    stance(f"{command} --model-args max_retries=1")
    assert ",failed," in Path("out.csv").read_text()


def test_an_unknown_protocol_is_refused():
    with pytest.raises(StanceError, match="fair or paper"):
        evaluate(ScriptedLM(), TASK, metadata={"stance_protocol": "papers"})


def test_a_server_takes_max_gen_toks_among_its_arguments(stance, server):
    sweep = f"sweep --server {server.url} --model mock --tasks {TASK} --limit 1"
    assert stance(f"{sweep} --model-args max_gen_toks=300").code == 0
    assert [request["max_tokens"] for request in server.row_requests] == [300]


def test_a_backend_with_no_tokenizer_gets_room_in_chinese_too():
    lm = Budgeted(lambda prompt, budget: [("想" * 200 + "\nStance: against")[:budget]])
    assert records(evaluate(lm, TASK, limit=1))[0]["steps"][0]["more_room"]
