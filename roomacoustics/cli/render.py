"""Write the very clips that training or testing would use, as WAV files with a labels.csv."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from roomacoustics.audio.encoding import wav_bytes
from roomacoustics.cli.configs import explain, resolve_configs
from roomacoustics.cli.parsing import ParseError, Parser
from roomacoustics.console import with_progress
from roomacoustics.data.mixing import mix
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import UsageError, require
from roomacoustics.files import require_empty_folder, write_bytes, write_csv

_LABELS = ("volume_m3", "rt60_s", "c50_db", "c80_db", "drr_db")


def run(arguments: Sequence[str]) -> int:
    options, data = _parse(arguments)
    folder = Path(options.out)
    require(options.clips > 0, "--clips must be 1 or more")
    require_empty_folder(folder)
    data.prepare_splits([options.split])
    dataset = data.datasets[options.split]
    numbers: Sequence[int] = range(options.clips)
    if options.split != "train":
        # Spread over the rooms, since each room's clips lie together.
        count = min(options.clips, len(dataset))
        numbers = [math.floor(place * len(dataset) / count) for place in range(count)]

    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number in with_progress(numbers, "Rendering", len(numbers)):
        plan, name = dataset.planner[number], f"{options.split}_{number:06}.wav"
        write_bytes(folder / name, wav_bytes(mix(dataset.__getitems__([number])).audio[0].numpy()))
        labels = {key: None if (value := plan.labels[key]) is None else round(value, 4) for key in _LABELS}
        rows.append({"path": name, "clip": number, **plan.description, **labels})
    write_csv(folder / "labels.csv", rows)
    print(f"{folder}: {len(rows)} {'simulated ' if data.root is None else ''}{options.split} clips and labels.csv")
    return 0


def _parse(arguments: Sequence[str]) -> tuple[Any, RoomDataModule]:
    parser = Parser(prog="roomacoustics data render", description=str(__doc__))
    parser.add_argument("out", type=str, metavar="OUT", help="A new folder.")
    parser.add_argument("--split", type=Literal["train", "val", "test"], default="train")
    parser.add_argument(
        "--clips", type=int, default=16, help="How many. The scored splits have no more than they score."
    )
    parser.add_argument("--root", type=str | None, help="The same as --data.root.")
    parser.add_argument("--config", type=str | None, help="A training config, whose seed and data section are used.")
    parser.add_class_arguments(RoomDataModule, "data")
    arguments, configs = resolve_configs(arguments)
    try:
        settings, seed = parser.get_defaults(), 0
        for config in configs:
            settings.data = parser.parse_object({"out": "", "data": config.settings.get("data", {})}, settings).data
            seed = config.settings.get("seed_everything", seed)
        options = parser.parse_args(arguments, settings)
    except ParseError as error:
        raise UsageError(explain(str(error), configs, arguments)) from error
    options.data.root = options.root or options.data.root
    options.data.seed = int(seed) if options.data.seed is None else options.data.seed
    return options, parser.instantiate(options).data
