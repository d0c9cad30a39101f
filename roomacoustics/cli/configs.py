"""Config files: finding them, and saying in one line what is wrong with one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from roomacoustics.errors import UsageError

_CONFIG_OPTIONS = ("--config", "-c")
MODEL_OPTIONS = ("--model", "--model.class_path", "--model.help")
_PARSER_CHATTER = ("Does not validate", "Subtypes:", "Errors:", "Given value", "Expected a <class 'NoneType")


@dataclass(frozen=True)
class Config:
    path: Path
    settings: dict[str, Any]
    root: yaml.Node
    """The same as it was written, with each key's line."""

    @property
    def model_name(self) -> str | None:
        model = self.settings.get("model")
        return model.get("class_path") if isinstance(model, dict) else model


def packaged_configs() -> dict[str, Path]:
    folder = Path(str(resources.files("roomacoustics.configs")))
    return {path.name: path for path in sorted(folder.glob("*.yaml"))}


def resolve_configs(arguments: Sequence[str]) -> tuple[list[str], list[Config]]:
    """The arguments with each config's name replaced by its text, and the configs."""
    resolved: list[str] = []
    configs = []
    for argument in arguments:
        option, equals, value = argument.partition("=")
        if equals and option in _CONFIG_OPTIONS:
            resolved.append(option)
            argument = value
        if resolved and resolved[-1] in _CONFIG_OPTIONS:
            configs.append(find_config(argument))
            # As text, since the parser would read the file in the system's encoding and not YAML's.
            argument = yaml.serialize(configs[-1].root)
        resolved.append(argument)
    return resolved, configs


def explain(message: str, configs: Sequence[Config], arguments: Sequence[str]) -> str:
    """The parser's complaint on one line, after the file and line of the key that it is about."""
    if "required: model" in message:
        models = [name for name, path in packaged_configs().items() if _read(path).model_name]
        return f"no model is named; give --config, such as one of {', '.join(models)}"
    unknown = re.findall(r"[Oo]ption '([^']+)'", message)
    key = (unknown or re.findall(r'Parser key "([^"]+)"', message) or [""])[-1]
    if unknown:
        summary = f"unknown key '{key}'" + " for this model" * message.startswith('Parser key "model"')
    else:
        # Only the innermost key's part matters. Above it, the parser lists every type that it has tried.
        lines = (line.strip(" -") for line in message.rpartition(f'Parser key "{key}":')[2].splitlines())
        causes = dict.fromkeys(line for line in lines if line and not line.startswith(_PARSER_CHATTER))
        summary = f"{key}{': ' * bool(key)}{'; '.join(causes)}"
    is_flag = any(argument.partition("=")[0].endswith((f".{key}", f"--{key}")) for argument in arguments)
    for config in reversed(configs if key and not is_flag else []):
        if line := _line_of(key.split("."), config.root):
            return f"{config.path}, line {line}: {summary}; --print_config lists the settings"
    return f"{summary}; --help lists the options"


def early_model_setting(arguments: Sequence[str], configs: Sequence[Config]) -> Path | str | None:
    """The overlay or the flag that sets up the model before any has named it."""
    remaining = iter(configs)
    for option in (argument.partition("=")[0] for argument in arguments):
        if option in MODEL_OPTIONS:
            return None
        if option.startswith("--model."):
            return option
        if option in _CONFIG_OPTIONS and (config := next(remaining, None)) and config.settings.get("model"):
            return None if config.model_name else config.path
    return None


def find_config(name: str) -> Config:
    """In the working folder, or else among the packaged ones."""
    packaged = packaged_configs()
    path = Path(name) if Path(name).is_file() else packaged.get(name) or packaged.get(f"{name}.yaml")
    if path is None:
        raise UsageError(f"{name}: no such config; give a file, or one of {', '.join(packaged)}")
    return _read(path)


def _read(path: Path) -> Config:
    content = path.read_bytes()
    try:
        root, settings = yaml.compose(content, yaml.SafeLoader), yaml.safe_load(content)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise UsageError(f"{place}: not valid YAML ({getattr(error, 'problem', 'not UTF-8 text')})") from error
    if root is None or not isinstance(settings, dict):
        raise UsageError(f"{path}: holds no settings; `roomacoustics fit --print_config` shows the form")
    _refuse_repeated_keys(path, root)
    return Config(path, settings, root)


def _refuse_repeated_keys(path: Path, node: yaml.Node) -> None:
    """YAML would keep the last of two `data:` sections and drop the first without a word."""
    seen = set()
    for key, value in node.value if isinstance(node, yaml.MappingNode) else []:
        if str(key.value) in seen:
            raise UsageError(f"{path}, line {key.start_mark.line + 1}: '{key.value}' comes twice; merge the two")
        seen.add(str(key.value))
        _refuse_repeated_keys(path, value)


def _line_of(key_path: list[str], node: yaml.Node, above: tuple[str, ...] = ()) -> int | None:
    """The first line with a key whose dotted path ends in `key_path`."""
    for key, value in node.value if isinstance(node, yaml.MappingNode) else []:
        path = (*above, *str(key.value).split("."))
        if list(path[-len(key_path) :]) == key_path:
            return key.start_mark.line + 1
        if line := _line_of(key_path, value, path):
            return line
    return None
