"""A training recipe, and the YAML files that hold one."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.settings_files import Settings, read_yaml, validated
from lm_eval_stance.core.stances import Stance
from lm_eval_stance.datasets.catalog import DATASETS

FOLDER = Path(__file__).with_name("recipes")


class Recipe(Settings):
    format_version: Literal[1]

    rank: PositiveInt
    alpha: PositiveInt
    dropout: Annotated[float, Field(ge=0, lt=1)]
    layers: str | Annotated[list[str], Field(min_length=1)]
    base_dropout: bool

    learning_rate: PositiveFloat
    schedule: Literal["linear", "cosine", "constant_with_warmup"]
    warmup_steps: NonNegativeInt
    weight_decay: Annotated[float, Field(ge=0)]
    batch_size: PositiveInt
    epochs: PositiveInt
    max_rows: PositiveInt | None

    sampling: Literal["natural", "balanced"]
    dataset_weights: dict[str, PositiveFloat]
    stance_weights: dict[Stance, PositiveFloat]

    validation_rows: PositiveInt
    evaluate_every: PositiveInt
    patience: PositiveInt

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if unknown := sorted(self.dataset_weights.keys() - DATASETS.keys()):
            raise ValueError(f"dataset_weights names no dataset {unknown[0]!r}")
        if self.sampling == "natural" and (self.dataset_weights or self.stance_weights):
            raise ValueError("dataset_weights and stance_weights need sampling: balanced")
        return self


def load_recipe(name: str) -> Recipe:
    """A shipped recipe by name, or a file whose keys replace the default recipe's."""
    shipped = {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}
    path = shipped.get(name.lower(), Path(name).expanduser())
    if not path.is_file():
        raise StanceError(f"Unknown recipe {name!r}. Give {', '.join(shipped)} or a YAML file.")
    given, defaults = read_yaml(path), read_yaml(shipped["default"])
    if given.get("sampling") == "natural":
        defaults |= {"dataset_weights": {}, "stance_weights": {}}
    return validated(Recipe, defaults | given, path)
