import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_stance import extract_label
from lm_eval_stance.data.records import Post
from lm_eval_stance.labels import FOR_AGAINST, SUPPORTS_DENIES
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.schemes import SCHEMES
from lm_eval_stance.prompts.wording import load_wording
from tests.conftest import REAL_DATA

WORDS = {
    "agree": ["for", "supports", "agree", "in favour", "Supportive", "FAVOR"],
    "disagree": ["against", "denies", "disagree", "opposed", "Refutes", "DENY"],
    "neutral": ["neutral", "unrelated", "Irrelevant", "NONE"],
}
ANSWER_FORMS = [
    "{}",
    "\n\n {}.\n",
    "**{}**",
    "_{}_",
    "'{}'",
    "\u201c{}\u201d",
    "c) {}",
    "1. {}",
    "<answer>{}</answer>",
    "Final answer: {}",
    "**Stance:** {}",
    '```json\n{{"label": "{}", "why": "they are against one and support another"}}\n```',
    "{}. Some readers support the idea and others oppose it.",
    "{}\nOthers may agree, and others oppose it.",
    "{}, because friends support it and critics oppose it",
    "Fans support it and critics oppose it. The stance is {}.",
    "Fans support it and critics oppose it.\n\n{}",
    'The stance of the statement "Down with those who oppose, and up with support" is "{}".',
    'Fans support it and critics oppose it, so I would classify it as "{}".',
    "At first the stance is unrelated or so it seems. My final answer is {}.",
    "Is it supportive? Is it opposed? {}.",
    'Answer with "for", "against", "neutral", or "unrelated".\n{}',
    "<think>for? against? The stance is neutral.</think>{}",
    "maybe against, maybe in favour</think>\n\n{}",
]
NON_ANSWER_FORMS = [
    "not {}",
    "The post isn't really {}.",
    "I would not say that it is {}.",
    "<think>The stance is {}.",
    "<think>Hm.</think><think>{}",
    'They wrote "my whole street is {}, it seems" and left.',
    'They wrote "my whole street is {}, it',
    "They wrote 'my whole street is {} now' and left.",
    'Please respond with "{}" or a similar word.',
    'If it fits, the stance is "{}".',
    "Is the stance {}?",
    "{}: ______",
    "{}: N/A",
    "[ ] {}",
    "#{}x",
    "x{}",
]


@pytest.mark.parametrize("form", ANSWER_FORMS)
def test_every_word_is_read_in_every_form_of_answer(form):
    for stance, words in WORDS.items():
        for word in words:
            assert extract_label(form.format(word)) == stance, form.format(word)


@pytest.mark.parametrize("form", NON_ANSWER_FORMS)
def test_no_word_is_read_where_nothing_is_asserted(form):
    for word in ("for", "against", "supports", "denies", "neutral", "unrelated"):
        assert extract_label(form.format(word)) is None, form.format(word)


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        (None, None),
        ("The author is for the new tram.", "agree"),
        ("The author is against the tram for cost reasons.", "disagree"),
        ("The statement is for the new tram.", "agree"),
        ("for Ada Lovelace", "agree"),
        ("For Ada Lovelace, it was a hard week.", None),
        ("The post is for educational purposes.", None),
        ("Support: none. The stance is against.", "disagree"),
        (" For\nstance: Against\nstance: Neutral\nstance: Unrelated\nstance: Other", None),
        (" denies\nstance: denies\nstance: supports", "disagree"),
        ("Against for two reasons", "disagree"),
        ("It is not for, it is against.", "disagree"),
        ("The writer does not support it; they oppose it.", "disagree"),
        ("They do not like the tram and are against it.", "disagree"),
        ("neutral or unrelated", "neutral"),
        ("The post is not related to the tram.", "neutral"),
        ("For this post, the stance is neutral.", "neutral"),
        ("for\nagainst\nneutral\nunrelated", None),
        ("a) supports b) denies c) neutral", None),
        ("- for\n- against", None),
        ("supports/denies", None),
        ("There are arguments for and against the tram.", None),
        ("It depends on whether they support it.", None),
        ("They support one half and oppose the other.", None),
        ("The stance is for. The stance is against.", None),
        ("That is what they are hoping for.", None),
        ("For the most part it is about trams.", None),
        ("THIS IS A POST FOR MY FRIENDS", None),
        ("A for-profit, carbon-neutral, pro-tram firm.", None),
        ("The post argues FOR EU membership.", "agree"),
        ("The post is an argument against the tram.", "disagree"),
        ("The author makes the case against the tram.", "disagree"),
        ("The argument supports the tram.", "agree"),
        ("None of this is clear.", None),
        ("Against all odds the tram was built.", None),
        ("See https://example.org/against", None),
    ],
)
def test_sentences(answer, label):
    assert extract_label(answer) == label


SIDES = {"for": "agree", "in favor": "agree", "against": "disagree", "opposing": "disagree"}


@pytest.mark.parametrize(
    "form",
    [
        "The argument {} the statement is about its grammar.",
        'The argument {} the statement "Trams are fine" is that it is short.',
        "You are right that the expert's main argument {} it is:\n\nTrams are slow.",
        "Both arguments {} are weak.",
        "The case {} does not outweigh the other.",
        "The argument {} it is that buses are better.",
        "The arguments {} are not stronger.",
    ],
)
def test_naming_a_side_of_the_debate_is_no_answer(form):
    for side in SIDES:
        assert extract_label(form.format(side)) is None, side
        assert extract_label(form.format(side) + " The post seems unrelated to me.") == "neutral"


@pytest.mark.parametrize(
    "form",
    [
        "The arguments {} are stronger.",
        "The case {} is far more convincing than the case {}.",
        "The arguments {} outweigh the arguments {}.",
        "The argument {1} is weak, while the argument {0} is better.",
    ],
)
def test_the_side_that_is_said_to_win_is_the_answer(form):
    for side, stance in SIDES.items():
        other = "against" if stance == "agree" else "in favor"
        assert extract_label(form.format(side, other)) == stance, side


@pytest.mark.parametrize("shout", ["THIS IS A POST FOR MY FRIENDS", "VOTE FOR Ada", "FOR THE WIN"])
@pytest.mark.parametrize("form", ["{} #TramDay", "@ada {}", "What a day it has been, really. {}"])
def test_for_among_other_capitals_is_no_answer(shout, form):
    assert extract_label(form.format(shout)) is None


@pytest.mark.parametrize("words", [FOR_AGAINST, SUPPORTS_DENIES])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_echo_of_our_prompt_is_no_answer_wherever_it_is_cut_off(words, scheme):
    renderer, step = Renderer(load_wording(), "entity", words), SCHEMES[scheme][-1]
    earlier = dict.fromkeys(step.reads, "Hm.")
    prompt = renderer.render(step, renderer.free_texts(step, Post("Hello", "Trams"), earlier))
    echoes = [line[:end] for line in prompt.splitlines() for end in range(len(line) + 1)]
    assert [echo for echo in echoes if extract_label(echo)] == []


def test_reference_cases():
    path = REAL_DATA.parent / "label_cases.jsonl"
    if not path.exists():
        pytest.skip("there is no label_cases.jsonl beside STANCE_DATA_DIR")
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    assert [extract_label(case["answer"]) for case in cases] == [case["label"] for case in cases]


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_thinking_never_changes_the_answer(thought):
    assert extract_label(f"<think>{thought}</think> against") == "disagree"
    assert extract_label(f"<think>{thought}") is None


@pytest.mark.parametrize(
    "unit",
    [
        *("for, ", "not ", '"', "' ", "*", "stance is really ", "-", "a) ", "_ ", "* for "),
        *("the case against ", ", the ", ". "),
    ],
)
def test_a_model_that_repeats_itself_is_read_quickly(unit):
    start = time.process_time()
    extract_label(f"for {unit * 30} x against {unit * 2000} x against")
    assert time.process_time() - start < 3
