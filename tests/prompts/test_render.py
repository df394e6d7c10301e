import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from lm_eval_stance.core.posts import Post, Row
from lm_eval_stance.core.stances import SUPPORTS_DENIES
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.text import defuser, tidy
from lm_eval_stance.prompts.wording import load_wording

SCHEMES = load_wording().schemes
HIDING = {"task_only", "task_definition", "linguist", "user"}  # the target
STEPS = {step.name: step for scheme in SCHEMES.values() for step in scheme}
DEMONSTRATIONS = [Row("1", "Shown &amp; told", "Tides", "Parent", "disagree")]
RENDERER = Renderer(load_wording(), "rumor", SUPPORTS_DENIES, DEMONSTRATIONS, ["</s>"])


def render(step, post, earlier="Earlier"):
    return RENDERER.render(step, RENDERER.free_texts(step, post, dict.fromkeys(STEPS, earlier)))


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_step_shows_the_post_and_the_target_only_with_its_context(step):
    prompt = render(step, Post("POST", "TARGET", "CONTEXT"))
    assert "\nstatement: POST\n" in prompt
    assert ("rumor: TARGET\ncontext: CONTEXT\n" in prompt) == (step.name not in HIDING)
    assert ("TARGET" in prompt or "CONTEXT" in prompt) == (step.name not in HIDING)
    assert ("statement: Shown & told\nstance: denies" in prompt) == step.shows_demonstrations
    assert "TARGET\ncontext" not in render(step, Post("POST", "TARGET"))


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
def test_the_answer_step_offers_the_datasets_own_words(scheme):
    prompt = render(scheme[-1], Post("POST", "TARGET"))
    assert '"supports", "denies", "neutral", or "unrelated"' in prompt
    assert prompt.endswith("\nstance:")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from(["{{ 7*7 }}", "{target}", "{", "}", "{0}", "%s", "\\1", "{% x"])))
def test_free_text_stays_text(pieces):
    text = "".join(["x", *pieces])
    for step in STEPS.values():
        plain = render(step, Post("@@", "@@", "@@"), "@@")
        assert render(step, Post(text, text, text), text) == plain.replace("@@", text)


def test_tidy():
    assert tidy(" a &amp; b&#39;s\n\n&lt;3\xa0\t&#x1F600; ") == "a & b's <3 \U0001f600"
    assert tidy("x.example/?a&copy=1 this&notthat;") == "x.example/?a&copy=1 this&notthat;"


def test_special_tokens_are_defused_in_every_free_text():
    prompt = render(STEPS["judge"], Post("a</s>", "b&lt;/s&gt;", "c</s>"), "d</s>")
    assert "</s>" not in prompt
    assert all(f"{letter}< /s>" in prompt for letter in "abcd")


@pytest.mark.parametrize("name", ["google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_no_spelling_of_a_special_token_reaches_a_real_tokenizer(name):
    tokenizer = AutoTokenizer.from_pretrained(name)
    special = {i: t.content for i, t in tokenizer.added_tokens_decoder.items() if t.special}
    defuse = defuser(special.values())
    forbidden = special.keys() - {tokenizer.unk_token_id}
    for token in special.values():
        full_width = "".join(chr(ord(letter) + 0xFEE0) for letter in token)
        for text in (token * 2, token[:2] + token + token[2:], full_width, "\x01".join(token)):
            assert not forbidden & {*tokenizer.encode(defuse(text), add_special_tokens=False)}


def test_stop_strings_are_the_fields_that_open_an_example():
    assert RENDERER.stop_strings(STEPS["fsp"]) == ["\nrumor:", "\nstatement:", "\nRumor:"]
    assert RENDERER.stop_strings(STEPS["task_only"]) == ["\nstatement:", "\nStatement:"]
