"""The model that a user gets without naming one."""

from dataclasses import replace

from lm_eval_stance.backends.adapters.files import on_its_base
from lm_eval_stance.backends.arguments import HF_NAMES
from lm_eval_stance.backends.spec import ModelSpec

# The default beat deberta-v3-base-zeroshot-v2.0 and DeBERTa-v3-large-mnli-fever-anli-ling-wanli on
# most of the sets that its rule was fitted on. Its makers list no stance data among its training.
DEFAULT_MODEL = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
DEFAULT_REVISION = "cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2"
MULTILINGUAL_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
MULTILINGUAL_REVISION = "b5113eb38ab63efdd7f280f8c144ea8b13f978ce"


def completed(spec: ModelSpec) -> ModelSpec:
    """A spec with no name gets its adapter's base model, or else the default, which is pinned."""
    if not spec.name:
        spec = on_its_base(spec) if spec.adapter else replace(spec, name=DEFAULT_MODEL)
    return spec.with_defaults(revision=DEFAULT_REVISION) if is_default(spec) else spec


def is_default(spec: ModelSpec) -> bool:
    """Whether it is the default model, named or not."""
    return spec.name.lower() == DEFAULT_MODEL.lower() and spec.backend in HF_NAMES
