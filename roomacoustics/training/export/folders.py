"""Writing a trained model as a model folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from roomacoustics.data.effects.chain import Chain
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import UserError, require
from roomacoustics.inference.config import MODEL_GRAPH, NETWORK_GRAPH, FolderConfig
from roomacoustics.inference.folder import GraphNetwork, load_model, read_folder, require_packages
from roomacoustics.inference.store import write_model
from roomacoustics.networks.registry import network_class, stored_name
from roomacoustics.support.console import say
from roomacoustics.support.files import atomic_folder, write_bytes
from roomacoustics.support.settings import to_plain
from roomacoustics.training.export.calibrating import calibrate, with_usual_names
from roomacoustics.training.export.graphs import network_graph, write_graphs
from roomacoustics.training.export.mode_reading import add_mode_readers
from roomacoustics.training.room import RoomModule
from roomacoustics.training.task import TaskModule


def export_checkpoint(
    module: TaskModule, data: Any, path: Path, folder: Path, with_graph: bool = False, reader_steps: int = 0
) -> str:
    """Load a checkpoint into a module and write it as a new folder. A room model is calibrated on `data`.

    With `reader_steps`, an estimator first gets new mode readers, which train for so many steps.

    Returns:
        What the folder holds, and how to use it.
    """
    module.load_checkpoint(path)
    with atomic_folder(folder) as partial:
        if isinstance(module, RoomModule):
            return _write_room_model(module.eval(), data, partial, with_graph, reader_steps)
        require(not with_graph and not reader_steps, "--onnx and --reader_steps are for room models")
        return module.write_folder(partial)


def copy_folder(source: str, folder: Path, with_graph: bool = False) -> str:
    """Write a room model's folder again, in today's format and with the calibration that it has."""
    model = load_model(source)
    config, weights = read_folder(source)
    with atomic_folder(folder) as partial:
        write_model(partial, weights, to_plain(config))
        if isinstance(model.network, GraphNetwork):
            require(not with_graph, f"{source} holds no code to make {MODEL_GRAPH} from; export its run with --onnx")
            write_bytes(partial / NETWORK_GRAPH, model.network.graph)
        elif with_graph:
            require_packages("--onnx", "onnx", "onnxscript")
            write_graphs(model, partial)
    return _summary(config)


def _write_room_model(module: RoomModule, data: Any, folder: Path, with_graph: bool, reader_steps: int) -> str:
    architecture, network = stored_name(type(module)), with_usual_names(module.network.requires_grad_(False))
    # A network that the package cannot build again has to travel as a graph.
    needs_graph = network_class(architecture) is None
    if needs_graph or with_graph:
        runtime = ["onnxruntime"] if needs_graph else []
        require_packages(f"exporting {architecture} as a graph", "onnx", "onnxscript", *runtime)
    if isinstance(data, RoomDataModule):
        _prepare_validation(data, module)
    if reader_steps:
        add_mode_readers(module, data, reader_steps)
    model = calibrate(network.cuda() if torch.cuda.is_available() else network, data).cpu()
    unstored = module.settings_outside_folder
    config = FolderConfig(
        architecture=architecture,
        settings=to_plain({name: value for name, value in module.hparams.items() if name not in unstored}),
        targets=model.targets,
        windowing=model.windowing,
        calibrated_on=model.calibrated_on,
        calibration=to_plain(model.calibration),
        clips_seen=module.clips_seen,
        trained_on=module.training_data.state.get("trained_on", []),
    )
    write_model(folder, network.state_dict(), to_plain(config))
    if needs_graph:
        write_bytes(folder / NETWORK_GRAPH, network_graph(network, model.windowing.window_samples))
    if with_graph:
        write_graphs(model, folder)
    return _summary(config)


def _prepare_validation(data: RoomDataModule, module: RoomModule) -> None:
    if data.root and not data.root.is_dir():
        raise UserError(f"{data.root}: no such folder, and calibration needs a corpus; give --data.root")
    if data.chain != Chain():
        say(f"It is for recordings of {data.chain}, as it was trained; `estimate` does not make others so.")
    # Whatever a run was scored on, its intervals are first fitted for plain speech.
    data.recipe = replace(data.recipe, scored_sound="speech", scored_condition="plain")
    data.prepare_splits(["val"], module.targets)
    if module.training_data.state:
        data.load_state_dict(module.training_data.state)


def _summary(config: FolderConfig) -> str:
    return f"{config.architecture}, calibrated on {config.calibrated_on} rooms; use it with `estimate --model`"
