"""Write a run's model as a folder for `--model`. A room model's intervals are calibrated on its validation rooms."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from roomacoustics.cli.lightning import TrainingCLI
from roomacoustics.cli.options import OptionParser
from roomacoustics.console import say
from roomacoustics.data.chain import Chain
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import UserError, require
from roomacoustics.files import partial_path, require_empty_folder, write_bytes
from roomacoustics.inference.folder import (
    GRAPH,
    SETTINGS,
    Description,
    build_network,
    is_model_folder,
    read_folder,
    write_folder,
)
from roomacoustics.inference.graph import graph_bytes, require_exporter
from roomacoustics.inference.model import RoomModel
from roomacoustics.studies.classification.module import classifier_of
from roomacoustics.studies.quality.module import quality_network_of
from roomacoustics.training.calibrating import calibrate
from roomacoustics.training.checkpoints import KEY, read_checkpoint
from roomacoustics.training.runs import checkpoint_in

_STUDIES: dict[str, tuple[Any, str]] = {
    "Classifier": (classifier_of, "classify"),
    "Quality": (quality_network_of, "quality"),
}


def run(arguments: Sequence[str]) -> int:
    parser = OptionParser("roomacoustics export", description=__doc__)
    parser.add_argument(
        "checkpoint", metavar="CHECKPOINT", help="a checkpoint, a run folder for its best, a model folder or `bundled`"
    )
    parser.add_argument("out", type=Path, metavar="OUT", help="a new folder")
    parser.add_argument("--onnx", action="store_true", help=f"also write {GRAPH}")
    parser.add_argument("--data.root", dest="root", metavar="DIR", help="calibrate on this corpus, not the run's own")
    options = parser.parse_args(arguments)
    source = Path(options.checkpoint)
    is_exported = is_model_folder(options.checkpoint)
    if is_exported and options.root:
        parser.error("a model folder keeps its calibration, so --data.root has no use")
    require_empty_folder(options.out)
    if not is_exported:
        checkpoint = read_checkpoint(path := checkpoint_in(source))
        architecture = checkpoint[KEY]["architecture"]
        if architecture in _STUDIES:
            require(not options.onnx and not options.root, "--onnx and --data.root are for room models")
            model_of, command = _STUDIES[architecture]
            with _whole_or_nothing(options.out) as folder:
                model_of(path, checkpoint).write(folder)
            print(f"{options.out}: {architecture}; use it with `{command} --model`")
            return 0
        require(architecture in SETTINGS, f"{path}: holds {architecture}, which cannot be exported")
    if options.onnx:
        require_exporter()
    with _whole_or_nothing(options.out) as folder:
        model, description = (
            read_folder(options.checkpoint) if is_exported else _from_run(path, checkpoint, options.root)
        )
        write_folder(folder, model, description)
        if options.onnx:
            write_bytes(folder / GRAPH, graph_bytes(model))
    print(
        f"{options.out}: {description.architecture}, calibrated on {model.calibration.rooms} rooms; "
        "use it with `estimate --model`"
    )
    return 0


def _from_run(path: Path, checkpoint: dict[str, Any], root: str | None) -> tuple[RoomModel, Description]:
    cli = TrainingCLI("export", ["--ckpt_path", str(path), *(["--data.root", root] if root else [])])
    data = cli.datamodule
    assert isinstance(data, RoomDataModule)
    if data.root and not root and not data.root.is_dir():
        raise UserError(f"{data.root}: the run's corpus is not there, and calibration needs one; give --data.root")
    say(f"Exporting {cli.checkpoint}")
    if data.chain != Chain():
        say(f"It is for recordings of {data.chain}, as it was trained; `estimate` does not make others so.")
    cli.model.load_state_dict(checkpoint["state_dict"])
    architecture = checkpoint[KEY]["architecture"]
    settings = {name: cli.model.hparams[name] for name in SETTINGS[architecture]}
    network = build_network(architecture, settings, cli.model.core.state_dict())
    # Whatever a run trained or scored on, its intervals are for speech and the project's own definitions.
    data.targets, data.scored_sound = network.targets, "speech"
    data.prepare_splits(["val"])
    data.load_state_dict(checkpoint[type(data).__name__])
    model = calibrate(network.cuda() if torch.cuda.is_available() else network, data).cpu()
    return model, Description(architecture, settings, data.clip_s, data.clips_seen, sorted(data.trained_on))


@contextlib.contextmanager
def _whole_or_nothing(folder: Path) -> Iterator[Path]:
    folder = folder.resolve()
    partial = partial_path(folder)
    partial.mkdir(parents=True)
    try:
        yield partial
        if folder.is_dir():  # It may be the working folder or a mount, which must stay.
            for file in sorted(partial.iterdir(), reverse=True):
                shutil.move(file, folder / file.name)
        else:
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
