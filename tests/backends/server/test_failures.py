"""A failure is never an answer, costs no finished row, and stops a job only if it must."""

import json
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path

import pandas as pd
import pytest

import lm_eval_stance
from lm_eval_stance.backends.server.endpoint import _retry_after
from tests.mock_server import HANG_UP, WORDS, Response, answer, error, post_of, reply, word_for

OLLAMA_CUT = reply("for", usage=(4096, 1))
OLLAMA_CUT.body["system_fingerprint"] = "fp_ollama"
GAPS = [
    ("filtered", reply("for", "content_filter")),
    ("filtered", Response({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]})),
    ("filtered", error(400, "The prompt was blocked", code="content_filter")),
    ("refused", reply(None, refusal="I am against this")),
    ("too long", error(400, "Too many", code="context_length_exceeded")),
    ("too long", error(400, "request (3031 tokens) exceeds the available context size")),
    ("too long", error(400, "prompt is too long: 210000 tokens > 200000 maximum")),
    ("too long", OLLAMA_CUT),
    ("cut off", reply("Some might well say, on a first reading, that the stance is for", "length")),
]
PASSING = [
    error(429, "Slow down", {"Retry-After": "0.01"}),
    error(429, "Slow down"),
    error(500, "Context size has been exceeded."),
    Response("<html>Bad gateway</html>", 502),
    error(503, "Loading model"),
    error(529, "Overloaded"),
    HANG_UP,
    reply(None),
    reply("for", "error"),
    Response({"error": {"message": "Upstream is against it", "code": 502}}),
    Response({"choices": []}),
    Response('{"choices": [{"mess'),
]


def clean_labels(table):
    return [WORDS[word_for(text)] for text in table.text]


def test_a_row_that_cannot_be_answered_gets_its_status_and_the_job_goes_on(label, server):
    by_post = {f"post {n}": response for n, (_, response) in enumerate(GAPS)}
    server.respond = lambda request: by_post.get(post_of(request)) or answer(request)
    done = label(len(GAPS) + 1)
    assert list(done.table.stance_status) == [status for status, _ in GAPS] + ["ok"]
    assert set(done.table.stance[:-1]) == set(done.table.stance_p_agree[:-1]) == {""}
    assert sorted(server.asked.values()) == [1] * len(GAPS) + [3]  # more room, and a follow-up
    assert not Path("out.csv.progress").exists()


def test_a_row_with_a_gap_takes_no_later_step(label, server):
    server.respond = lambda r: GAPS[0][1] if post_of(r) == "post 1" else answer(r)
    assert list(label(3, "--scheme cot").table.stance_status) == ["ok", "filtered", "ok"]
    assert server.asked == {"post 0": 2, "post 1": 1, "post 2": 2}


def test_a_fifth_of_requests_failing_and_a_restart_change_no_label(label, server, request):
    rows = request.config.getoption("--mock-rows")
    chance, answered, lock = random.Random(0), Counter(), threading.Lock()

    def restart():
        server.stop()
        time.sleep(0.5)
        server.start()

    def respond(request):
        post = post_of(request)
        with lock:
            draw, failure = chance.random(), chance.choice(PASSING)
            if draw < 0.195:
                return failure
            if draw >= 0.2 and post:
                answered[post] += 1
                if answered.total() == rows // 2:
                    threading.Thread(target=restart).start()
        if draw < 0.2:
            time.sleep(1.5)
            return HANG_UP
        return GAPS[0][1] if post and post.endswith("07") else answer(request)

    server.respond = respond
    table = label(rows, "--model-args timeout=1").table
    is_filtered = table.text.str.endswith("07")
    assert set(table[is_filtered].stance_status) == {"filtered"}
    assert list(table[~is_filtered].stance) == clean_labels(table[~is_filtered])
    # Only a reply that the restart cut off is asked for again.
    repeats = answered.total() - rows
    print(f"{len(server.requests)} requests, {repeats} replies lost in the restart")
    assert repeats <= 16 and len(server.requests) > 1.2 * rows


@pytest.mark.parametrize("failure", [error(500, "Oops"), error(400, "Odd"), HANG_UP, PASSING[0]])
def test_a_row_that_always_fails_is_asked_again_on_resume_and_no_other(label, server, failure):
    server.respond = lambda request: failure if post_of(request) == "post 1" else answer(request)
    first = label(4, "--scheme context_analyze cot")
    assert list(first.table.stance_status) == ["ok", "failed", "ok", "ok"]
    assert "failed on 1 rows" in first.err
    server.respond, server.requests = answer, []
    second = label(4, "--scheme context_analyze cot")
    assert list(second.table.stance) == clean_labels(second.table)
    assert server.asked == {"post 1": 3}
    assert second.record["usage"]["requests"] == 12
    assert "already exists" in label(4, "--scheme context_analyze cot").err


def test_an_output_that_was_edited_is_not_replaced_on_resume(label, server):
    server.respond = lambda r: error(400, "Odd") if post_of(r) == "post 1" else answer(r)
    label()
    edited = Path("out.csv").read_text() + "my note\n"
    Path("out.csv").write_text(edited)
    assert "already exists" in label().err
    assert Path("out.csv").read_text() == edited


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        (error(503, "Down"), "is not answering"),
        (error(401, "Revoked"), "Check the key"),
        (error(400, "Your credit balance is too low"), "credit balance"),
        (error(429, "Daily limit", {"Retry-After": "7200"}), "wait 7,200 seconds"),
    ],
)
def test_a_server_that_stops_for_good_stops_the_job_and_loses_nothing(label, server, failure, said):
    answered = Counter()

    def respond(request):
        if answered.total() >= limit:
            return failure
        answered[json.dumps(request)] += bool(post_of(request))
        return answer(request)

    server.respond, limit = respond, 50
    done = label(40, "--scheme cot --model-args patience=0.2")
    assert done.code == 1 and said in done.err and "resume" in done.err
    assert not Path("out.csv").exists()
    limit = 999
    table = label(40, "--scheme cot").table
    assert list(table.stance) == clean_labels(table)
    assert answered.total() == 80


def test_a_server_that_fails_on_every_row_stops_the_job_early(label, server):
    server.respond = lambda request: error(400, "Odd") if post_of(request) else answer(request)
    done = label(400)
    assert done.code == 1 and "failed on every row: 400 Odd" in done.err
    assert len(server.asked) < 60


def test_a_job_is_not_resumed_with_another_model_under_the_same_name(label, server):
    server.respond = lambda r: error(400, "Odd") if post_of(r) == "post 1" else answer(r)
    label()
    server.respond = lambda request: Response(answer(request).body | {"model": "mock-2027"})
    assert "served model was different" in label().err


def test_a_kill_loses_only_the_requests_in_flight(label, server, tmp_path):
    (tmp_path / "posts.csv").write_text("text\n" + "".join(f"post {n}\n" for n in range(300)))
    command = f"label posts.csv --target tax --output out.csv --model mock --server {server.url}"
    job = subprocess.Popen([sys.executable, "-m", "lm_eval_stance", *command.split()])

    def respond(request):
        if len(server.requests) >= 200:
            job.kill()
        return answer(request)

    server.respond = respond
    assert job.wait(60) == -9
    table = label(300).table
    assert list(table.stance) == clean_labels(table)
    assert 300 <= len(server.row_requests) <= 300 + 32


def test_an_interrupted_frame_loses_no_reply(server, tmp_path, monkeypatch):
    monkeypatch.setattr("lm_eval_stance.labelling.output.user_cache_path", lambda name: tmp_path)
    frame = pd.DataFrame({"text": [f"post {n}" for n in range(6)]})
    options = {"target": "tax", "server": server.url, "model": "mock"}
    server.respond = lambda r: error(401, "Revoked") if len(server.row_requests) > 4 else answer(r)
    with pytest.raises(lm_eval_stance.StanceError, match="Revoked"):
        lm_eval_stance.label(frame, model_args="num_concurrent=1", **options)
    server.respond, server.requests = answer, []
    assert list(lm_eval_stance.label(frame, **options).stance) == clean_labels(frame)
    assert len(server.row_requests) == 2
    assert not list(tmp_path.rglob("*.replies"))


def test_a_sweep_counts_its_gaps_and_asks_only_failed_rows_again(stance, server, warnings_logged):
    posts = list(lm_eval_stance.load_dataset("demo")["test"]["text"][:2])
    odd = dict(zip(posts, [GAPS[0][1], error(500, "Oops")], strict=True))
    server.respond = lambda request: odd.get(post_of(request)) or answer(request)
    sweep = f"sweep --server {server.url} --model mock --tasks stance_demo_cot --limit 6"
    done = stance(sweep)
    assert done.code == 1 and "failed on 1 rows" in done.err
    assert "2 of 6 rows got no whole reply (1 failed, 1 filtered)" in warnings_logged()
    assert "the server failed on some rows" in stance("report runs").out
    odd.clear()
    server.requests.clear()
    assert stance(sweep).code == 0
    assert server.asked == {posts[1]: 2}
    report = stance("report runs").out
    assert "1 row filtered" in report and "failed" not in report
    assert "tokens for" in report and "seconds for" not in report  # saved replies take no time
    assert not list(Path("runs").glob(".*"))


def test_requests_run_sixteen_at_once_and_fewer_when_the_server_is_busy(label, server):
    lock, running, peaks = threading.Lock(), [], []

    def respond(request):
        with lock:
            if len(running) >= capacity:
                return error(429, "Busy")
            running.append(1)
            peaks.append(len(running))
        time.sleep(0.1 if capacity > 16 else 0.02)
        running.pop()
        return answer(request)

    server.respond, capacity = respond, 99
    label(64)
    assert max(peaks) == 16
    server.requests, capacity = [], 3
    assert set(label(100, "--overwrite").table.stance_status) == {"ok"}
    assert len(server.requests) < 160


def test_nothing_is_sent_until_retry_after_has_passed(label, server):
    times = []

    def respond(request):
        times.append(time.monotonic())
        return error(429, "Wait", {"Retry-After": "1"}) if len(times) == 5 else answer(request)

    server.respond = respond
    label(5, "--model-args num_concurrent=1")
    assert times[5] - times[4] >= 1


def test_retry_after_may_be_seconds_milliseconds_or_a_date():
    assert _retry_after({"retry-after": "7", "retry-after-ms": "250"}) == 0.25
    in_a_minute = formatdate(time.time() + 60, usegmt=True)
    assert _retry_after({"retry-after": in_a_minute}) == pytest.approx(60, abs=2)
    assert _retry_after({"retry-after": "soon"}) is None
