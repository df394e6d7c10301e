"""The recorded model is the one that answered, and a refusal is blamed on the right party."""

import json
from pathlib import Path

import pytest

from lm_eval_stance.backends.server.address import keyed_address
from tests.mock_server import Response, answer, error, post_of, reply


def answering_as(name):
    return lambda request: Response(answer(request).body | {"model": name})


@pytest.mark.parametrize(
    ("asked", "served", "is_same"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("gpt-4o-2024-08-06", "gpt-4o", True),
        ("llama3.2", "/models/Llama-3.2-3B-Instruct-Q4_K_M.gguf", True),
        ("mistral-small-latest", "mistral-small-2506", True),
        ("org/model-a:free", "org/model-a", True),
        ("qwen3-8b", "gemma-3-1b", False),
        ("qwen3-8b", "deepseek-r1-0528-qwen3-8b", False),
        ("qwen3:8b", "qwen3:14b", False),
        ("gpt-4", "gpt-4o", False),
        ("gpt-4", "gpt-4.1", False),
        ("gpt-4o", "gpt-4o-mini", False),
        ("me/base-7b-stance", "org/base-7b", False),
    ],
)
@pytest.mark.parametrize("backend", [False, True])
def test_a_job_stops_if_another_model_answers(stance, server, asked, served, is_same, backend):
    server.respond = answering_as(served)
    server.models = [
        {"id": each}
        for each in ("qwen3-8b", "deepseek-r1-0528-qwen3-8b", "gpt-4o", "gpt-4o-2024-08-06")
    ]
    Path("p.csv").write_text("text\npost 0\n")
    where = f"--server {server.url} --model-args timeout=9"
    if backend:
        where = "--backend local-chat-completions --apply-chat-template --model-args "
        where += f"base_url={server.url}/chat/completions"
    command = f"label p.csv --target t --output o.csv --overwrite --model {asked} {where}"
    done = stance(command)
    assert (done.code, bool(server.row_requests)) == (1 - is_same, is_same)
    assert is_same or (
        f"serves {served}, not {asked}" in done.err
        and stance(f"{command},served_as={served}").code == 0
    )


def test_a_job_stops_when_the_model_changes_and_keeps_no_reply_of_the_other(label, server):
    other = Response(reply("neutral").body | {"model": "mock-2027"})
    server.respond = lambda r: other if len(server.row_requests) > 5 else answer(r)
    done = label(10, "--model-args num_concurrent=1")
    assert done.code == 1 and "now answers as mock-2027" in done.err
    server.respond, server.requests = answer, []
    assert label(10).code == 0 and len(server.row_requests) == 5


def test_a_served_adapter_runs_and_is_not_taken_to_have_seen_nothing(label, server):
    server.models = [{"id": "org/base-7b"}]
    assert "adapter_of=org/base-7b" in label(model="me/ft").err
    declared = label(options="--model-args adapter_of=org/base-7b", model="me/ft").record
    assert {each["model"] for each in server.row_requests} == {"me/ft"}
    server.models.append({"id": "me/ft", "parent": "org/base-7b"})
    for record in (declared, label(options="--overwrite", model="me/ft").record):
        assert (record["training_data"], record["seen_posts"]["complete"]) == ("unknown", False)


DAILY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}


@pytest.mark.parametrize("after", [0, 30])
@pytest.mark.parametrize(
    "refusal",
    [
        error(403, "Your account has been flagged"),
        error(400, "Blocked by our content policy"),
        error(400, "The context length of your plan is 0"),
        reply("", "content_filter"),
        reply(None, refusal="No"),
        Response([{"error": {"message": "You exceeded your quota", "details": [DAILY]}}], 429),
    ],
)
def test_a_refusal_that_the_trivial_request_gets_too_marks_no_row(label, server, refusal, after):
    server.respond = lambda r: refusal if len(server.requests) > after else answer(r)
    done = label(80)
    assert done.code == 1 and "answered: " in done.err and not Path("out.csv").exists()
    server.respond = answer
    assert set(label(80).table.stance_status) == {"ok"}


@pytest.mark.parametrize(
    ("tokens", "is_cut"),
    [
        *((n, True) for n in (1026, 2047, 2048, 2050, 2051, 32770)),
        *((n, False) for n in (514, 1024, 2049, 2052, 3000)),
    ],
)
def test_a_prompt_that_ollama_cut_is_too_long(label, server, tokens, is_cut):
    long = Response(reply("for", usage=(tokens, 1)).body | {"system_fingerprint": "fp_ollama"})
    server.respond = lambda request: long if post_of(request) else answer(request)
    assert list(label(1).table.stance_status) == ["too long" if is_cut else "ok"]


@pytest.mark.parametrize(
    "message",
    [
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 2048. Given: 2244",
        "Input validation error: `inputs` must have less than 1024 tokens. Given: 1872",
    ],
)
def test_tgis_and_togethers_long_prompts_are_too_long(label, server, message):
    long = Response({"error": message, "error_type": "validation"}, 422)
    server.respond = lambda request: long if post_of(request) == "post 0" else answer(request)
    assert list(label(2).table.stance_status) == ["too long", "ok"]


@pytest.mark.parametrize("options", ["", "--answer-tokens 20"])
def test_a_reply_that_groq_withholds_is_asked_for_without_the_schema(label, server, options):
    missed = error(
        400, "Failed to generate JSON", code="json_validate_failed", failed_generation="flagged"
    )
    server.respond = lambda r: missed if post_of(r) and "response_format" in r else answer(r)
    assert list(label(2, options).table.stance_status) == ["ok", "ok"]


def test_a_likelihood_that_a_gateway_leaves_out_is_asked_for_again(label, server):
    def respond(request):
        post = post_of(request)
        is_bare = post == "post 0" or (post == "post 1" and server.asked[post] < 3)
        return reply("for") if is_bare else answer(request)

    server.respond = respond
    assert list(label(3, "--scheme context_analyze_ll").table.stance_status) == [
        "failed",
        "ok",
        "ok",
    ]


def test_the_timeout_bounds_a_reply_that_trickles(label, server):
    slow = Response(" " * 1000)
    server.respond = lambda request: slow if post_of(request) == "post 0" else answer(request)
    server.trickles = lambda body: body == slow.body
    table = label(2, "--model-args timeout=0.5,max_retries=1").table
    assert list(table.stance_status) == ["failed", "ok"] and "0.5 seconds" in table.stance_word[0]


def test_a_key_in_a_reply_reaches_no_file(label, server, monkeypatch):
    monkeypatch.setenv("STANCE_API_KEY", "sk/echoed-key")
    echo = json.dumps(reply("You sent sk/echoed-key", reasoning="sk/echoed-key").body)
    odd = {"post 0": Response(echo.replace("/", "\\/")), "post 1": error(400, "Odd")}
    server.respond = lambda request: odd.get(post_of(request)) or answer(request)
    assert label().table.stance_word[0] == "You sent [hidden]"
    assert {".progress", ".replies"} < {file.suffix for file in Path().iterdir()}
    assert not any(b"echoed" in file.read_bytes() for file in Path().iterdir())


@pytest.mark.parametrize(
    "backend", ["local-chat-completions", "openai-chat-completions", "anthropic-chat"]
)
def test_our_commands_send_a_vendors_key_to_no_other_host(stance, server, monkeypatch, backend):
    for vendor in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{vendor}_API_KEY", "the-vendors-key")
    server.respond = lambda request: reply("for")
    command = f"sweep --backend {backend} --model mock --apply-chat-template --limit 2"
    command += f" --model-args base_url={server.url}/chat/completions --tasks"
    assert stance(f"{command} stance_demo_fsp").code == 0 and "vendors" not in str(server.headers)
    assert keyed_address("https://api.anthropic.com/v1/messages", "anthropic").headers["x-api-key"]
    monkeypatch.setenv("STANCE_API_KEY", "our-own-key")
    assert stance(f"{command} stance_demo_cot").code == 0 and "our-own-key" in str(
        server.headers[-1]
    )
