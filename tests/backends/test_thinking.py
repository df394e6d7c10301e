import pytest
from lm_eval.api.instance import Instance
from lm_eval.models.utils import postprocess_generated_text

from lm_eval_stance import StanceError
from lm_eval_stance.backends.hf.decoding import Ending
from lm_eval_stance.backends.hf.lm import StanceHFLM
from tests import tiny_models
from tests.support import ScriptedLM, evaluate, records, task_record

THOUGHT = "Against, it seems at first."
PREFILLING = tiny_models.CHAT_TEMPLATE.replace("assistant\n", "assistant\n<think>\n")
SWITCHABLE = tiny_models.CHAT_TEMPLATE + (
    "{% if add_generation_prompt and enable_thinking is false %}<think></think>{% endif %}"
)


class Thinker(ScriptedLM):
    """Needs 300 tokens to finish thinking, and cuts its thinking out as lm-eval's backends do."""

    def __init__(self, template, end="</think>", think_end_token=None, stuck_on=None):
        super().__init__(likelihood=lambda prompt, word: -1.0)
        self.tokenizer = tiny_models.tokenizer(template)
        self.end, self.think_end_token, self.stuck_on = end, think_end_token, stuck_on

    def apply_chat_template(self, chat_history, add_generation_prompt=True):
        return self.tokenizer.apply_chat_template(
            chat_history, tokenize=False, add_generation_prompt=add_generation_prompt
        )

    def generate_until(self, requests):
        outputs = []
        for row, (prompt, settings) in enumerate(request.args for request in requests):
            opening = "" if "<think>" in prompt or self.end != "</think>" else "<think>"
            finishes = settings["max_gen_toks"] >= 300 and row != self.stuck_on
            output = opening + THOUGHT + f"\nentity: Trams{self.end}\nfor" * finishes
            outputs.append(
                postprocess_generated_text(output, settings["until"], self.think_end_token)
            )
        return outputs


THINKERS = {
    "opens its own block": {"template": SWITCHABLE},
    "block opened by the template": {"template": PREFILLING},
    "backend cuts the thinking": {"template": PREFILLING, "think_end_token": "</think>"},
    "other markers": {
        "template": tiny_models.CHAT_TEMPLATE,
        "end": "[/T]",
        "think_end_token": "[/T]",
    },
}


@pytest.mark.parametrize("kind", THINKERS)
def test_there_is_room_to_think_and_an_unfinished_thought_is_no_answer(kind, warnings_logged):
    lm = Thinker(**THINKERS[kind], stuck_on=1)
    results = evaluate(lm, "stance_demo_cot", limit=3, apply_chat_template=True)
    assert [record["asked_again"] for record in records(results)] == [False, True, False]
    for record in records(results):
        assert THOUGHT in record["steps"][0]["output"]
        assert THOUGHT not in record["steps"][1]["prompt"]
    assert task_record(results)["unfinished_thinking_rows"] == 1
    assert "on 1 of 3 rows the model ran out of tokens" in warnings_logged()


@pytest.mark.parametrize("kind", THINKERS)
def test_a_budget_too_small_to_think_in_stops_the_run(kind):
    options = {"apply_chat_template": True, "limit": 3}
    with pytest.raises(StanceError, match=r"still thinking after 50.*Raise stance_answer_tokens"):
        evaluate(
            Thinker(**THINKERS[kind]), "stance_demo_fsp", gen_kwargs="max_gen_toks=50", **options
        )
    with pytest.raises(StanceError, match="enable_thinking=False"):
        evaluate(Thinker(**THINKERS[kind]), "stance_demo_fsp_ll", **options)


@pytest.mark.parametrize("tag", ["<thought>", "[THINK]", "<own:think>", "<|channel|>"])
def test_a_template_with_other_thinking_tags_needs_its_end_marker(tag):
    lm = Thinker(tiny_models.CHAT_TEMPLATE + tag)
    with pytest.raises(StanceError, match="set think_end_token"):
        evaluate(lm, "stance_demo_fsp", limit=1, apply_chat_template=True)


def test_other_tasks_still_have_their_thinking_cut():
    lm = Thinker(**THINKERS["backend cuts the thinking"])
    evaluate(lm, "stance_demo_fsp", limit=1, apply_chat_template=True)
    request = Instance("generate_until", {}, ("<think>", {"max_gen_toks": 300, "until": []}), 0)
    assert lm.generate_until([request]) == ["for"]


def test_turning_thinking_off_restores_the_budgets_and_likelihoods():
    tokenizer = tiny_models.tokenizer(SWITCHABLE)
    lm = StanceHFLM(tiny_models.build("llama"), tokenizer=tokenizer, enable_thinking=False)
    results = evaluate(lm, "stance_demo_task_only_ll", limit=1, apply_chat_template=True)
    assert task_record(results)["answer_tokens"] == 50


def test_thinking_markers_survive_decoding_even_as_special_tokens():
    tokenizer = tiny_models.tokenizer()
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=True)
    tokens = tokenizer.encode("<|turn|><think>against</think>for</s>more")
    ending = Ending(tokenizer, [tokenizer.eos_token_id], [], shown=("<think>", "</think>"))
    assert ending.text(tokens) == "<think>against</think>for"
