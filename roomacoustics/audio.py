"""Finding, decoding, resampling and writing audio."""

import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from roomacoustics.errors import AudioError

SAMPLE_RATE_HZ = 16_000
"""The rate at which models hear."""

MAX_RESPONSE_S = 120
MAX_RECORDING_S = 4 * 3600
MAX_CHANNELS = 256
MAX_SAMPLES = 2**30
"""Over all channels: 4 GiB once decoded."""
RATE_LIMITS_HZ = (4_000, 768_000)

_CODED_SUFFIXES = ".aac .aif .aifc .aiff .amb .au .caf .flac .m4a .mp3 .oga .ogg .opus .rf64 .w64 .wav .wave .wma .wv"
AUDIO_SUFFIXES = frozenset(_CODED_SUFFIXES.split())
RESPONSE_SUFFIXES = AUDIO_SUFFIXES | {".mat", ".sofa"}
_OTHER_SUFFIXES = (
    ".3g2 .3gp .ac3 .amr .avi .flv .m2ts .m4b .m4v .mka .mkv .mov .mp2 .mp4 .mpeg .mpg .mts .ogv .ts .webm .wmv"
)
RECORDING_SUFFIXES = AUDIO_SUFFIXES | frozenset(_OTHER_SUFFIXES.split())
_BLOCK_S = 20
_MAX_BLOCK_VALUES = 2**23


class Audio(NamedTuple):
    channels: np.ndarray
    """float32, (channels, samples), with full scale at 1."""
    sample_rate_hz: int


def find_files(folder: Path, suffixes: frozenset[str]) -> Iterator[Path]:
    """The files at any depth, in order. Hidden ones, such as macOS leaves in archives, are passed over."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.suffix.lower() in suffixes)


def find_recordings(paths: Iterable[Path]) -> list[Path]:
    """Each folder's audio and video files in its place. One that has none stays, to be refused in its turn."""
    return [file for path in paths for file in (path.is_dir() and [*find_files(path, RECORDING_SUFFIXES)]) or [path]]


def decode(path: Path, max_s: float) -> Audio:
    """Any common audio format, AIR's MATLAB files or SOFA, whose channels are its receivers in each position."""
    require_file(path)
    audio = {".mat": _read_air, ".sofa": _read_sofa}.get(path.suffix.lower(), _read_coded)(path, max_s)
    require_finite(path, audio.channels)
    return audio


def from_array(array: ArrayLike, sample_rate_hz: int | None, max_s: float | None = None) -> Audio:
    """An array of one or two dimensions, whose longer axis is time. It keeps its type."""
    samples = np.asarray(array)
    if (
        not isinstance(sample_rate_hz, int | float | np.number)
        or samples.ndim not in (1, 2)
        or samples.dtype.kind not in "fi"
    ):
        raise AudioError("an array needs its sample_rate, one or two dimensions, and float or signed samples")
    channels = np.atleast_2d(samples)
    channels = channels.T if len(channels) > channels.shape[1] else channels
    require_limits("the array", len(channels), channels.shape[1], sample_rate_hz, max_s)
    require_finite("the array", channels)
    return Audio(channels, round(sample_rate_hz))


def require_finite(name: object, samples: np.ndarray) -> None:
    if not samples.size:
        raise AudioError(f"{name} is empty", "empty")
    if not np.isfinite(samples).all():
        raise AudioError(f"{name} has non-finite samples (NaN or infinity)", "not_finite")


def require_limits(name: object, channels: int, samples: int, rate_hz: float, max_s: float | None) -> None:
    """`channels` is how many sound at once. Audio that is never held whole has no `max_s`, and no limit on length."""
    if not RATE_LIMITS_HZ[0] <= rate_hz <= RATE_LIMITS_HZ[1]:
        cause = f"has a sample rate of {rate_hz:g} Hz, outside the limits of {RATE_LIMITS_HZ[0]} to {RATE_LIMITS_HZ[1]}"
    elif channels > MAX_CHANNELS:
        cause = f"has {channels} channels, more than the limit of {MAX_CHANNELS}"
    elif max_s and samples > max_s * rate_hz:
        cause = f"is longer than the limit of {max_s:g} s"
    elif max_s and channels * samples > MAX_SAMPLES:
        cause = f"has more than the limit of {MAX_SAMPLES:,} samples over all its channels"
    else:
        return
    raise AudioError(f"{name} {cause}", "over_limit")


def pick_channel(name: object, channels: np.ndarray, channel: int) -> np.ndarray:
    if not 0 <= channel < len(channels):
        raise AudioError(f"{name} has no channel {channel} (it has {len(channels)}, counted from 0)", "no_channel")
    return channels[channel]


def resample(signal: np.ndarray, from_hz: int, to_hz: int = SAMPLE_RATE_HZ) -> np.ndarray:
    if from_hz == to_hz:
        return signal
    import torch  # Here, because it takes seconds and much audio is at the right rate already.
    import torchaudio

    # The kernel grows with both terms of the ratio: gigabytes for an odd rate such as 44,101 Hz.
    ratio = Fraction(to_hz, from_hz).limit_denominator(1000)
    return torchaudio.functional.resample(
        torch.from_numpy(np.ascontiguousarray(signal)),
        ratio.denominator,
        ratio.numerator,
        lowpass_filter_width=32,
        rolloff=0.95,
        resampling_method="sinc_interp_kaiser",
    ).numpy()


def wav_bytes(clip: np.ndarray) -> bytes:
    """A clip at the models' rate as a floating-point WAV file, with its peak at -1 dB."""
    import scipy.io.wavfile

    file = io.BytesIO()
    scipy.io.wavfile.write(file, SAMPLE_RATE_HZ, clip * (10 ** (-1 / 20) / np.abs(clip).max()))
    return file.getvalue()


def require_file(path: Path) -> None:
    if not path.is_file():
        raise AudioError(f"{path} is {'not a file' if path.exists() else 'missing'}", "missing")
    if not path.stat().st_size:
        raise AudioError(f"{path} is empty", "empty")


@contextmanager
def _blaming(path: Path, *decoder_errors: type[Exception]) -> Iterator[None]:
    """Report a decoder's own errors as faults of the file. Any other error is ours, and passes through."""
    try:
        yield
    except (OSError, *decoder_errors) as error:
        cause = getattr(error, "strerror", None) or error
        raise AudioError(f"{path} is corrupt or not audio ({cause})") from error


def _read_coded(path: Path, max_s: float) -> Audio:
    blocks = list(coded_blocks(path, max_s, lambda container: container.decode(audio=0), None))
    if not blocks:
        return Audio(np.empty((1, 0), np.float32), 0)
    if len({(len(block.channels), block.sample_rate_hz) for block in blocks}) > 1:
        raise AudioError(f"{path} changes its sample rate or its channels part of the way through")
    return Audio(np.concatenate([block.channels.T for block in blocks]).T, blocks[-1].sample_rate_hz)


def coded_blocks(
    path: Path, max_s: float | None, frames_of: Callable[[Any], Iterator], on_progress: Callable[[float], None] | None
) -> Iterator[Audio]:
    """Frame by frame, trusting no length in the header. A block ends where the rate or the channels change.

    `frames_of` decodes a PyAV container, and `on_progress` gets the share of the file that has been read.
    """
    import av  # Here, so that prepared banks train where PyAV is not installed.

    samples, size = 0, path.stat().st_size
    # Before version 19, PyAV fails on tags that are not UTF-8 unless it is given this keyword.
    lenient: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    # An open file, because FFmpeg would read a name such as "a:b.wav" as a protocol. With no protocol
    # allowed, a playlist cannot send it to other files or hosts.
    with (
        _blaming(path, av.FFmpegError),
        path.open("rb") as file,
        av.open(file, "r", options={"protocol_whitelist": "none"}, **lenient) as container,
    ):
        if not container.streams.audio:
            raise AudioError(f"{path} holds no audio")
        forms = itertools.groupby(frames_of(container), lambda frame: (frame.layout.nb_channels, frame.rate))
        for (channels, rate_hz), frames in forms:
            parts, held, interleave, length = [], 0, None, block_samples(channels, rate_hz)
            for frame in frames:
                samples, held = samples + frame.samples, held + frame.samples
                require_limits(path, channels, samples, rate_hz, max_s)
                # No further than interleaving: FFmpeg's conversions stop at 64 channels.
                interleave = interleave or av.AudioResampler(format=frame.format.packed)
                parts += [part.to_ndarray().reshape(-1, channels) for part in interleave.resample(frame)]
                if held >= length:
                    yield Audio(_to_float(np.concatenate(parts)).T, rate_hz)
                    parts, held = [], 0
                    if on_progress:
                        on_progress(file.tell() / size)
            if parts:
                yield Audio(_to_float(np.concatenate(parts)).T, rate_hz)


def block_samples(channels: int, rate_hz: int) -> int:
    return min(_BLOCK_S * rate_hz, _MAX_BLOCK_VALUES // max(channels, 1))


def _to_float(samples: np.ndarray) -> np.ndarray:
    if samples.dtype.kind == "f":
        return samples.astype(np.float32)
    scaled = samples.astype(np.float32) / 2.0 ** (8 * samples.itemsize - 1)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def _read_air(path: Path, max_s: float) -> Audio:
    import scipy.io

    with _blaming(path, Exception):  # SciPy has no one error for a damaged file.
        shapes = {name: shape for name, shape, _ in scipy.io.whosmat(path)}
    if not {"h_air", "air_info"} <= shapes.keys():
        raise AudioError(f"{path} is not an AIR file, which holds h_air and air_info; save it as WAV")
    with _blaming(path, Exception):
        rate_hz = float(scipy.io.loadmat(path, variable_names=["air_info"], simplify_cells=True)["air_info"]["fs"])
    channels, samples = sorted(shapes["h_air"])
    require_limits(path, channels, samples, rate_hz, max_s)
    with _blaming(path, Exception):
        response = scipy.io.loadmat(path, variable_names=["h_air"])["h_air"].astype(np.float32)
    return Audio(response if len(response) == channels else response.T, round(rate_hz))


def _read_sofa(path: Path, max_s: float) -> Audio:
    import h5py

    with _blaming(path), h5py.File(path, "r") as file:
        links = [file.get(name, getlink=True) for name in ("Data.IR", "Data.SamplingRate")]
        if not all(isinstance(link, h5py.HardLink) for link in links):
            raise AudioError(f"{path} holds no impulse responses (Data.IR and Data.SamplingRate)")
        responses, rates_hz = file["Data.IR"], file["Data.SamplingRate"]
        rate_hz = float(rates_hz[(0,) * rates_hz.ndim])
        # Positions, receivers, samples and, in some conventions, emitters.
        require_limits(path, responses.shape[1], responses.shape[2], rate_hz, max_s)
        # Unwritten data reads as zeros, so a tiny file could otherwise claim any size.
        is_stored = not responses.external and responses.id.get_storage_size() * 1100 >= responses.nbytes
        if responses.size > MAX_SAMPLES or not is_stored:
            raise AudioError(f"{path} claims {responses.size:,} samples, more than it holds or the limit", "over_limit")
        channels = np.moveaxis(responses.astype(np.float32)[...], 2, -1)
    return Audio(channels.reshape(-1, channels.shape[-1]), round(rate_hz))
