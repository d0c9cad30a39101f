"""Write a run's model as a folder for `--model`. A room model's intervals are calibrated on its validation rooms."""

from collections.abc import Sequence
from pathlib import Path

from roomacoustics.cli.common.arguments import parse_with_settings
from roomacoustics.cli.common.options import OptionParser
from roomacoustics.errors import require
from roomacoustics.inference.config import MODEL_GRAPH, is_model_folder
from roomacoustics.inference.shipped import SHIPPED_HELP
from roomacoustics.support.console import say
from roomacoustics.support.files import require_empty_folder
from roomacoustics.training.config.job import Job
from roomacoustics.training.config.reading import Setting
from roomacoustics.training.export.folders import copy_folder, export_checkpoint


def run(arguments: Sequence[str]) -> int:
    epilog = (
        "--data.root DIR calibrates on that corpus, and not on the run's own. For classes of your own, give --model "
        "CLASS and --data CLASS, or the run's config.yaml as --config."
    )
    parser = OptionParser("roomacoustics export", description=__doc__, epilog=epilog, allow_abbrev=False)
    parser.add_argument(
        "checkpoint", metavar="CHECKPOINT", help=f"a checkpoint, a run for its best, a model folder or {SHIPPED_HELP}"
    )
    parser.add_argument("out", type=Path, metavar="OUT", help="a new folder")
    parser.add_argument("--onnx", action="store_true", help=f"also write {MODEL_GRAPH}")
    parser.add_argument(
        "--reader_steps", type=int, default=0, metavar="N", help="train an estimator's mode readers for so many steps"
    )
    options, settings = parse_with_settings(parser, arguments)
    require(options.reader_steps >= 0, "--reader_steps must not be negative")
    require_empty_folder(options.out)
    if is_model_folder(options.checkpoint):
        is_changed = settings or options.reader_steps
        require(not is_changed, "a model folder keeps its settings and its calibration, so only --onnx has a use")
        summary = copy_folder(options.checkpoint, options.out, options.onnx)
    else:
        job = Job("export", [*settings, Setting("ckpt_path", options.checkpoint)])
        assert job.checkpoint
        say(f"Exporting {job.checkpoint}")
        summary = export_checkpoint(
            job.model, job.datamodule, job.checkpoint, options.out, options.onnx, options.reader_steps
        )
    print(f"{options.out}: {summary}")
    return 0
