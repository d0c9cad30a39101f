"""Train, test and compare the papers' experiments. Run it again to go on from the last checkpoints."""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import joblib

# Each experiment is its configs, in order.
EXPERIMENTS = {
    "cnn": "cnn_joint data_set_2",
    "crnn": "crnn_joint data_set_2",
    "ast_scratch": "ast_joint data_set_2 from_scratch",
    "ast_pretrained": "ast_joint data_set_2",
    "ast_set_1": "ast_joint data_set_1",
    "cnn_magnitude": "cnn_joint data_set_2 magnitude_only",
    "cnn_set_1": "cnn_joint data_set_1",
    "mfcc_baseline": "clarity_baseline",
    "mfcc_crnn1": "clarity_crnn1",
    "mfcc_crnn2": "clarity_crnn2",
    "mfcc_crnn2_both": "clarity_crnn2 with_music",
    "mfcc_crnn2_music": "clarity_crnn2 music_only",
}
# These are the experiments in table 3 of Wang et al.
VOLUME_ALONE = {
    name + suffix: f"{name.replace('_scratch', ' from_scratch')} {data_set}"
    for suffix, data_set in (("_set_1", "data_set_1"), ("", "data_set_2"))
    for name in ("cnn_volume", "crnn_volume", "ast_volume_scratch", "ast_volume")
}
EXPERIMENTS |= VOLUME_ALONE
# Each comparison has the sound that it is scored on and its runs, of which the first is the reference.
COMPARISONS = {
    "architectures": ("speech", ["cnn", "crnn", "ast_scratch", "ast_pretrained"]),
    "pretraining": ("speech", ["ast_scratch", "ast_pretrained"]),
    "spec_augment": ("speech", ["ast_set_1", "ast_pretrained"]),
    "joint": ("speech", ["ast_volume", "ast_pretrained"]),
    "phase": ("speech", ["cnn_magnitude", "cnn"]),
    "ablations": ("speech", ["cnn", "cnn_magnitude", "cnn_volume"]),
    "data_sets": ("speech", ["cnn_set_1", "cnn"]),
    "mfcc": ("speech", ["mfcc_baseline", "mfcc_crnn1", "mfcc_crnn2"]),
    "on_speech": ("speech", ["mfcc_crnn2", "mfcc_crnn2_both"]),
    "on_music": ("music", ["mfcc_crnn2", "mfcc_crnn2_both"]),
    "music_only": ("music", ["mfcc_crnn2_both", "mfcc_crnn2_music"]),
    "volume_alone": ("speech", list(VOLUME_ALONE)),
}
running: set[subprocess.Popen[bytes]] = set()


def roomacoustics(options: argparse.Namespace, *arguments: object) -> None:
    # Runs side by side use the cores better than the threads of one run do.
    environment = os.environ | {"OMP_NUM_THREADS": "1"} if options.core_minutes else None
    with subprocess.Popen([sys.executable, "-m", "roomacoustics", *map(str, arguments)], env=environment) as process:
        running.add(process)
        process.wait()
    running.remove(process)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)


def budget_flags(name: str, options: argparse.Namespace) -> list[str]:
    seconds = math.ceil(60 * options.budget_minutes)
    duration = f"{seconds // 86_400}:{time.strftime('%H:%M:%S', time.gmtime(seconds))}"
    timer = {"class_path": "roomacoustics.training.budget.CoreTimer", "init_args": {"minutes": options.core_minutes}}
    on_cores = [f"--trainer.callbacks+={json.dumps(timer)}", "--data.workers=0"]
    # The papers' learning rates and ViT-base suit days of training. This AST has the shape of ast_tuned_joint.yaml.
    for_ast = [
        *("--model.learning_rate=0.0002", "--model.backbone=vit_tiny_patch16_224.augreg_in21k_ft_in1k"),
        *("--model.depth=6", "--model.patch_frames=32", "--model.time_stride=32"),
    ]
    return [
        *(on_cores if options.core_minutes else [f"--trainer.max_time={duration}"]),
        "--trainer.max_epochs=-1",
        "--checkpoints.patience=null",
        "--model.schedule=timed",
        *(for_ast if name.startswith("ast") else ["--model.learning_rate=0.001"]),
        "--data.batch_size=16",
        "--data.scored_clips=null",
        "--data.val_clips_per_room=4",
        "--data.test_clips_per_room=12",
    ]


def train(name: str, options: argparse.Namespace, flags: list[str]) -> None:
    folder = options.out / name
    if (folder / "trained").exists():
        return
    roomacoustics(
        options,
        "fit",
        *(f"--config={config}.yaml" for config in EXPERIMENTS[name].split()),
        *(budget_flags(name, options) if options.budget_minutes else []),
        *(["--ckpt_path=last"] if any(folder.glob("*/checkpoints/last.ckpt")) else []),
        *(f"--data.root={options.root}", f"--trainer.default_root_dir={folder}", f"--wandb.group={options.out.name}"),
        *flags,
    )
    (folder / "trained").touch()


def scoring(name: str, sound: str, options: argparse.Namespace) -> Path:
    """Return a link to the run's scores on that sound, scoring the run first if there are none."""
    out = options.out
    link = out / f"tested_on_{sound}" / name
    if not link.exists():
        # A budget's schedule ends at a rate of zero. The loss on a few rooms' volumes may prefer the first epoch.
        checkpoint = "last" if options.budget_minutes else "best"
        run = ("--trainer.default_root_dir", out / name, "--ckpt_path", checkpoint)
        roomacoustics(options, "test", *run, "--data.scored_sound", sound)
        newest = max((out / name).glob("*/test*/metrics.json"), key=lambda path: path.stat().st_mtime_ns)
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)  # A broken link may be left from a run that was deleted.
        link.symlink_to(".." / newest.parent.relative_to(out), target_is_directory=True)
    return link


def train_and_score(name: str, sounds: set[str], options: argparse.Namespace, flags: list[str]) -> dict[str, Path]:
    train(name, options, flags)
    return {sound: scoring(name, sound, options) for sound in sorted(sounds)}


def compare(scorings: list[Path], folder: Path, options: argparse.Namespace) -> None:
    page = folder / "comparison.html"
    if page.exists() and all(link.lstat().st_mtime_ns <= page.stat().st_mtime_ns for link in scorings):
        return
    for outdated in folder.glob("comparison.*"):
        outdated.unlink()
    roomacoustics(options, "compare", *scorings, "--out", folder)


def parse_options() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `fit`.", allow_abbrev=False)
    parser.add_argument("--root", type=Path, required=True, help="a corpus folder, with music for `on_*`")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--minutes", type=float, help="each run's budget; by default the papers' scale")
    budget.add_argument("--core_minutes", type=float, help="the same in processor time, with one run on each core")
    parser.add_argument("--only", nargs="+", choices=COMPARISONS, default=list(COMPARISONS), help="these comparisons")
    parser.add_argument("--out", type=Path, default=Path("runs/experiments"))
    options, flags = parser.parse_known_args()
    if not all(minutes is None or 0 < minutes < math.inf for minutes in (options.minutes, options.core_minutes)):
        parser.error("a budget must be a positive number of minutes")
    options.budget_minutes = options.minutes or options.core_minutes
    options.out.mkdir(parents=True, exist_ok=True)
    record, settings = options.out / "settings.txt", f"{options.root.resolve()} {options.minutes} {flags}"
    settings += f" on {options.core_minutes} core-minutes\n" if options.core_minutes else "\n"
    if any(options.out.glob("*/*/checkpoints/*.ckpt")) and record.exists() and record.read_text() != settings:
        parser.error(f"{options.out} has runs with the other settings in {record}; give those, or another --out")
    record.write_text(settings)
    return options, flags


def main() -> None:
    options, flags = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sounds: dict[str, set[str]] = {}
    for sound, compared in (COMPARISONS[title] for title in options.only):
        for name in compared:
            sounds.setdefault(name, set()).add(sound)
    failed = []
    pool = ThreadPoolExecutor(joblib.cpu_count() if options.core_minutes else 1)
    try:
        runs = {name: pool.submit(train_and_score, name, sounds[name], options, flags) for name in sounds}
        wait(runs.values())  # All runs finish first, because a comparison would take time from a run's `--minutes`.
        for title in options.only:
            sound, compared = COMPARISONS[title]
            try:
                scorings = [runs[name].result()[sound] for name in compared]
                compare(scorings, options.out / "comparisons" / title, options)
            except subprocess.CalledProcessError:
                failed.append(title)
    except KeyboardInterrupt:
        sys.exit("error: stopped; the same command goes on from the last checkpoints")
    finally:
        # Waiting runs are cancelled, because Ctrl-C would otherwise only start the next one.
        pool.shutdown(wait=False, cancel_futures=True)
        for process in list(running):
            process.terminate()
    if failed:
        sys.exit(f"error: unfinished: {', '.join(failed)}")


if __name__ == "__main__":
    main()
