"""The HTTP backends, against a real server and against scripted ones, all on loopback."""

import json
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import requests
from lm_eval.api.registry import get_model

from lm_eval_stance import StanceError
from tests import tiny_models
from tests.support import evaluate, free_port, records, serving, task_record

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHORT = {"stance_reasoning_tokens": 8, "stance_answer_tokens": 8}


@pytest.fixture(scope="module")
def real_server(tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("server") / "log"
    command = [Path(sys.executable).with_name("transformers"), "serve", SMOL, "--dtype", "float32"]
    command += ["--device", "cpu", "--host", "127.0.0.1", "--port", str(port)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            for _ in range(240):
                assert server.poll() is None, log.read_text()
                try:
                    requests.get(f"http://127.0.0.1:{port}/health", timeout=5)
                    break
                except requests.RequestException:
                    time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def completions(url, model, **options):
    options = {"tokenizer_backend": "huggingface", "max_retries": 1} | options
    return get_model("local-completions")(base_url=f"{url}/v1/completions", model=model, **options)


def chat_completions(url, model="any"):
    address = f"{url}/v1/chat/completions"
    return get_model("local-chat-completions")(base_url=address, model=model, max_retries=1)


@pytest.mark.parametrize("chat", [False, True], ids=["completions", "chat"])
def test_a_real_server_gives_the_local_models_answers(real_server, chat):
    served = (
        chat_completions(real_server, SMOL)
        if chat
        else completions(real_server, SMOL, tokenized_requests=False)
    )
    local = get_model("hf")(SMOL, dtype="float32", device="cpu")
    options = {"limit": 2, "metadata": SHORT, "apply_chat_template": chat}
    for task in ("stance_demo_fsp", "stance_demo_cot"):
        runs = [records(evaluate(lm, task, **options)) for lm in (served, local)]
        for ours, expected in zip(*runs, strict=True):
            assert ours["label"] == expected["label"]
            for step, reference in zip(ours["steps"], expected["steps"], strict=True):
                assert step["output"].strip().startswith(reference["output"].strip())
    with pytest.raises(StanceError, match="Run the task without _ll"):
        evaluate(served, "stance_demo_cot_ll", **options)


def scripted(respond):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps({"choices": [{"index": 0} | respond(request)]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    return serving(Handler)


def echoing(request):
    """Each token's log-probability is minus a hundredth of its id."""
    if not request.get("echo"):
        return {"text": "Because."}
    values = [None, *(-token / 100 for token in request["prompt"][0][1:]), -9.0]
    return {"logprobs": {"token_logprobs": values, "top_logprobs": [{"x": 0.0}] * len(values)}}


@pytest.mark.parametrize("task", ["stance_demo_task_only_ll", "stance_demo_cot_ll"])
def test_likelihoods_over_http(tiny_llama, task):
    with scripted(echoing) as url:
        logged = records(evaluate(completions(url, tiny_llama), task, limit=2))
    encode = tiny_models.tokenizer().encode
    expected = {w: -sum(encode(f" {w}")) / 100 for w in ("for", "against", "neutral", "unrelated")}
    assert [r["steps"][-1]["log_likelihoods"] for r in logged] == [pytest.approx(expected)] * 2


def test_a_server_that_ignores_echo_gives_no_score(tiny_llama):
    only_the_new_token = {"logprobs": {"token_logprobs": [-1.0], "top_logprobs": [{"x": -1.0}]}}
    with scripted(lambda _: only_the_new_token) as url, pytest.raises(StanceError, match="echo"):
        evaluate(completions(url, tiny_llama), "stance_demo_fsp_ll", limit=2)


def test_a_prompt_is_shortened_by_us_and_not_cut_from_the_left(tiny_llama):
    received = []
    with scripted(lambda request: received.append(request) or {"text": "for"}) as url:
        results = evaluate(completions(url, tiny_llama, max_length=400), "stance_demo_fsp", limit=1)
    assert tiny_models.tokenizer().decode(received[0]["prompt"][0]).startswith("A stance is")
    assert len(received[0]["stop"]) <= 4
    assert task_record(results)["shortened_rows"] == 1


@pytest.mark.parametrize(
    ("finished", "unfinished"),
    [
        ("<think>Against?</think>for", "<think>Against"),
        ("Against?</think>for", "Against"),
        ("for", None),
        ("[THINK]Against?[/THINK]for", "[THINK]Against"),
        ("analysisAgainst?assistantfinalfor", "analysisAgainst"),
    ],
    ids=["tagged", "opened by the server's template", "withheld", "Mistral", "gpt-oss"],
)
def test_a_chat_server_that_thinks_is_found_out(finished, unfinished):
    def respond(request):
        return {"message": {"content": finished if request["max_tokens"] > 300 else unfinished}}

    options = {"limit": 2, "apply_chat_template": True}
    with scripted(respond) as url:
        logged = records(evaluate(chat_completions(url), "stance_demo_cot", **options))
        assert [record["label"] for record in logged] == ["agree"] * 2
        with pytest.raises(StanceError, match="still thinking"):
            evaluate(chat_completions(url), "stance_demo_fsp", metadata=SHORT, **options)


def test_a_server_is_sent_only_the_kind_of_prompt_that_it_takes(tiny_llama):
    with scripted(lambda _: pytest.fail("a request was sent")) as url:
        with pytest.raises(StanceError, match="Add --apply_chat_template"):
            evaluate(chat_completions(url), "stance_demo_fsp")
        as_text = completions(url, tiny_llama, tokenized_requests=False)
        with pytest.raises(StanceError, match="Use --model local-chat-completions"):
            evaluate(as_text, "stance_demo_fsp", apply_chat_template=True)


def test_a_servers_cache_belongs_to_its_url_and_model_name(tmp_path):
    options = {"limit": 1, "apply_chat_template": True, "use_cache": str(tmp_path / "cache")}
    received = []
    with scripted(
        lambda request: received.append(request) or {"message": {"content": "for"}}
    ) as url:
        evaluate(chat_completions(url), "stance_demo_cot", **options)
        received.clear()
        evaluate(chat_completions(url), "stance_demo_cot", **options)
        assert received == []
        for other in (chat_completions(url, "other"), chat_completions(f"{url}/other")):
            with pytest.raises(StanceError, match="another model"):
                evaluate(other, "stance_demo_cot", **options)


def test_our_commands_run_on_a_chat_server_and_decode_greedily(stance, tmp_path):
    temperatures = set()

    def respond(request):
        temperatures.add(request["temperature"])
        return {"message": {"content": "Against."}}

    (tmp_path / "posts.csv").write_text("text\nNo to this\n")
    with scripted(respond) as url:
        model = "--backend local-chat-completions --model any --apply-chat-template"
        model += f" --model-args base_url={url}/v1/chat/completions"
        assert stance(f"label posts.csv --target tax --output out.jsonl {model}").code == 0
        assert stance(f"sweep --tasks stance_demo_cot --limit 2 {model}").code == 0
    added = {"stance": "disagree", "stance_word": "against", "stance_status": "ok", "stance_row": 1}
    assert json.loads((tmp_path / "out.jsonl").read_text()) == {"text": "No to this"} | added
    assert "any (chat template)" in stance("report runs").out
    assert temperatures == {0}
