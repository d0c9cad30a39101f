"""The room models that come with the package, and which folder a model's name means."""

import os
from pathlib import Path

from roomacoustics.errors import require

_PACKAGE = Path(__file__).parent.parent
BUNDLED = _PACKAGE / "bundled"
SHIPPED = {"bundled": BUNDLED} | {name: _PACKAGE / "baselines" / name for name in ("cnn", "crnn", "ast", "crnn2")}
SHIPPED_HELP = f"a shipped model ({', '.join(SHIPPED)})"

ModelName = str | os.PathLike[str] | None
"""A model folder or a shipped model's name. None is the bundled model, whatever the working folder holds."""


def shipped_name(name: ModelName) -> str | None:
    """Tell which shipped model is meant, if any. A user's own folder of the same name comes first."""
    if name is None:
        return "bundled"
    return str(name) if str(name) in SHIPPED and not Path(name).exists() else None


def shipped_hint(path: Path) -> str:
    """Give the end of an error about a path that holds no model, in case a shipped model was meant."""
    if not path.exists():
        return f"; the shipped models are {', '.join(SHIPPED)}"
    return "; it hides the shipped model of that name, so rename it to get that one" if str(path) in SHIPPED else ""


def locate_folder(name: ModelName) -> Path:
    if not (shipped := shipped_name(name)):
        return Path(name or "")
    require(SHIPPED[shipped].is_dir(), f"the model {shipped} runs in torch, and comes with the full roomacoustics only")
    return SHIPPED[shipped]
