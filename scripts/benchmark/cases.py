"""The benchmark's rows. In their code, `<name>` stands for the path of an input, and timer.py has the functions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    name: str
    size: str
    code: str
    setup: str = ""
    """This code runs first, in the same process, and is not timed."""
    needs: tuple[tuple[str, str], ...] = ()
    """Each pair is a file that the case needs, and the command that makes it."""
    is_whole: bool = False
    """Whether this times a whole command. Otherwise its libraries have been imported before."""
    has_baseline: bool = True
    repeats_baseline: bool = False
    """Whether the baseline would do just what it did in the row before, and so is not run again."""
    rounds: int = 1
    calls: int = 1
    """The code is run this many times, and the mean is given."""
    target: str = ""


def whole(name: str, size: str, arguments: str, **more: object) -> Case:
    return Case(f"`{name}`", size, f"command({f'{name} {arguments}'!r})", is_whole=True, **more)


def loaded(name: str, size: str, arguments: str, *needs: tuple[str, str], **more: object) -> Case:
    return Case(f"`{name}`", size, f"call({f'{name} {arguments}'!r})", needs=needs, **more)


def function(name: str, size: str, code: str, setup: str = "", **more: object) -> Case:
    """Time a public function, once the bundled model has been loaded."""
    start = "from roomacoustics import *; import soundfile; room = estimate('<short.flac>')"
    return Case(f"`{name}`", size, code, f"{start}; {setup}", **more)


def _fit(folder: str, steps: int) -> str:
    data = "--data.root <small_corpus> --data.batch_size 8 --data.val_clips_per_room 1 --data.simulation.rooms 8"
    return f"--config cnn_joint.yaml {data} --trainer.max_steps {steps} --trainer.default_root_dir {folder}"


_NEW = {"has_baseline": False}
_CLASSES = "--data.root <classes.csv> --data.clips_per_epoch 16 --data.batch_size 8 --trainer.max_epochs 1"
_RUN = ("runs", f"fit {_fit('runs', 1)}")
_CLASSIFIER = ("words", f"fit --config commands.yaml {_CLASSES} --trainer.default_root_dir words")
_FULL_TEST = "--data.root <corpus> --data.batch_size 128"
# No such file is ever made, so this fills the cache whenever it is asked for.
_TEST_BANKS = ("runs/none", f"test {_FULL_TEST} --data.test_clips_per_room 1 --data.scored_lengths_s []")
_EXPORTED_CLASSIFIER = (_CLASSIFIER, ("exported_words", "export words exported_words"))
_SCORED_RUNS = (
    ("scored/0", f"fit {_fit('scored/0', 1)}"),
    ("scored/1", "test --trainer.default_root_dir scored/0 --data.test_clips_per_room 2"),
)
_COPY_RUNS = """import shutil
for number in range(1, 6):
    shutil.copytree("scored/0", f"scored/{number}", dirs_exist_ok=True, ignore_dangling_symlinks=True)
"""
_LOSS = (
    "import torch; from roomacoustics.studies.quality.network import QualityLoss; loss = QualityLoss(); "
    "x = torch.randn(8, 384_000); y = (x + 0.1 * torch.randn_like(x)).requires_grad_()"
)
_NO_TABLE = "from pathlib import Path; Path('thousand.csv').unlink(missing_ok=True)"
_MEASURED = "measured = measure('<response.wav>')"

TARGETS = [
    whole("estimate", "One short file", "<short.flac>", rounds=3, target="4x, 300 MB"),
    whole("estimate", "An hour of FLAC", "<hour.flac>", rounds=3, target="4x, 300 MB"),
    whole(
        "estimate", "1,000 files of 3 to 10 s", "<thousand> --csv thousand.csv", setup=_NO_TABLE, rounds=3, target="3x"
    ),
    whole("data check", "The corpus", "<corpus>", target="2x, 600 MB"),
    whole("data check", "The corpus again", "<corpus>", target="10x, 600 MB", repeats_baseline=True),
    whole("test", "`cnn_joint.yaml`, the corpus", _FULL_TEST, needs=(_RUN, _TEST_BANKS), target="3x"),
    whole("measure", "One response", "<response.wav>", rounds=3, target="2x"),
    loaded("quality", "50 pairs, once loaded", "<references> <degraded>", rounds=3, target="2.7x"),
]
COMMANDS = [
    whole("--help", "", "", rounds=3),
    whole("estimate", "5 min of stereo AAC, with a figure", "<phone.m4a> --timeline --plot"),
    whole("measure", "50 responses", "<responses>"),
    whole("measure", "A recorded sweep", "<swept.wav> --excitation <sweep.wav>", **_NEW),
    whole("report", "One response", "<response.wav> --volume 200 --out one.html", **_NEW),
    whole("report", "50 responses", "<responses> --volume 200 --out fifty.html", **_NEW),
    whole("match", "6 s", "<short.flac> room.wav", **_NEW),
    whole("match", "Applied to 5 min", "<short.flac> wet.wav --apply <minutes.flac> --stereo", **_NEW),
    Case("`serve`", "Start, and an upload of 6 s", "serve('<short.flac>')", is_whole=True, **_NEW),
    Case("`serve`", "Start, and an upload of 5 min", "serve('<minutes.flac>')", is_whole=True, **_NEW),
    whole("data import", "One file", "speech <one_reference> --root one"),
    whole("data import", "1,000 files", "speech <thousand> --root thousand"),
    whole("data import", "50 responses", "rirs <responses> --root fifty"),
    whole("data check", "27 files", "<small_corpus>"),
    whole("compare", "2 runs", "scored/0 scored/1 --out two", needs=_SCORED_RUNS, setup=_COPY_RUNS),
    whole(
        "compare",
        "6 runs",
        f"{' '.join(f'scored/{n}' for n in range(6))} --out six",
        needs=_SCORED_RUNS,
        setup=_COPY_RUNS,
    ),
    whole("classify", "6 s", "<short.flac> --model exported_words", needs=_EXPORTED_CLASSIFIER),
    whole("classify", "100 files", "<hundred> --model exported_words", needs=_EXPORTED_CLASSIFIER),
    whole("quality", "One pair of 8 s", "<reference.flac> <degraded.flac>"),
    whole("quality", "50 pairs", "<references> <degraded>"),
    whole("fit", "Its imports and `--help`", "--help"),
]
LOADED = [
    loaded("fit", "One step of 8 clips", _fit("one_step", 1), _RUN),
    loaded("fit", "8 steps", _fit("more_steps", 8), _RUN),
    loaded("validate", "6 clips", "", _RUN),
    loaded("validate", "120 clips", "--data.val_clips_per_room 20", _RUN),
    loaded("test", "6 clips", "--data.test_clips_per_room 1", _RUN),
    loaded("predict", "6 clips", "--data.test_clips_per_room 1", _RUN, **_NEW),
    loaded("predict", "120 clips", "--data.test_clips_per_room 20", _RUN, **_NEW),
    loaded("export", "A classifier", "words classifier", _CLASSIFIER),
    loaded("export", "The CNN, calibrated", "runs cnn", _RUN),
    loaded("data render", "4 clips", "four --root <small_corpus> --split test --clips 4", _RUN),
    loaded("data render", "200 clips", "clips --root <small_corpus> --split test --clips 200", _RUN),
    loaded("data pairs", "One excerpt", "<one_reference> --root pairs --codecs opus --conditions 1"),
    loaded("sweep", "2 trials", f"--config <sweep.yaml> {_CLASSES} --trainer.default_root_dir sweeps"),
]
FUNCTIONS = [
    function("estimate", "An array of 6 s", "estimate(*talk)", "talk = soundfile.read('<short.flac>')", calls=10),
    function("estimate", "An array of 5 min", "estimate(*talk)", "talk = soundfile.read('<minutes.flac>')"),
    function("estimate_many", "One file", "list(estimate_many(['<short.flac>']))", calls=10, **_NEW),
    function("estimate_many", "100 files", "list(estimate_many('<hundred>'))", **_NEW),
    function("flat_row", "One estimate", "flat_row(room)", calls=1000, **_NEW),
    function("load_model", "The bundled model", "load_model()"),
    function("measure", "One response", "measure('<response.wav>')", _MEASURED, calls=5),
    function("measure", "In third octaves", "measure('<response.wav>', third_octave=True)", _MEASURED, calls=5),
    function("sine_sweep", "6 s", "sine_sweep()", **_NEW),
    function("sine_sweep", "30 s at 96 kHz", "sine_sweep(30, 96_000)", **_NEW),
    function("average", "2 positions", "average([measured] * 2)", _MEASURED, calls=10, **_NEW),
    function("average", "100 positions", "average([measured] * 100)", _MEASURED, **_NEW),
    function("judge", "One response", "judge('<response.wav>', volume_m3=200)", **_NEW),
    function("judge", "5 min of speech", "judge('<minutes.flac>', volume_m3=200)", **_NEW),
    function("report_html", "One response", "report_html(judged)", "judged = judge('<response.wav>')", **_NEW),
    function("match", "An estimate", "match(room)", **_NEW),
    function("Match.apply", "5 min", "matched.apply('<minutes.flac>')", "matched = match(room)", **_NEW),
    function("QualityLoss", "1 s, with gradients", "loss(x[:1, :48_000], y[:1, :48_000]).backward()", _LOSS, calls=3),
    function("QualityLoss", "8 pairs of 8 s, with gradients", "loss(x, y).backward()", _LOSS, calls=3),
]
LONG = [
    whole("estimate", "Ten hours of FLAC", "<ten_hours.flac>", target="An hour's memory", **_NEW),
    whole("estimate", "20,000 files", "<twenty_thousand> --csv many.csv", target="The rate of 1,000", **_NEW),
]
GROUPS = {"targets": TARGETS, "commands": COMMANDS, "loaded": LOADED, "functions": FUNCTIONS, "long": LONG}
