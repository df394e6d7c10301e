"""A training recipe, and the YAML files that hold one."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.settings_files import Settings, read_yaml, validated
from lm_eval_stance.core.stances import Stance
from lm_eval_stance.datasets.catalog import DATASETS

FOLDER = Path(__file__).with_name("recipes")
# What a file of version 1 means by leaving these out.
_VERSION_1 = {"sampling": "balanced", "stance_weights": {"neutral": 0.5}, "top_share": 1.0}
_VERSION_1 |= {"label_smoothing": 0.0, "cross_validate_up_to": 0, "head_up_to": 0}


class Recipe(Settings):
    """The settings of training."""

    format_version: Literal[1, 2]

    rank: PositiveInt
    alpha: PositiveInt
    dropout: Annotated[float, Field(ge=0, lt=1)]  # LoRA's
    layers: str | Annotated[list[str], Field(min_length=1)]  # attention, all-linear or names
    top_share: Annotated[float, Field(gt=0, le=1)] = 1.0  # of the blocks, which learn
    base_dropout: bool  # the model's own

    learning_rate: PositiveFloat
    schedule: Literal["linear", "cosine", "constant_with_warmup"]
    warmup_steps: NonNegativeInt
    weight_decay: Annotated[float, Field(ge=0)]
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    batch_size: PositiveInt  # over all processes
    epochs: PositiveInt
    max_rows: PositiveInt | None  # shown, repeats included

    sampling: Literal["natural", "by_dataset", "balanced"]  # in turns, unless natural
    dataset_weights: dict[str, PositiveFloat]  # of their turns
    stance_weights: dict[Stance, PositiveFloat]

    validation_rows: PositiveInt  # at most a tenth
    evaluate_every: PositiveInt  # steps
    patience: PositiveInt  # validations with no gain

    cross_validate_up_to: NonNegativeInt = 0  # rows
    head_up_to: NonNegativeInt = 0  # rows

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if unknown := sorted(self.dataset_weights.keys() - DATASETS.keys()):
            raise ValueError(f"dataset_weights names no dataset {unknown[0]!r}")
        if self.sampling == "natural" and (self.dataset_weights or self.stance_weights):
            raise ValueError("weights need sampling: balanced or by_dataset")
        return self


def load_recipe(name: str, *, for_encoder: bool = False) -> Recipe:
    """A shipped recipe by name, or a file whose keys replace the default recipe's."""
    shipped = {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}
    if for_encoder:
        shipped["default"] = shipped["encoder"]
    path = shipped.get(name.lower(), Path(name).expanduser())
    if not path.is_file():
        raise StanceError(f"Unknown recipe {name!r}. Give {', '.join(shipped)} or a YAML file.")
    given, defaults = read_yaml(path), read_yaml(shipped["default"])
    if given.get("format_version") == 1:
        defaults |= _VERSION_1
    if given.get("sampling") == "natural":
        defaults |= {"dataset_weights": {}, "stance_weights": {}}
    recipe = validated(Recipe, defaults | given, path)
    if recipe.label_smoothing and not for_encoder:
        raise StanceError(f"Cannot use {path}: label_smoothing is only for an encoder.")
    return recipe
