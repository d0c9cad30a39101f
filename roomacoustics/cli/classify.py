"""Label recordings with a trained classifier."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roomacoustics.audio import find_recordings
from roomacoustics.cli.options import OptionParser
from roomacoustics.console import progress_bar, say
from roomacoustics.errors import AudioError, require

if TYPE_CHECKING:
    from roomacoustics.studies.classification.model import SoundClassifier


def run(arguments: Sequence[str]) -> int:
    parser = OptionParser("roomacoustics classify", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="an audio or video file, or a folder")
    parser.add_argument(
        "--model", type=Path, required=True, help="a run, a checkpoint, or a folder that `export` wrote"
    )
    parser.add_argument("--top", type=int, default=3, metavar="N", help="print the likeliest so many labels (3)")
    parser.add_argument("--json", action="store_true", help="print one JSON object per recording, with every label")
    options = parser.parse_intermixed_args(arguments)
    require(options.top > 0, "--top must be 1 or more")
    classifier, files, has_failed = _load(options.model), find_recordings(options.paths), False
    with progress_bar("Classifying", len(files)) as show:
        for done, file in enumerate(files):
            answer = _answer(file, classifier)
            if options.json:
                print(json.dumps(answer), flush=True)
            elif answer["status"] == "ok":
                likeliest = list(answer["probabilities"].items())[: options.top]
                print(f"{file}: {', '.join(f'{label} {share:.0%}' for label, share in likeliest)}", flush=True)
            if answer["status"] != "ok":
                has_failed = True
                say(f"error: {answer['message']}")
            show(done, 1)
    return int(has_failed)


def _load(source: Path) -> "SoundClassifier":
    """The imports are here, so that bad usage does not wait for torch, nor a model folder for Lightning."""
    from roomacoustics.inference.store import CONFIG, WEIGHTS
    from roomacoustics.studies.classification.model import load_classifier

    if not source.exists() or any((source / name).exists() for name in (CONFIG, WEIGHTS)):
        return load_classifier(source)
    from roomacoustics.studies.classification.module import classifier_of
    from roomacoustics.training.checkpoints import read_checkpoint
    from roomacoustics.training.runs import checkpoint_in

    if (path := checkpoint_in(source)) != source:
        say(f"Using {path}")
    return classifier_of(path, read_checkpoint(path))


def _answer(file: Path, classifier: "SoundClassifier") -> dict[str, Any]:
    from roomacoustics.inference.recordings import RecordingFile, mono_stream

    try:
        shares = classifier.classify(file, mono_stream(RecordingFile(file)))
    except AudioError as error:
        nothing = dict.fromkeys(("label", "probability", "probabilities"))
        return {"file": str(file), "status": error.code, "message": str(error), **nothing}
    rounded = {label: round(share, 4) for label, share in shares.items()}
    label = next(iter(rounded))
    return {"file": str(file), "status": "ok", "label": label, "probability": rounded[label], "probabilities": rounded}
