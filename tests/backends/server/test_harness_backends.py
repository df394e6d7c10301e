"""lm-eval's API backends, against a real server and against scripted ones, all on loopback."""

import asyncio
import json
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import requests
from lm_eval.api.instance import Instance
from lm_eval.api.model import CachingLM
from lm_eval.api.registry import get_model
from tokenizers.processors import TemplateProcessing

from lm_eval_stance import StanceError, load_dataset
from tests import tiny_models
from tests.mock_server import WORDS, Response, answer, error, post_of, reply, word_for
from tests.support import evaluate, free_port, records, samples, serving, task_record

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
    for task in ("stance_demo_fsp", "stance_demo_cot")[not chat :]:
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
    only_the_new_token = {"text": "x", "logprobs": {"token_logprobs": [-1.0]}}
    with (
        scripted(lambda _: only_the_new_token) as url,
        pytest.raises(StanceError, match="gives none"),
    ):
        evaluate(completions(url, tiny_llama), "stance_demo_fsp_ll", limit=2)


def test_a_prompt_is_shortened_by_us_and_not_cut_from_the_left(tiny_llama):
    received = []
    with scripted(lambda request: received.append(request) or {"text": "for"}) as url:
        results = evaluate(completions(url, tiny_llama, max_length=400), "stance_demo_fsp", limit=1)
    assert tiny_models.tokenizer().decode(received[-1]["prompt"][0]).startswith("A stance is")
    assert len(received[-1]["stop"]) <= 4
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
        if request["max_tokens"] > 300:
            return {"message": {"content": finished}}
        return {"message": {"content": unfinished}, "finish_reason": "length"}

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
        assert not any(map(post_of, received))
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


def in_anthropics_form(response):
    if response.status != 200:
        return response
    (choice,) = response.body["choices"]
    if choice["finish_reason"] == "content_filter":
        return Response({"content": [], "stop_reason": "refusal"})
    text = choice["message"]["content"]
    parts = [{"type": "thinking", "thinking": ""}, {"type": "text", "text": text}]
    return Response({"content": text and parts, "stop_reason": "end_turn"})


def in_text_form(response):
    for choice in response.body.get("choices", ()):
        choice["text"] = choice.pop("message")["content"]
    return response


BACKENDS = {
    "local-chat-completions": ("chat/completions", lambda response: response),
    "openai-chat-completions": ("chat/completions", lambda response: response),
    "anthropic-chat": ("messages", in_anthropics_form),
    "local-completions": ("completions", in_text_form),
}


@pytest.mark.parametrize("name", BACKENDS)
def test_no_backend_stores_a_failure_as_an_answer(name, server, tmp_path, monkeypatch):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, "the-right-key")
    posts, (path, convert) = list(load_dataset("demo")["test"]["text"][:3]), BACKENDS[name]
    odd = {
        posts[0]: lambda: reply("for", "content_filter"),
        posts[1]: lambda: reply(None),
        posts[2]: lambda: error(500, "against"),
    }
    server.respond = lambda r: convert(odd[post_of(r)]() if post_of(r) in odd else answer(r))

    def run():
        url = f"{server.url}/{path}"
        lm = get_model(name)(base_url=url, model="m", tokenizer_backend=None, num_concurrent=4)
        options = {"use_cache": str(tmp_path / "cache"), "apply_chat_template": "chat" in name}
        return evaluate(lm, "stance_demo_cot", limit=5, **options)

    async def in_a_notebook():
        return run()

    results = asyncio.run(in_a_notebook())
    gap = "refused" if "anthropic" in name else "filtered"
    assert [each["status"] for each in records(results)] == [gap, "failed", "failed", "ok", "ok"]
    assert task_record(results)["gaps"] == {gap: 1, "failed": 2}
    assert "the-right-key" in str(server.headers[0])
    odd.clear()
    server.requests.clear()
    for row, record in samples(run())[1:]:
        assert record["label"] == WORDS[word_for(row["text"])]
    assert server.asked == {posts[1]: 2, posts[2]: 2}


@pytest.mark.parametrize("takes_temperature", [True, False])
def test_the_temperature_recorded_is_the_one_sent(server, monkeypatch, takes_temperature):
    monkeypatch.setenv("OPENAI_API_KEY", "any")
    if not takes_temperature:
        server.respond = lambda r: error(400, "No temperature") if "temperature" in r else answer(r)
    url = f"{server.url}/chat/completions"
    lm = get_model("openai-chat-completions")(base_url=url, model="gpt-3.5-turbo")
    record = task_record(evaluate(lm, "stance_demo_fsp", limit=1, apply_chat_template=True))
    for settings in (server.row_requests[0], record["request_settings"]):
        assert settings.get("temperature") == (0 if takes_temperature else None)


@pytest.mark.parametrize("template", [None, "{{ bos_token }}{{ messages[0].content }}"])
def test_a_text_server_gets_one_first_token_and_a_whole_prompt(server, tmp_path, template):
    tokenizer = tiny_models.tokenizer(template)
    tokenizer.bos_token = "<|turn|>"
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        "<|turn|> $A", special_tokens=[("<|turn|>", 2)]
    )
    tokenizer.save_pretrained(tmp_path)
    server.respond = lambda request: in_text_form(reply("for"))
    options = {"limit": 1, "apply_chat_template": bool(template), "system_instruction": None}
    options["fewshot_as_multiturn"] = False  # this template shows one turn
    options["metadata"] = {"stance_answer_tokens": 2000}  # too many for lm-eval's assumed window
    lm = completions(server.url.removesuffix("/v1"), str(tmp_path))
    assert task_record(evaluate(lm, "stance_demo_fsp", **options))["shortened_rows"] == 0
    (tokens,) = server.requests[-1]["prompt"]
    assert tokens[0] == 2 and tokens.count(2) == 1
    server.models = [{"id": str(tmp_path), "max_model_len": 2400}]
    assert task_record(evaluate(lm, "stance_demo_fsp", **options))["shortened_rows"] == 1


def test_answers_that_lm_evals_own_code_cached_are_kept_and_its_failures_are_not(server, tmp_path):
    def run(**options):
        lm = chat_completions(server.url.removesuffix("/v1"))
        return lm, evaluate(lm, "stance_demo_fsp", limit=2, apply_chat_template=True, **options)

    lm, results = run()
    settings = {"do_sample": False, "temperature": 0.0, "until": ["<|endoftext|>"]}
    settings["max_gen_toks"] = 50
    cached = CachingLM(lm, str(tmp_path / "cache_rank0.db"))
    for record, said in zip(records(results), ["unrelated", None], strict=True):
        server.respond = lambda request, said=said: reply(said)
        prompt = lm.apply_chat_template(json.loads(record["steps"][0]["prompt"]))
        cached.generate_until([Instance("generate_until", {}, (prompt, settings), 0)])
    server.respond = lambda request: reply("for")
    _, results = run(use_cache=str(tmp_path / "cache"))
    assert [each["steps"][0]["output"] for each in records(results)] == ["unrelated", "for"]
