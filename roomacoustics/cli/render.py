"""Write the very clips that training or testing would use, as WAV files with a labels.csv."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

from jsonargparse import ArgumentParser

from roomacoustics.audio.encoding import wav_bytes
from roomacoustics.cli.arguments import parse_with_settings
from roomacoustics.cli.options import OptionParser
from roomacoustics.console import with_progress
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import require
from roomacoustics.files import require_empty_folder, write_bytes, write_csv
from roomacoustics.targets import C50, C80, DRR, RT60, VOLUME
from roomacoustics.training.configs import Setting, last_value
from roomacoustics.training.parsing import parse_settings


def run(arguments: Sequence[str]) -> int:
    options, data = _parse(arguments)
    folder = Path(options.out)
    require(options.clips > 0, "--clips must be 1 or more")
    require_empty_folder(folder)
    data.prepare_splits([options.split], data.targets or [VOLUME, RT60])
    dataset = data.datasets[options.split]
    numbers: Sequence[int] = range(options.clips)
    if options.split != "train":
        # The clips are spread over the rooms, since each room's clips lie together.
        count = min(options.clips, len(dataset))
        numbers = [math.floor(place * len(dataset) / count) for place in range(count)]

    folder.mkdir(parents=True, exist_ok=True)
    rows, names = [], [target.name for target in data.targets or (VOLUME, RT60, C50, C80, DRR)]
    for number in with_progress(numbers, "Rendering", len(numbers)):
        plan, name = dataset.planner[number], f"{options.split}_{number:06}.wav"
        write_bytes(folder / name, wav_bytes(dataset[number].audio.numpy()))
        labels = {key: None if (value := plan.labels.get(key)) is None else round(value, 4) for key in names}
        rows.append({"path": name, "clip": number, **plan.description, **labels})
    write_csv(folder / "labels.csv", rows)
    print(f"{folder}: {len(rows)} {'simulated ' if data.root is None else ''}{options.split} clips and labels.csv")
    return 0


def _parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, RoomDataModule]:
    epilog = "`fit`'s --data.* options apply too, and so do the seed and the data section of a --config."
    parser = OptionParser("roomacoustics data render", description=__doc__, epilog=epilog, allow_abbrev=False)
    parser.add_argument("out", metavar="OUT", help="a new folder")
    parser.add_argument("--split", choices=["train", "val", "test"], default="train")
    parser.add_argument("--clips", type=int, default=16, help="how many (16); a scored split has only those it scores")
    parser.add_argument("--root", help="the same as --data.root")
    options, settings = parse_with_settings(parser, arguments)
    data_parser = ArgumentParser(exit_on_error=False)
    data_parser.add_class_arguments(RoomDataModule, "data")
    wanted = [each for each in settings if each.section == "data" and each.key != "data.class_path"]
    config = parse_settings(data_parser, [*wanted, *([Setting("data.root", options.root)] if options.root else [])])
    if config.data.seed is None:
        config.data.seed = int(last_value(settings, "seed_everything") or 0)
    return options, data_parser.instantiate(config).data
