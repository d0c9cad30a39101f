"""An argparse parser whose complaints are one line."""

import argparse
from typing import NoReturn

from roomacoustics.errors import UsageError


class OptionParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; `{self.prog} --help` lists the options")
