"""A jsonargparse parser that raises, so that its complaint can be put in one line."""

from typing import NoReturn

from lightning.pytorch.cli import LightningArgumentParser


class ParseError(Exception):
    pass


class Parser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise ParseError(message) from ex
