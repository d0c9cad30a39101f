"""The ways in which a reference is degraded."""

import shutil
import subprocess
from typing import NamedTuple

import numpy as np
import scipy.signal

from roomacoustics.audio.encoding import decode_bytes, encode
from roomacoustics.errors import UserError
from roomacoustics.studies.quality import RATE_HZ

HE_AAC = "he_aac"
# These are each codec's bit rates in kbit/s. The paper uses those of HE-AAC, and those of AAC-LC from 64 up.
USUAL = {
    HE_AAC: (16, 20, 24, 32, 48),
    "aac_lc": (16, 24, 32, 48, 64, 96, 128),
    "opus": (8, 12, 16, 24, 32, 64),
    "mp3": (32, 48, 64, 128),
    "low_pass_3500": (None,),
    "low_pass_7000": (None,),
    "identical": (None,),
}
LADDERS = {**USUAL, "mp2": (32, 64, 96), "ac3": (32, 64, 96), "wma": (32, 64)}
LADDERS |= {f"noise_{snr_db}": (None,) for snr_db in (15, 30, 45)}
"""All conditions, including those that must be asked for: encoders kept out of training, and noise at an SNR in dB."""
# Each codec has FFmpeg's names for its encoder, for its container when writing, and for its container when reading.
_ENCODERS = {
    "aac_lc": ("aac", "adts", "aac"),
    "opus": ("libopus", "ogg", "ogg"),
    "mp3": ("libmp3lame", "mp3", "mp3"),
    "mp2": ("mp2", "mp2", "mp3"),
    "ac3": ("ac3", "ac3", "ac3"),
    "wma": ("wmav2", "asf", "asf"),
}


class Condition(NamedTuple):
    codec: str
    kbit_per_s: int | None

    @property
    def name(self) -> str:
        return f"{self.codec}_{self.kbit_per_s}" if self.kbit_per_s else self.codec

    def apply(self, signal: np.ndarray) -> np.ndarray:
        """Return the degraded signal, which still has the codec's delay and padding."""
        if self.codec == "identical":
            return signal
        if self.codec.startswith("noise"):
            level = signal.std() * 10 ** (-int(self.codec.rpartition("_")[2]) / 20)
            return signal + level * np.random.default_rng(0).standard_normal(len(signal), np.float32)
        if not self.kbit_per_s:
            taps = scipy.signal.firwin(511, int(self.codec.rpartition("_")[2]), window=("kaiser", 9), fs=RATE_HZ)
            return scipy.signal.oaconvolve(signal, taps, "same").astype(np.float32)
        if self.codec == HE_AAC:
            return _through_he_aac(signal, self.kbit_per_s)
        encoder, writer, reader = _ENCODERS[self.codec]
        return decode_bytes(encode(signal, RATE_HZ, encoder, writer, 1000 * self.kbit_per_s), RATE_HZ, reader)[0]


def has_he_aac() -> bool:
    """Tell whether the user's own ffmpeg can encode HE-AAC, which the FFmpeg inside PyAV cannot."""
    if not shutil.which("ffmpeg"):
        return False
    return b"libfdk_aac" in subprocess.run(["ffmpeg", "-hide_banner", "-encoders"], capture_output=True).stdout


def _through_he_aac(signal: np.ndarray, kbit_per_s: int) -> np.ndarray:
    command = f"ffmpeg -v error -f f32le -ar {RATE_HZ} -ac 1 -i - -c:a libfdk_aac -profile:a aac_he"
    command += f" -b:a {kbit_per_s}k -f adts -"
    done = subprocess.run(command.split(), input=signal.astype("<f4").tobytes(), capture_output=True)
    if not done.returncode:
        decoded, profile = decode_bytes(done.stdout, RATE_HZ, "aac")
        if profile.startswith("HE-AAC"):
            return decoded
    cause = done.stderr.decode(errors="replace").strip() if done.returncode else f"it wrote {profile}"
    raise UserError(f"your ffmpeg cannot encode HE-AAC ({cause}); leave {HE_AAC} out of --codecs")
