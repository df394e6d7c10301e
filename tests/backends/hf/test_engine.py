"""Our `hf` backend against plain transformers, one row at a time, on tiny random models."""

import pytest
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from peft import PromptTuningConfig, get_peft_model

from lm_eval_stance import StanceError, load_dataset
from lm_eval_stance.backends.hf import batches, decoder_batch, scheduling
from lm_eval_stance.backends.hf.lm import StanceHFLM
from lm_eval_stance.backends.hf.support import TUNED_MODEL_TYPES, tuned_model
from lm_eval_stance.backends.lm.requests import StanceRequest
from tests import tiny_models
from tests.support import evaluate, records, task_record
from tests.tiny_models import PLAIN, TUNED, reference_likelihood, reference_output

PREFIX = "Read the statement below and decide what stance it takes.\nstatement: "
POSTS = list(load_dataset("demo")["test"]["text"])[:7]
# Besides the usual rows: a repeat, a row that is all prefix, and one that shares none of it.
PROMPTS = [f"{PREFIX}{post}\nstance:" for post in [*POSTS, POSTS[0]]] + [PREFIX[:-1], "Odd one:"]
WORDS = [" for", " against", " neutral", " unrelated", " unrest"]
STOP = ["ing", " w", "a"]  # common enough that rows finish at different times


def backend(model, batch_size=4, cls=StanceHFLM, **options):
    return cls(model, tokenizer=tiny_models.tokenizer(), batch_size=batch_size, **options)


def generations(prompts=PROMPTS, kind=StanceRequest, **settings):
    settings = {"until": STOP, "max_gen_toks": 12, "do_sample": False} | settings
    return [kind("generate_until", {}, (prompt, settings), 0) for prompt in prompts]


def scorings(prompts=PROMPTS, words=WORDS, kind=StanceRequest):
    return [kind("loglikelihood", {}, (prompt, word), 0) for prompt in prompts for word in words]


def shapes_read(model):
    """The (rows, tokens) of each pass through the model's embeddings, as they happen."""
    shapes = []
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding) and module.num_embeddings == 500:
            module.register_forward_pre_hook(lambda _, args: shapes.append(tuple(args[0].shape)))
    return shapes


def test_every_tuned_model_type_is_tested():
    assert {model_type for model_type, _ in TUNED.values()} == TUNED_MODEL_TYPES


@pytest.mark.parametrize(
    ("name", "adapter"),
    [(name, False) for name in (*TUNED, *PLAIN)]
    + [(name, True) for name in ("llama", "gpt2", "falcon", "gemma2", "gpt_oss", "t5", "bart")],
)
def test_answers_and_likelihoods_equal_plain_transformers(name, adapter, monkeypatch):
    for module in (batches, decoder_batch):
        monkeypatch.setattr(module, "_CPU_TOKENS", 150)  # so that a batch is read in pieces
    model, tokenizer = tiny_models.build(name), tiny_models.tokenizer()
    model = tiny_models.with_adapter(model) if adapter else model
    assert (tuned_model(model, 200) is not None) == (name in TUNED)
    outputs = [reference_output(model, tokenizer, prompt, 12, STOP) for prompt in PROMPTS]
    likelihoods = [reference_likelihood(model, tokenizer, *r.args) for r in scorings()]
    assert len(set(outputs)) > 1
    ways = [{"batch_size": 5}, {"batch_size": "auto"}]
    if name in ("llama", "gemma2", "t5") and not adapter:  # these hardly depend on the architecture
        ways += [{"batch_size": 1}, {"fast_path": False}]
    for options in ways:
        lm = backend(model, **options)
        assert lm.generate_until(generations()) == outputs, options
        scored = [value for value, _ in lm.loglikelihood(scorings())]
        assert scored == pytest.approx(likelihoods, abs=1e-3, rel=2e-4), options


@pytest.mark.parametrize("name", ["llama", "t5"])
@pytest.mark.parametrize(
    "settings",
    [{"num_beams": 3}, {"repetition_penalty": 1.8}, {"no_repeat_ngram_size": 1}],
    ids=str,
)
@pytest.mark.parametrize("given_by", ["user", "model"])
def test_decoding_settings_are_honoured(name, settings, given_by):
    model, tokenizer = tiny_models.build(name), tiny_models.tokenizer()
    greedy = [reference_output(model, tokenizer, prompt, 12) for prompt in PROMPTS]
    expected = [reference_output(model, tokenizer, prompt, 12, **settings) for prompt in PROMPTS]
    assert expected != greedy
    if given_by == "model":
        model.generation_config.update(**settings, max_new_tokens=99)
    requests = generations(until=[], **(settings if given_by == "user" else {}))
    assert backend(model).generate_until(requests) == expected


@pytest.mark.parametrize("name", ["llama", "t5"])
@pytest.mark.parametrize("mixed", [False, True])
def test_bfloat16_differs_only_by_rounding(name, mixed):
    gentle = {"initializer_factor": 1.0} if name == "t5" else {"initializer_range": 0.05}
    model = tiny_models.build(name, **gentle)
    exact = [value for value, _ in backend(model).loglikelihood(scorings())]
    lm = backend(model, mixed_precision_dtype="bfloat16") if mixed else backend(model.bfloat16())
    rounded = [value for value, _ in lm.loglikelihood(scorings())]
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.01)
    assert len(lm.generate_until(generations())) == len(PROMPTS)


def test_any_of_the_models_end_tokens_ends_a_row():
    model, tokenizer = tiny_models.build("llama"), tiny_models.tokenizer()
    ids = tokenizer(PROMPTS[0], return_tensors="pt").input_ids
    written = model.generate(ids, max_new_tokens=4)[0, -4:].tolist()
    model.generation_config.eos_token_id = [1, written[-1]]
    for fast_path in (True, False):
        outputs = backend(model, fast_path=fast_path).generate_until(generations(until=[]))
        assert outputs[0] == tokenizer.decode(written[: written.index(written[-1])])


def test_identical_prompts_are_separate_draws_when_sampling():
    lm = backend(tiny_models.build("llama"))
    requests = generations([PROMPTS[0]] * 6, until=[], do_sample=True, temperature=2.0)
    assert len(set(lm.generate_until(requests))) == 6


def test_a_prompt_tuning_adapter_takes_the_plain_path():
    config = PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    model, tokenizer = get_peft_model(tiny_models.build("llama"), config), tiny_models.tokenizer()
    expected = [reference_likelihood(model, tokenizer, *r.args) for r in scorings()]
    scored = [value for value, _ in backend(model).loglikelihood(scorings())]
    assert scored == pytest.approx(expected, abs=1e-3)


def test_nothing_is_computed_twice_or_after_it_has_finished():
    model, tokenizer = tiny_models.build("llama"), tiny_models.tokenizer()
    rows = [tokenizer.encode(prompt) for prompt in PROMPTS[:7]]
    shapes = shapes_read(model)
    backend(model, 1).generate_until(generations(PROMPTS[:8]))
    alone = sum(tokens == 1 for _, tokens in shapes)
    prefix, *reads = [tokens for _, tokens in shapes if tokens > 1]
    assert prefix >= len(tokenizer.encode(PREFIX.rstrip()))
    assert sorted(reads) == sorted(len(row) - prefix for row in rows)
    shapes.clear()
    backend(model, 8).generate_until(generations(PROMPTS[:8]))
    assert sum(count for count, tokens in shapes if tokens == 1) == alone < 7 * 11


@pytest.mark.parametrize(("name", "passes"), [("llama", 2), ("t5", 1)])
def test_one_reading_of_the_prompts_serves_all_words(name, passes):
    model = tiny_models.build(name)
    shapes = shapes_read(model)
    backend(model, 8).loglikelihood(scorings(PROMPTS[:3]))
    assert sum(tokens > 1 for _, tokens in shapes) == passes  # a decoder's first is the prefix


@pytest.mark.parametrize("name", ["llama", "gemma2"])
def test_a_row_that_finishes_makes_room_for_the_next(name):
    model, tokenizer = tiny_models.build(name), tiny_models.tokenizer()
    prompts = [f"{PREFIX}{post}\nstance:" for post in load_dataset("demo")["test"]["text"][:24]]
    expected = [reference_output(model, tokenizer, prompt, 12, STOP) for prompt in prompts]
    shapes = shapes_read(model)
    assert backend(model, 3).generate_until(generations(prompts)) == expected
    _prefix, first, *joining = [rows for rows, tokens in shapes if tokens > 1]
    assert max(rows for rows, _ in shapes) == first == 3
    assert sum(joining) == 21 and joining.count(1) > 3


def test_a_row_past_the_length_at_which_positions_are_rescaled_takes_the_plain_path():
    model = tiny_models.build("phi3", **tiny_models.longrope(64))
    assert tuned_model(model, 64) is model
    assert tuned_model(model, 65) is None


def test_the_model_is_left_as_it_was_found():
    model = tiny_models.build("llama")
    backend(model).generate_until(generations(until=[], max_gen_toks=20))
    assert not any("forward" in vars(layer) for layer in model.modules())
    model(torch.tensor([[5, 6]])).logits.sum().backward()
    assert model.model.layers[0].mlp.up_proj.weight.grad.any()


def test_one_odd_prompt_does_not_shorten_the_prefix():
    rows = [[1, 2, 3, 4, last] for last in range(5)] + [[1, 9, 9]]
    assert scheduling.shared_prefix(rows) == ([1, 2, 3, 4], [4, 4, 4, 4, 4, 1])


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_running_out_of_memory_halves_the_batch(name, warnings_logged):
    model = tiny_models.build(name)
    expected = backend(model).generate_until(generations())
    most_rows = 2

    def allocate(_, args):
        if len(args[0]) > most_rows:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    model.lm_head.register_forward_pre_hook(allocate)
    assert backend(model, "auto").generate_until(generations()) == expected
    assert "2 rows a batch" in warnings_logged()
    most_rows = 0
    with pytest.raises(torch.OutOfMemoryError):
        backend(model, "auto").generate_until(generations())


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_other_tasks_get_the_stock_results_even_in_a_mixed_list(name):
    model = tiny_models.build(name)
    ours, stock = backend(model), backend(model, cls=HFLM)
    for method, build in (("generate_until", generations), ("loglikelihood", scorings)):
        others = build(kind=Instance)
        mixed = [request for pair in zip(others, build(), strict=True) for request in pair]
        assert getattr(ours, method)(mixed)[::2] == getattr(stock, method)(others)


@pytest.mark.parametrize("cls", [StanceHFLM, HFLM])
def test_an_encoder_decoder_gets_exactly_its_budget(cls):
    model, tokenizer = tiny_models.build("t5"), tiny_models.tokenizer()
    options = {"limit": 3, "gen_kwargs": "max_gen_toks=5"}
    for record in records(evaluate(backend(model, cls=cls), "stance_demo_cot", **options)):
        for step in record["steps"]:
            budget = 32 if step["name"] == "follow-up" else 5
            assert step["output"] == reference_output(model, tokenizer, step["prompt"], budget)


def test_t5_reads_past_512_tokens():
    model, tokenizer = tiny_models.build("t5", n_positions=512), tiny_models.tokenizer()
    results = evaluate(
        backend(model), "stance_demo_fsp_ll", limit=2, system_instruction="Go. " * 99
    )
    for record in records(results):
        (step,) = record["steps"]
        assert len(tokenizer.encode(step["prompt"])) > 512
        assert not record["shortened"]
        expected = reference_likelihood(model, tokenizer, step["prompt"], "against")
        assert step["log_likelihoods"]["against"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("task", ["fsp", "coda"])
def test_prompts_are_fitted_to_a_small_window_and_counted(task, warnings_logged):
    model = tiny_models.build("gpt2", max_position_embeddings=400)
    tokenizer = tiny_models.tokenizer()
    options = {"limit": 3, "gen_kwargs": "max_gen_toks=60", "apply_chat_template": True}
    results = evaluate(backend(model), f"stance_demo_{task}", **options)
    assert task_record(results)["shortened_rows"] == 3
    assert "3 of 3 rows were shortened" in warnings_logged()
    for step in (step for record in records(results) for step in record["steps"]):
        assert len(tokenizer.encode(step["prompt"])) <= 340
        budget = 32 if step["name"] == "follow-up" else 60
        assert step["output"] == reference_output(model, tokenizer, step["prompt"], budget)


def test_a_later_step_that_cannot_fit_is_refused_before_the_first():
    model = tiny_models.build("gpt2", max_position_embeddings=400)
    shapes = shapes_read(model)
    with pytest.raises(StanceError, match="too small for the 'conclusion'"):
        evaluate(backend(model), "stance_demo_cot", metadata={"stance_answer_tokens": 390})
    assert shapes == []


@pytest.mark.parametrize(
    ("template", "lead"),
    [
        (None, " "),
        (tiny_models.CHAT_TEMPLATE, ""),
        (
            "{% for m in messages %}{% if m.role == 'user' %}[INST] {{ m.content }} [/INST]"
            "{% else %} {{ m.content }}</s>{% endif %}{% endfor %}",
            " ",
        ),
    ],
    ids=["no template", "answer on a new line", "answer after a space"],
)
def test_a_word_is_scored_as_the_model_would_write_it(template, lead):
    model, tokenizer = tiny_models.build("llama"), tiny_models.tokenizer(template)
    lm = StanceHFLM(model, tokenizer=tokenizer, batch_size=2)
    results = evaluate(lm, "stance_demo_task_only_ll", limit=2, apply_chat_template=bool(template))
    for record in records(results):
        (step,) = record["steps"]
        for word, value in step["log_likelihoods"].items():
            expected = reference_likelihood(model, tokenizer, step["prompt"], lead + word)
            assert value == pytest.approx(expected, abs=1e-3)
