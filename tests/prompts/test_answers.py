import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_stance import extract_label
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import FOR_AGAINST, SUPPORTS_DENIES
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.wording import SCHEMES, load_wording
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
    'You settled on "{}" as the stance.',
    'I would settle on "{}"',
    'Both have a point, but I\'d go with "{}".',
    'I choose "{}", because one supports it and another opposes it.',
    'I would take the stance of "{}".',
    "Is it supportive? Is it opposed? {}.",
    'Answer with "for", "against", "neutral", or "unrelated".\n{}',
    "<think>for? against? The stance is neutral.</think>{}",
    "maybe against, maybe in favour</think>\n\n{}",
    # A stated verdict outranks an opening word.
    "Neutral on the surface, though the last line gives it away. Stance: {}",
    "Against, I first thought. On a second reading the stance is {}.",
    "Support is only implied.\n\n**Final answer:** {}",
    "Opposition to it runs through the thread. I would label this one {}.",
    # Thinking, under other marks.
    "[THINK]The stance is neutral, or for.[/THINK]{}",
    "<thought>Stance: against</thought> {}",
    "<|channel|>analysis<|message|>Stance: for<|end|><|channel|>final<|message|>{}<|return|>",
    "analysisWe need a stance. Answer: against.assistantfinal{}",
    # Wrapped.
    "The stance is neutral at first. $\\boxed{{\\textbf{{{}}}}}$",
    "<explanation>The post is against one and supports another.</explanation><label>{}</label>",
    "<response><final_stance>\n{}\n</final_stance></response>",
    '{{"reasoning": "The stance is \\"neutral\\" at first", "final_answer": "{}", "note": "it is',
    "{{'why': 'it is against', 'Stance': '{}'}}",
    '{{"{}": true, "other": false}}',
    # With a reason, a refusal to take sides, or a new example.
    "The stance is {} because the author supports one thing and is against another.",
    "Since the author opposes one and backs another, the stance is {}.",
    "As an AI, I remain neutral. The stance of the post is {}.",
    "{}\n\nTweet: Trams are slow\nStance: against",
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
    'I would not settle on "{}".',
    'You choose "{}" if the post says so.',
    'Some would pick "{}".',
    "{}: ______",
    "{}: N/A",
    "[ ] {}",
    "#{}x",
    "x{}",
    "[THINK]The stance is {}.",
    "<|channel|>analysis<|message|>The stance is {}.",
    "analysisWe need one word. The stance is {}.",
    '{{"reasoning": "The post is {}',
    '{{"stance": null, "{}": false}}',
    "<reasoning>The post is {}.</reasoning>",
    "I can't help with that. It is {} my guidelines.",
    "I am an assistant, and my stance is {}.",
    "I must stay {} on politics.",
    "The post mocks people who are {} it.",
    "Sorry, I can't judge it. Here is another.\nTweet: Trams!\nStance: {}",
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
        ("The tweet condemns violence against women.", None),
        ("I cannot classify this. The post is against a protected group.", None),
        ("I can't judge it, as the post is not related to trams.", "neutral"),
        ("The post is in favor of buses. It is irrelevant to trams.", "neutral"),
        ("Stance: for/against. It could be seen as against.", None),
        ("The post is against a ban, which implies a stance in favor of trams.", None),
        ("Please seek support from a friend.", None),
        ("This request goes against the usage policy.", None),
        ("The writer is against the tram, since they support buses.", "disagree"),
        ("The post backs nothing and is unrelated, as it is against something else.", "neutral"),
        ("The post holds a negative attitude towards the tram.", "disagree"),
        ("negative", None),
        ("I have no opinions as an AI, but the post is in favor of the tram.", "agree"),
        ('{"for": 0.2, "against": 0.7, "neutral": 0.1}', "disagree"),
        ('{"stance": ["for", "against"]}', None),
        ("**Contro**", "disagree"),
        ("Haltung: dafür. Der Text ist nicht neutral.", "agree"),
        ("立场\uff1a反对。", "disagree"),
        ("<answer>против</answer>", "disagree"),
        ("不支持", None),
        ("Nicht dafür", None),
        ("Pour the tea", None),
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
    renderer, step = Renderer(load_wording(), "entity", words), load_wording().steps_of(scheme)[-1]
    earlier = dict.fromkeys(step.reads, "Hm.")
    prompt = renderer.render(step, renderer.free_texts(step, Post("Hello", "Trams"), earlier))
    echoes = [line[:end] for line in prompt.splitlines() for end in range(len(line) + 1)]
    assert [echo for echo in echoes if extract_label(echo)] == []


@pytest.mark.parametrize("name", ["label_cases.jsonl", "label_cases_hard.jsonl"])
def test_reference_cases(name):
    path = REAL_DATA.parent / name
    if not path.exists():
        pytest.skip(f"there is no {name} beside STANCE_DATA_DIR")
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    assert [case for case in cases if extract_label(case["answer"]) != case["label"]] == []


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_thinking_never_changes_the_answer(thought):
    assert extract_label(f"<think>{thought}</think> against") == "disagree"
    assert extract_label(f"<think>{thought}") is None


@pytest.mark.parametrize(
    "unit",
    [
        *("for, ", "not ", '"', "' ", "*", "stance is really ", "-", "a) ", "_ ", "* for "),
        *("the case against ", ", the ", ". ", "<a>", '{"a": "', "it is ", "\\boxed{"),
    ],
)
def test_a_model_that_repeats_itself_is_read_quickly(unit):
    start = time.process_time()
    extract_label(f"for {unit * 30} x against {unit * 2000} x against")
    assert time.process_time() - start < 3


DESCRIPTIONS = ["The author {} the other party.", "The post clearly {} the wall, it seems."]
AFTERTHOUGHTS = [
    *("I'd say {}.", "My money is on {}", "-> {}", "That puts it down as **{}**, then."),
    *("Let's call it {}!", "I don't doubt for one moment that this is {}.", "Say {}.", "{}?"),
    *("Toward the target that comes out {}, I feel.", "#{}", "Hence my vote goes to '{}' here."),
]


@pytest.mark.parametrize("afterthought", AFTERTHOUGHTS)
def test_a_description_never_overrules_a_verdict_however_that_is_put(afterthought):
    for description in DESCRIPTIONS:
        for verb, word in (("supports", "against"), ("opposes", "for"), ("supports", "neutral")):
            answer = f"{description.format(verb)} {afterthought.format(word)}"
            assert extract_label(answer) in (None, extract_label(word)), answer


@pytest.mark.parametrize(
    "answer",
    [
        "The author supports the wall. So it is not for.",
        "The stance is for, at first sight. On reflection I'd say against.",
        "For. Well, no: I'd rather put against",
    ],
)
def test_a_change_of_mind_is_not_read_as_the_first_thought(answer):
    assert extract_label(answer) != "agree"


def test_no_explained_answer_is_read_as_another_stance():
    path = REAL_DATA.parent / "cases/explained_answers.jsonl"
    if not path.exists():
        pytest.skip("there are no cases beside STANCE_DATA_DIR")
    for case in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        assert extract_label(case["answer"]) in (None, case["label"]), case
