"""Predict the MOS, from 1 to 4.73, that ViSQOL's audio mode would give a coded version of a reference."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from roomacoustics.audio import RECORDING_SUFFIXES, find_files, find_recordings
from roomacoustics.cli.options import OptionParser
from roomacoustics.console import progress_bar, say
from roomacoustics.corpora.manifest import group_key
from roomacoustics.errors import AudioError, UserError, require
from roomacoustics.memory import keep_freed_memory


def run(arguments: Sequence[str]) -> int:
    parser = OptionParser("roomacoustics quality", description=__doc__)
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help="a file, or a folder to pair by name")
    parser.add_argument("degraded", nargs="+", type=Path, metavar="DEGRADED", help="files, or a folder")
    parser.add_argument("--model", default="bundled", metavar="FOLDER", help="a folder that `export` wrote")
    parser.add_argument("--json", action="store_true", help="print one JSON object per pair")
    options = parser.parse_intermixed_args(arguments)
    pairs, has_failed = [pair for path in options.degraded for pair in _pairs(options.reference, path)], False
    # Here, so that bad usage does not wait for torch.
    from roomacoustics.studies.quality.network import load_quality_model

    network = load_quality_model(options.model)
    keep_freed_memory()
    with progress_bar("Scoring", len(pairs)) as show:
        for done, pair in enumerate(pairs):
            answer = _answer(network, *pair)
            if options.json:
                print(json.dumps(answer, allow_nan=False), flush=True)
            elif answer["status"] == "ok":
                print(f"{answer['degraded']}: MOS {answer['mos']:.2f}", flush=True)
            has_failed |= answer["status"] != "ok"
            if answer["message"]:
                say("error: " * (answer["status"] != "ok") + answer["message"])
            show(done, 1)
    return int(has_failed)


def _pairs(reference: Path, degraded: Path) -> Iterator[tuple[list[Path], Path | None]]:
    """Each degraded file with the references of its name, then the references that are left over."""
    if not reference.exists() and degraded.is_dir():
        raise UserError(f"{reference}: no such file or folder")
    if not reference.is_dir():
        yield from (([reference], file) for file in find_recordings([degraded]))
        return
    require(degraded.is_dir(), f"{reference} is a folder, but {degraded} is none")
    require(reference.resolve() != degraded.resolve(), "give two different folders")
    references, versions = _by_name(reference, degraded), _by_name(degraded, reference)
    if not references and not versions:
        raise UserError(f"{reference} and {degraded} hold no audio or video files")
    yield from ((references.get(name, []), file) for name, files in versions.items() for file in files)
    yield from (([file], None) for name, files in references.items() if name not in versions for file in files)


def _by_name(folder: Path, other: Path) -> dict[str, list[Path]]:
    """By the path below the folder, without the suffix and in any letter case. The other folder may lie within."""
    files, is_within = defaultdict(list), other.resolve().is_relative_to(folder.resolve())
    for path in find_files(folder, RECORDING_SUFFIXES):
        if not (is_within and path.parent.resolve().is_relative_to(other.resolve())):
            files[group_key(path.relative_to(folder).with_suffix("").as_posix())].append(path)
    return files


def _answer(network: Any, references: Sequence[Path], degraded: Path | None) -> dict[str, Any]:
    from roomacoustics.studies.quality.assessment import assess_files

    names = {"reference": str(references[0]) if len(references) == 1 else None, "degraded": degraded and str(degraded)}
    try:
        if degraded is None:
            raise AudioError(f"{references[0]} has no degraded file of its name", "unpaired")
        if len(references) != 1:
            found = " and ".join(map(str, references)) or "none"
            raise AudioError(f"{degraded} needs one reference of its name, and has {found}", "unpaired")
        result = assess_files(network, references[0], degraded)
    except AudioError as error:
        return {**names, "status": error.code, "mos": None, "seconds": None, "delay_s": None, "message": str(error)}
    figures = {"mos": round(result.mos, 3), "seconds": round(result.seconds, 2), "delay_s": round(result.delay_s, 5)}
    return {**names, "status": "ok", **figures, "message": "; ".join(result.notes) or None}
