"""Make the bundled model from random weights: train it, export it with its graphs, and score it for its card.

Run the same command again to go on from where it stopped.
"""

import argparse
import signal
import subprocess
import sys
from pathlib import Path

from roomacoustics.errors import UserError
from roomacoustics.inference.folder import require_packages
from roomacoustics.support.files import write_text

PROJECT = Path(__file__).resolve().parent.parent
CONFIGS = ["--config=estimator.yaml", "--config=estimator_calls.yaml"]
# The intervals are fitted for ordinary noise, and not for the extremes that training also has.
CALIBRATION = ["--data.noises=[white, recorded]", "--data.snrs_db=[0, 10, 20, 30]"]


def run(module: str, *arguments: object, folder: Path | None = None) -> str:
    """Run one step and return what it prints. A step that is stopped gets time to save its work."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as step:
        try:
            output, _ = step.communicate()
        except KeyboardInterrupt:
            step.terminate()
            step.wait()
            sys.exit("error: stopped; the same command goes on from here")
    if step.returncode:
        sys.exit(step.returncode)
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `fit`.", allow_abbrev=False)
    parser.add_argument("--root", type=Path, required=True, help="a corpus folder")
    parser.add_argument("--out", type=Path, default=Path("runs/estimator"), help="it gets the run, `model` and card.md")
    parser.add_argument("--reader_steps", type=int, default=5000, help="how long the mode readers train")
    parser.add_argument("--only", default="", help="score only the card's rows whose name has this text")
    options, flags = parser.parse_known_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    root, out = options.root.resolve(), options.out.resolve()
    model, card = out / "model", out / (f"card ({options.only}).md" if options.only else "card.md")
    try:
        require_packages("exporting the graphs", "onnx", "onnxscript")
    except UserError as error:
        sys.exit(f"error: {error}")

    if not model.exists():
        start = ["--ckpt_path=last"] if any(out.glob("*/checkpoints/last.ckpt")) else []
        run(
            "roomacoustics", "fit", *CONFIGS, *start, f"--data.root={root}", f"--trainer.default_root_dir={out}", *flags
        )
        # The rate ends at zero, so the last checkpoint is taken and not the one that did best on a few rooms.
        last = max(out.glob("*/checkpoints/last.ckpt"), key=lambda path: path.stat().st_mtime_ns)
        run("roomacoustics", "export", last, model, "--onnx", f"--reader_steps={options.reader_steps}", *CALIBRATION)
    if not card.exists():
        scoring = [f"--root={root}", f"--model={model}", "--split=test", f"--only={options.only}"]
        write_text(card, run("benchmarks.accuracy.model", *scoring, folder=PROJECT))
    print(f"The model is {model}, and its tables are in {card}")


if __name__ == "__main__":
    main()
