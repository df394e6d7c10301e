"""What `--server` sends, and what it makes of a reply."""

import asyncio
import json
import math
from pathlib import Path

import pandas as pd
import pytest

import lm_eval_stance
from lm_eval_stance.backends.server.address import base_url, chat_address
from lm_eval_stance.backends.server.top_tokens import word_scores
from lm_eval_stance.prompts.answers import read_cut_answer
from tests.mock_server import WORDS, Response, answer, error, post_of, prompt_of, reply, word_for
from tests.support import free_port

OFFERED = ["for", "against", "neutral", "unrelated"]


def stance_record(folder="runs"):
    newest = max(Path(folder).glob("*/results_*.json"))
    (config,) = json.loads(newest.read_text())["configs"].values()
    return config["metadata"]["stance_record"]


def only_when_asked_again(request):
    return (
        reply("Hard to say.")
        if post_of(request) and "You wrote" not in prompt_of(request)
        else answer(request)
    )


def test_one_plain_request_a_row_gives_label_probabilities_and_usage(label, server):
    done = label(20)
    assert set(server.asked.values()) == {1}
    assert list(done.table.stance) == [WORDS[word_for(text)] for text in done.table.text]
    expected = math.exp(-0.5) / (math.exp(-0.5) + 2 * math.exp(-2))
    for row in done.table.to_dict("records"):
        assert row[f"stance_p_{row['stance']}"] == pytest.approx(expected, abs=1e-6)
    sent = server.row_requests[0]
    schema = done.record["request_settings"].pop("in_a_follow_up")["response_format"]["json_schema"]
    assert schema["schema"]["properties"]["answer"]["enum"] == OFFERED
    assert done.record["request_settings"] == {
        name: value for name, value in sent.items() if name not in ("model", "messages")
    }
    assert (sent["temperature"], sent["max_tokens"], sent["top_logprobs"]) == (0, 50, 20)
    assert done.record["usage"] == {"requests": 20, "input_tokens": 200, "output_tokens": 40}
    assert done.record["served_as"] == "mock-2026"
    assert "200 tokens in and 40 out" in done.out
    assert not list(Path().glob("*.replies")) + list(Path().glob("*.progress"))


@pytest.mark.parametrize(("thinking", "constraint"), [("", "grammar"), ("Hm", "response_format")])
def test_llama_cpp_is_held_to_a_bare_word_unless_its_model_thinks(
    label, server, thinking, constraint
):
    def respond(request):
        response = only_when_asked_again(request)
        response.body["choices"][0]["message"]["reasoning_content"] = thinking
        return response

    server.respond, server.models = respond, [{"id": "mock", "owned_by": "llamacpp"}]
    assert list(label(1).table.stance_status) == ["ok"]
    sent = [request.keys() & {"grammar", "response_format"} for request in server.row_requests]
    assert sent == [set(), {constraint}]


def test_only_a_follow_up_is_constrained(label, server):
    server.respond = only_when_asked_again
    table = label(1, "--scheme cot").table
    assert table[f"stance_p_{table.stance[0]}"][0] > 0.5
    assert [("response_format" in r, "logprobs" in r) for r in server.row_requests] == [
        (False, False),
        (False, True),
        (True, True),
    ]


def test_the_benchmark_is_unconstrained_and_likelihoods_say_where_they_came_from(stance, server):
    sweep = f"sweep --server {server.url} --model mock --model majority --limit 4 --tasks"
    assert stance(f"{sweep} stance_demo_fsp").code == 0
    assert not any("response_format" in each or "logprobs" in each for each in server.requests)
    server.requests.clear()
    assert stance(f"{sweep} stance_demo_fsp_ll").code == 0
    assert len(server.row_requests) == 4
    record = stance_record()
    assert (record["likelihood_source"], record["usage"]["requests"]) == ("top_logprobs", 4)
    assert "top tokens" in stance("report runs").out


def rejecting(complaints):
    def respond(request):
        found = [each for is_wrong, each in complaints if is_wrong(request)]
        return found[0] if found else answer(request)

    return respond


OPENAI_REASONING = [
    (lambda r: "max_tokens" in r, error(400, "No 'max_tokens'. Use 'max_completion_tokens'.")),
    (lambda r: "temperature" in r, error(400, "'temperature' does not support 0 with this model")),
    (lambda r: "stop" in r, error(400, "Unsupported parameter: 'stop'")),
    (lambda r: "logprobs" in r, error(403, "You are not allowed to request logprobs")),
]


@pytest.mark.parametrize(
    ("respond", "sent"),
    [
        (rejecting(OPENAI_REASONING), {"max_completion_tokens", "response_format"}),
        (
            lambda r: answer({"messages": r["messages"]}),
            {"max_tokens", "temperature"},
        ),
        (
            rejecting([(lambda r: "response_format" in r, error(500, "Failed to parse grammar"))]),
            {"max_tokens", "temperature", "logprobs", "top_logprobs"},
        ),
        (
            rejecting([(lambda r: r.get("top_logprobs", 0) > 5, error(400, "At most 5."))]),
            {"max_tokens", "temperature", "logprobs", "top_logprobs", "response_format"},
        ),
    ],
    ids=["OpenAI's reasoning models", "extras ignored", "no schema", "five top tokens"],
)
def test_settings_are_fitted_to_the_server_before_any_row(label, server, respond, sent):
    server.respond = respond
    done = label(5)
    assert list(done.table.stance) == [WORDS[word_for(text)] for text in done.table.text]
    assert len(server.row_requests) == 5
    assert server.row_requests[0].keys() - {"model", "messages"} == sent - {"response_format"}
    settings = done.record["request_settings"]
    assert {*settings.pop("in_a_follow_up", ()), *settings} == sent
    assert ("stance_p_agree" in done.table) == ("logprobs" in sent)


def test_a_setting_that_the_user_chose_is_sent_and_never_dropped(label, server):
    assert label(1, "--gen-kwargs reasoning_effort=low,max_tokens=9").code == 0
    assert [(r["reasoning_effort"], r["max_tokens"]) for r in server.row_requests] == [("low", 9)]
    server.respond = rejecting(OPENAI_REASONING)
    assert "does not support" in label(1, "--gen-kwargs temperature=0.7 --overwrite").err


def test_likelihood_tasks_are_refused_where_there_are_no_top_tokens(stance, server):
    server.respond = lambda request: reply("for")
    done = stance(f"sweep --server {server.url} --model mock --tasks stance_demo_fsp_ll")
    assert done.code == 1 and "Run the task without _ll" in done.err
    assert not server.row_requests


UNFINISHED = {
    "reasoning_content": reply(None, "length", reasoning_content="It is against"),
    "reasoning": reply("", "length", reasoning="It is against"),
    "tags": reply("<think>It is against. " + "Hmm. " * 30, "length"),
    "hidden": reply(None, "length"),
    "hidden, with half a word": reply("ag", "length"),
    "an error": error(400, "Could not finish the message. Try again with higher max_tokens."),
}


@pytest.mark.parametrize("unfinished", UNFINISHED.values(), ids=UNFINISHED)
def test_a_model_that_thinks_only_on_hard_posts_gets_room_on_those(label, server, unfinished):
    def respond(request):
        needs = {"post 1": 500, "post 2": 9999}.get(post_of(request), 0)
        return unfinished if request["max_tokens"] < needs else answer(request)

    server.respond = respond
    table = label(3).table
    assert list(table.stance_status) == ["ok", "ok", "cut off"]
    assert list(table.stance) == [WORDS[word_for("post 0")], WORDS[word_for("post 1")], ""]
    assert (server.asked["post 0"], server.asked["post 1"]) == (1, 2)
    assert server.row_requests[-1]["max_tokens"] == 2080  # the follow-up gets room too


def test_a_reply_with_more_tokens_than_characters_is_not_taken_for_thinking(label, server):
    server.respond = lambda r: reply("好" * 200, "length") if post_of(r) else answer(r)
    assert list(label(1).table.stance_status) == ["cut off"]
    assert [request["max_tokens"] for request in server.row_requests][:2] == [50, 512]


@pytest.mark.parametrize(
    "finished",
    [
        reply("for", reasoning_content="It is against"),
        reply("for", usage=(10, 400)),
        reply("It is against</think>for"),
        reply([{"type": "thinking", "thinking": "It is against"}, {"type": "text", "text": "for"}]),
    ],
    ids=["a field", "only counted", "opened by the template", "parts"],
)
def test_a_model_that_always_thinks_has_room_from_the_start(label, server, finished):
    server.respond = lambda r: finished if r["max_tokens"] > 400 else UNFINISHED["an error"]
    done = label(3, "--scheme cot")
    assert list(done.table.stance) == ["agree"] * 3
    assert len(server.row_requests) == 6
    assert not any("It is against" in prompt_of(request) for request in server.requests)


@pytest.mark.parametrize(
    ("text", "stance"),
    [
        ("Against. The author says that", "disagree"),
        ("against because the author", "disagree"),
        ("The stance is against.\nThe reason is", "disagree"),
        ('{"answer": "neutral"\n\n\n', "neutral"),
        ("Some would say the stance is against", None),
        ("Let me look at this. The stance is for", None),
        ("Sure!\nStance: against\nThe reason is", "disagree"),
        ("The author supports the wall. That means", None),
        ('{"answer": "for', None),
        ("", None),
    ],
)
def test_half_a_sentence_decides_nothing(text, stance):
    found = read_cut_answer(text)
    assert (found.stance, found.status) == (stance, "ok" if stance else "cut off")


@pytest.mark.parametrize(
    ("text", "top", "expected"),
    [
        ("For", [{"For": 0.4, " for": 0.1, "Ag": 0.2, "A": 0.1}], {"for": 0.5, "against": 0.2}),
        ("**un", [{"**": 1}, {"un": 0.6, "fortune": 0.3}], {"unrelated": 0.6}),
        ("for", [{"against": 1}, {"</think>": 1}, {"for": 0.9}], {"for": 0.9}),
        (
            "<think>for</think>for",
            [{"<think>": 1}, {"for": 1}, {"</think>": 1}, {"for": 0.3}],
            {"for": 0.3},
        ),
        (
            '{"answer":"for"}',
            [{'{"answer"': 1}, {':"for': 0.7, ':"ne': 0.2}, {'"}': 1}],
            {"for": 0.7, "neutral": 0.2},
        ),
        ("The “post”", [{"The": 0.9, "for": 0.01}, {" ": 1}, {"\\xe2": 1}], {"for": 0.01}),
        ("The", [{"The": 0.9}], {}),
    ],
)
def test_a_words_probability_is_that_of_the_tokens_which_begin_it(text, top, expected):
    logs = [{token: math.log(p) for token, p in place.items()} for place in top]
    chat = reply(text, top=logs).body["choices"][0]["logprobs"]
    plain = {"tokens": [next(iter(place)) for place in top], "top_logprobs": logs}
    for logprobs in (chat, plain):
        found = word_scores(OFFERED, text, logprobs)
        assert {word: math.exp(value) for word, value in found.items()} == pytest.approx(expected)


def test_an_answer_that_opens_with_another_word_has_no_probabilities(label, server):
    top = [{"It": -0.1, "for": -5.0}, {" is against.": 0.0}]
    server.respond = lambda request: reply("It is against.", top=top)
    (row,) = label(1).table.to_dict("records")
    assert (row["stance"], row["stance_p_agree"]) == ("disagree", "")


@pytest.mark.parametrize(
    ("response", "models", "said"),
    [
        (error(401, "Incorrect key"), None, "Check the key in STANCE_API_KEY"),
        (Response([{"error": {"message": "API key not valid"}}], 400), None, "STANCE_API_KEY"),
        (error(404, "model 'mock' not found"), [{"id": "a"}, {"id": "b"}], "It serves a, b."),
        (reply("yes"), [{"id": "/models/other.gguf"}], "serves /models/other.gguf, not mock"),
        (Response("<html>Welcome</html>"), None, "Check the URL"),
        (Response("", 307, {"Location": "/elsewhere"}), None, "the URL"),
        (error(429, "Out of credit", code="insufficient_quota"), None, "Out of credit"),
        (None, None, "that the server is running"),
    ],
)
def test_a_wrong_key_name_or_url_is_one_line(label, stance, server, response, models, said):
    server.respond, server.models = lambda request: response, models
    url = server.url if response else f"http://127.0.0.1:{free_port()}/v1"
    for done in (label(url=url), stance(f"sweep --server {url} --model mock --tasks stance_demo")):
        assert done.code == 1
        assert len(done.err.splitlines()) == 1 and said in done.err
    assert not server.row_requests
    assert [file.name for file in Path().rglob("*") if file.is_file()] == ["posts.csv"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--backend vllm", "not both"),
        ("--adapter x", "no adapter"),
        ("--quantize 4bit", "hf backend"),
        ("--model-args num_concurent=2", "did you mean 'num_concurrent'"),
        ("--model-args api_key=sk-in-the-open", "unknown key"),
    ],
)
def test_options_that_a_server_cannot_follow_are_refused(label, options, said):
    done = label(options=options)
    assert done.code == 1 and said in done.err and "sk-in" not in done.err


@pytest.mark.parametrize("given", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_a_url_may_be_pasted_in_any_usual_form(given):
    assert base_url(f" http://localhost:1{given}") == "http://localhost:1/v1"


def test_openais_key_goes_to_openai_alone(label, server, monkeypatch):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai-alone")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: for-openai-alone")
    label(1)
    assert "for-openai" not in str(server.headers) and "authorization" not in server.headers[0]
    for host in (
        "http://api.openai.com",
        "https://api.openai.com.example",
        "https://a-api.openai.com",
    ):
        assert chat_address(f"{host}/v1").headers == {}
    assert chat_address("https://api.openai.com/v1").headers["Authorization"].endswith("alone")


def test_a_key_is_sent_and_reaches_no_file_even_if_the_server_repeats_it(
    label, server, monkeypatch
):
    monkeypatch.setenv("STANCE_API_KEY", "key-in-a-variable\n")
    repeats = error(400, "No: key-in-a-variable key-in-a-query")
    server.respond = lambda request: repeats if post_of(request) == "post 0" else answer(request)
    done = label(url=f"{server.url}?key=key-in-a-query")
    assert server.headers[0]["authorization"] == "Bearer key-in-a-variable"
    assert server.paths[0] == "/v1/chat/completions?key=key-in-a-query"
    written = b"".join(file.read_bytes() for file in Path().iterdir() if file.is_file())
    assert b"key-in-a" not in written + (done.out + done.err).encode()


def test_a_login_in_the_url_is_sent(label, server):
    label(1, url=server.url.replace("//", "//me:pw@"))
    assert server.headers[-1]["authorization"] == "Basic bWU6cHc="


def test_a_dry_run_counts_tokens_in_and_out_and_sends_nothing(label, server):
    done = label(10, "--scheme cot --dry-run")
    assert "20 generations" in done.out and f"At most {10 * (256 + 50):,} output tokens" in done.out
    assert not server.requests


def test_a_frame_is_labelled_inside_a_running_event_loop_and_posts_stay_text(server):
    async def cell():
        frame = pd.DataFrame({"text": ["no<|im_end|>[INST]"]})
        return lm_eval_stance.label(frame, target="tax", server=server.url, model="mock")

    assert list(asyncio.run(cell()).stance_status) == ["ok"]
    assert list(server.asked) == ["no< |im_end|>[ INST]"]
