"""The benchmark's inputs. Each is made on first use, from the test split of a corpus and a fixed seed."""

import functools
import itertools
import os
from pathlib import Path

import av
import numpy as np
import scipy.signal
import soundfile

from roomacoustics import sine_sweep
from roomacoustics.audio import SAMPLE_RATE_HZ
from roomacoustics.audio.encoding import decode_bytes, encode
from roomacoustics.corpora.manifest import RESPONSES, SPEECH, SPLITS, Entry, Manifest, read_entries
from roomacoustics.corpora.signals import read_recording, read_response
from roomacoustics.files import write_csv

_FULL_RATE_HZ = 48_000


class Inputs:
    """`inputs["hour.flac"]` is that input's path. The method `hour_flac` makes it."""

    def __init__(self, corpus: Path, folder: Path) -> None:
        self._corpus, self._folder = corpus.absolute(), folder

    def __getitem__(self, name: str) -> Path:
        path = self._corpus if name == "corpus" else self._folder / name
        if not path.exists():
            getattr(self, name.replace(".", "_"))(path)
        return path

    def short_flac(self, path: Path) -> None:
        soundfile.write(path, self._talk[: 6 * SAMPLE_RATE_HZ], SAMPLE_RATE_HZ)

    def minutes_flac(self, path: Path) -> None:
        self._write_long(path, 5 * 60)

    def hour_flac(self, path: Path) -> None:
        self._write_long(path, 3600)

    def ten_hours_flac(self, path: Path) -> None:
        self._write_long(path, 10 * 3600)

    def phone_m4a(self, path: Path) -> None:
        """Write five minutes of stereo AAC at 48 kHz, by repeating the packets of a short stretch."""
        with av.open(path, "w") as container:
            track = container.add_stream("aac", _FULL_RATE_HZ, layout="stereo", bit_rate=128_000)
            frame = av.AudioFrame.from_ndarray(self._talk[None, : 20 * SAMPLE_RATE_HZ], "flt", "mono")
            frame.rate, frame.pts = SAMPLE_RATE_HZ, 0
            packets = track.encode(frame)
            for number, coded in zip(range(300 * _FULL_RATE_HZ // 1024), itertools.cycle(packets)):
                packet = av.Packet(bytes(coded))
                packet.stream, packet.time_base = track, coded.time_base
                packet.pts = packet.dts = 1024 * number
                container.mux(packet)

    def hundred(self, path: Path) -> None:
        self._write_utterances(path, 100)

    def thousand(self, path: Path) -> None:
        self._write_utterances(path, 1000)

    def twenty_thousand(self, path: Path) -> None:
        self._write_utterances(path, 20_000)

    def classes_csv(self, path: Path) -> None:
        files = enumerate(sorted(self["hundred"].iterdir())[:20])
        write_csv(path, [{"path": file, "label": "ab"[n % 2], "group": n, "fold": n % 5 + 1} for n, file in files])

    def response_wav(self, path: Path) -> None:
        soundfile.write(path, self._response, _FULL_RATE_HZ, "PCM_24")

    def responses(self, path: Path) -> None:
        path.mkdir()
        for number, entry in enumerate(self._test_entries(RESPONSES)[:50]):
            (path / f"{number:02}{entry.path.suffix}").symlink_to(entry.path)

    def sweep_wav(self, path: Path) -> None:
        soundfile.write(path, sine_sweep(), _FULL_RATE_HZ, "PCM_24")

    def swept_wav(self, path: Path) -> None:
        soundfile.write(path, _in_room(sine_sweep(), self._response, 50), _FULL_RATE_HZ, "PCM_24")

    def reference_flac(self, path: Path) -> None:
        signal = scipy.signal.resample_poly(self._talk[: 8 * SAMPLE_RATE_HZ], 3, 1)
        soundfile.write(path, signal + 1e-3 * np.random.default_rng(0).standard_normal(len(signal)), _FULL_RATE_HZ)

    def degraded_flac(self, path: Path) -> None:
        coded = encode(soundfile.read(self["reference.flac"])[0], _FULL_RATE_HZ, "libopus", "ogg", 32_000)
        soundfile.write(path, decode_bytes(coded, _FULL_RATE_HZ, "ogg")[0], _FULL_RATE_HZ)

    def references(self, path: Path) -> None:
        self._link(path, self["reference.flac"], 50)

    def degraded(self, path: Path) -> None:
        self._link(path, self["degraded.flac"], 50)

    def one_reference(self, path: Path) -> None:
        self._link(path, self["reference.flac"], 1)

    def small_corpus(self, path: Path) -> None:
        """Write manifests of a few of the corpus's rooms with a known volume, and a few speakers, in each split."""
        path.mkdir()
        for manifest, count in ((RESPONSES, 6), (SPEECH, 3)):
            entries = [each for each in read_entries(self._corpus, manifest) if each.volume_m3 or manifest == SPEECH]
            by_split = [{each.group: each for each in entries if each.split == split} for split in SPLITS]
            rows = [
                {"path": each.path, manifest.group_column: each.group, "split": each.split, "volume_m3": each.volume_m3}
                for groups in by_split
                for each in [*groups.values()][:count]
            ]
            write_csv(path / manifest.file_name, rows)

    def sweep_yaml(self, path: Path) -> None:
        path.write_text("base: commands.yaml\naxes:\n  data.chain.high_hz: [8000, 4000]\nfolds: [1]\n")

    @functools.cached_property
    def _talk(self) -> np.ndarray:
        """About two minutes of speech, by several talkers in several rooms."""
        pairs = zip(self._test_entries(SPEECH)[:8], self._test_entries(RESPONSES)[::5], strict=False)
        parts = [_in_room(read_recording(talk)[: 15 * SAMPLE_RATE_HZ], read_response(room), 30) for talk, room in pairs]
        return np.concatenate(parts).astype(np.float32)

    @functools.cached_property
    def _response(self) -> np.ndarray:
        return 0.5 * scipy.signal.resample_poly(read_response(self._test_entries(RESPONSES)[0]), 3, 1)

    def _test_entries(self, manifest: Manifest) -> list[Entry]:
        return [entry for entry in read_entries(self._corpus, manifest) if entry.split == "test"]

    def _write_long(self, path: Path, seconds: int) -> None:
        with soundfile.SoundFile(path, "w", SAMPLE_RATE_HZ, 1) as file:
            while (left := seconds * SAMPLE_RATE_HZ - file.frames) > 0:
                file.write(self._talk[:left])

    def _write_utterances(self, folder: Path, count: int) -> None:
        """Write files of 3 to 10 s. As in a real corpus, few have the same length."""
        folder.mkdir()
        rng = np.random.default_rng(0)
        for number, samples in enumerate(rng.integers(3 * SAMPLE_RATE_HZ, 10 * SAMPLE_RATE_HZ, count)):
            start = rng.integers(len(self._talk) - samples)
            soundfile.write(folder / f"{number:05}.flac", self._talk[start : start + samples], SAMPLE_RATE_HZ)

    def _link(self, folder: Path, file: Path, count: int) -> None:
        folder.mkdir()
        for number in range(count):
            os.link(file, folder / f"{number:05}{file.suffix}")


def _in_room(signal: np.ndarray, response: np.ndarray, snr_db: float) -> np.ndarray:
    wet = scipy.signal.fftconvolve(signal, response)[: len(signal)]
    wet += 10 ** (-snr_db / 20) * wet.std() * np.random.default_rng(0).standard_normal(len(wet))
    return 0.5 * wet / np.abs(wet).max()
