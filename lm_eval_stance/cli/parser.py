"""An argument parser that drops no value in silence, and prints no key."""

from argparse import Action, ArgumentParser, Namespace
from typing import Any, NoReturn

from lm_eval_stance.core.secrets import redact


class _StoreOnce(Action):
    def __call__(
        self, parser: ArgumentParser, found: Namespace, value: Any, option: str | None = None
    ) -> None:
        given = vars(found).setdefault("options_given", set())
        if self.dest in given:
            parser.error(f"{option} is given twice, and takes one value")
        given.add(self.dest)
        setattr(found, self.dest, value)


class Parser(ArgumentParser):
    """An argument parser whose errors are one line."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {redact(message)}. See {self.prog} --help.\n")
