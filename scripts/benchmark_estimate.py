"""Time `estimate` against blind-rt60 and its start against `import torch`, and measure its cost on long files."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import numpy as np
import scipy.signal
import soundfile
import torch
from blind_rt60 import BlindRT60
from measuring import core_seconds, parser_for, report

import roomacoustics
from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.data.synthetic import synthesise_talker

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def talk(seconds: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    response = rng.standard_normal(SAMPLE_RATE_HZ) * 10 ** (-5 * np.arange(SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ)
    wet = scipy.signal.fftconvolve(synthesise_talker(rng, seconds), response)[: seconds * SAMPLE_RATE_HZ]
    wet += 0.03 * wet.std() * rng.standard_normal(len(wet))
    return (0.5 * wet / np.abs(wet).max()).astype(np.float32)


def write_long(path: Path, minutes: int) -> None:
    """Write a long file of stereo AAC at 48 kHz, as a phone records, by repeating the packets of one coded minute."""
    minute = path.with_name("minute.m4a")
    with av.open(minute, "w") as container:
        track = container.add_stream("aac", 48_000, layout="stereo", bit_rate=128_000)
        frame = av.AudioFrame.from_ndarray(talk(60)[None], "flt", "mono")
        frame.rate, frame.pts = SAMPLE_RATE_HZ, 0
        container.mux([*track.encode(frame), *track.encode(None)])
    with av.open(minute) as source, av.open(path, "w") as container:
        track = container.add_stream_from_template(source.streams.audio[0])
        coded = [bytes(packet) for packet in source.demux() if packet.size]
        for number in range(minutes * 60 * 48_000 // 1024):
            packet = av.Packet(coded[number % len(coded)])
            packet.stream, packet.time_base = track, source.streams.audio[0].time_base
            packet.pts = packet.dts = 1024 * number
            container.mux(packet)


def run(*arguments: object) -> tuple[float, float]:
    """Run Python with these arguments, and return its time in seconds and its peak memory in MB."""
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, arguments)])
    seconds, peak = map(float, printed.split())
    return seconds, peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def main() -> None:
    parser = parser_for(__doc__, corpus=False)
    parser.add_argument("--minutes", type=int, nargs="*", default=[60, 600], help="the long files' lengths")
    options = parser.parse_args()
    torch.set_num_threads(1)
    clip, peer = talk(4), BlindRT60()
    roomacoustics.estimate(clip, SAMPLE_RATE_HZ)
    jobs = {
        "blind_rt60_core_s": lambda: peer(clip, SAMPLE_RATE_HZ),
        "ours": lambda: [roomacoustics.estimate(clip, SAMPLE_RATE_HZ) for _ in range(50)],
    }
    figures = core_seconds(jobs, rounds=3)
    figures["ours_core_s"] = figures.pop("ours") / 50
    figures["times_faster"] = figures["blind_rt60_core_s"] / figures["ours_core_s"]

    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder, "short.wav"), Path(folder, "long.m4a")
        soundfile.write(short, clip, SAMPLE_RATE_HZ)
        starts = [(run("-c", "import torch")[0], run("-m", "roomacoustics", "estimate", short)[0]) for _ in range(5)]
        figures["import_torch_s"], figures["short_file_s"] = map(statistics.median, zip(*starts, strict=True))
        for minutes in options.minutes:
            write_long(long, minutes)
            seconds, figures[f"{minutes}_min_peak_mb"] = run("-m", "roomacoustics", "estimate", long)
            figures[f"{minutes}_min_times_real_time"] = 60 * minutes / seconds
    report(figures, options.json)


if __name__ == "__main__":
    main()
