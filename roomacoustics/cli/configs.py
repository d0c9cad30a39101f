"""Config files: finding them, and saying in one line what is wrong with one."""

import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import yaml

from roomacoustics.errors import UsageError

_CONFIG_OPTIONS = ("--config", "-c")


def packaged_configs() -> dict[str, Path]:
    folder = Path(str(resources.files("roomacoustics.configs")))
    return {path.name: path for path in sorted(folder.glob("*.yaml"))}


def resolve_configs(arguments: Sequence[str]) -> tuple[list[str], list[Path]]:
    """The arguments with each config's name replaced by its text, and the configs' paths."""
    resolved: list[str] = []
    configs = []
    for argument in arguments:
        option, equals, value = argument.partition("=")
        if equals and option in _CONFIG_OPTIONS:
            resolved.append(option)
            argument = value
        if resolved and resolved[-1] in _CONFIG_OPTIONS:
            configs.append(_find(argument))
            # As text, since the parser would read the file in the system's encoding and not YAML's.
            argument = yaml.serialize(yaml.compose(configs[-1].read_bytes()))
        resolved.append(argument)
    return resolved, configs


def explain(message: str, configs: Sequence[Path]) -> str:
    """The parser's complaint on one line, after the file and line of the key that it is about."""
    if "required: model" in message:
        return f"no model is named; give --config, such as one of {', '.join(packaged_configs())}"
    lines = [line.strip(" -") for line in message.splitlines() if line.strip()]
    unknown = re.findall(r"(?:Option|option) '([^']+)'", message)
    keys = unknown or re.findall(r'Parser key "([^"]+)"', message)
    summary = f"unknown key '{unknown[-1]}'" if unknown else " ".join(dict.fromkeys(lines))
    for config in reversed(configs):
        if keys and (line := _line_of(keys[-1].split("."), yaml.compose(config.read_bytes()))):
            return f"{config}, line {line}: {summary}; --print_config lists the settings"
    return f"{summary}; --help lists the options"


def _find(name: str) -> Path:
    packaged = packaged_configs()
    path = Path(name) if Path(name).is_file() else packaged.get(name) or packaged.get(f"{name}.yaml")
    if path is None:
        raise UsageError(f"{name}: no such config; give a file, or one of {', '.join(packaged)}")
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise UsageError(f"{place}: not valid YAML ({getattr(error, 'problem', 'not UTF-8 text')})") from error
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(f"{path}: holds no settings; `roomacoustics fit --print_config` shows the form")
    _refuse_repeated_keys(path, root)
    return path


def _refuse_repeated_keys(path: Path, node: yaml.Node) -> None:
    """YAML would keep the last of two `data:` sections and drop the first without a word."""
    seen = set()
    for key, value in node.value if isinstance(node, yaml.MappingNode) else []:
        if str(key.value) in seen:
            raise UsageError(f"{path}, line {key.start_mark.line + 1}: '{key.value}' comes twice; merge the two")
        seen.add(str(key.value))
        _refuse_repeated_keys(path, value)


def _line_of(key_path: list[str], node: yaml.Node | None, above: tuple[str, ...] = ()) -> int | None:
    """The first line with a key whose dotted path ends in `key_path`."""
    for key, value in node.value if isinstance(node, yaml.MappingNode) else []:
        path = (*above, *str(key.value).split("."))
        if list(path[-len(key_path) :]) == key_path:
            return key.start_mark.line + 1
        if line := _line_of(key_path, value, path):
            return line
    return None
