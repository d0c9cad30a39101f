"""What the page says about a take. The commands' own messages may name options that the page does not have."""

import re
from dataclasses import replace
from typing import NamedTuple, TypeVar

from roomacoustics.estimation import Estimate
from roomacoustics.judging import Finding, Source
from roomacoustics.judging.examination import LEFT_OUT
from roomacoustics.measurement import Measurement
from roomacoustics.reports.naming import format_value
from roomacoustics.targets import RT60
from roomacoustics.web.findings import MAX_MEASURED_S, PLAYED_SWEEP

Result = TypeVar("Result", Estimate, Measurement)


class Words(NamedTuple):
    """A status in a word or two, what to do next, and any cause that replaces the message after the take's name."""

    label: str
    next_step: str = ""
    cause: str | None = None


_AS_WAV = "Save the sound as a WAV file, and add that."
STATUSES = {
    "silent": Words("Silent", "Check that the right microphone is chosen and is not muted, then record again."),
    "too_short": Words("Too short", "Record ten seconds or more of someone talking.", "has too little sound"),
    "no_source": Words("No voice", "Switch off any noise, and record someone talking a few steps from the microphone."),
    "empty": Words("Empty", "Record again, or check that the file was saved or copied in full."),
    "missing": Words("Missing", "Add the file again.", "is not there"),
    "unreadable": Words(
        "Unreadable",
        "Choose an audio or video file, such as WAV, MP3 or MP4. "
        "For MATLAB, SOFA and Room EQ Wizard files, run “roomacoustics measure”.",
    ),
    "no_channel": Words("No such channel", _AS_WAV, "lacks the channel that was asked for"),
    "no_track": Words("No such track", _AS_WAV, "lacks the sound track that was asked for"),
    "no_turns": Words("No turns", "Add the whole recording.", "has none of the talkers' turns that were asked for"),
    "not_finite": Words("Damaged", "Export the recording again from the program that made it."),
    "over_limit": Words("Too long", f"Sweeps, claps and responses may last {MAX_MEASURED_S} s, in mono or stereo."),
    "wrong_excitation": Words(
        "Sweep not found",
        "If it was played here, unplug any headphones and turn the loudspeaker up. "
        "If another program played it, add the file that was played as well.",
        "holds no sweep that this page knows",
    ),
    "sweep": Words("Sweep not found", "Add the file that was played as well.", "is a recording of an unknown sweep"),
    "too_noisy": Words(
        "Too noisy",
        "Switch off fans and other noise, and record again. For a sweep, unplug any headphones and turn it up.",
        "has too much noise to measure",
    ),
    "clipped": Words(
        "Too loud",
        "Turn the microphone or the loudspeaker down, or move farther away, and record again.",
        "is louder than the microphone could take",
    ),
    "cut_short": Words(
        "Cut short", "Record again, and go on until the room is quiet.", "holds only a part of the sweep"
    ),
    "dropout": Words(
        "Has a gap",
        "Close other programs, use a cable in place of Bluetooth, and record again.",
        "lost or repeated a moment of sound while it was recorded",
    ),
    "no_room": Words(
        "No room in it",
        "Choose a real microphone, not a loopback or a monitor, and let the sound cross the room.",
        "holds sound that never went through a room, as if it came by a cable",
    ),
    "not_a_response": Words(
        "No claps", "Clap a few times, with two quiet seconds after each.", "holds no claps that die away"
    ),
    "failed": Words("Failed", "The other takes are not affected. Try again, or save the file as WAV and add that."),
    "damaged": Words(
        "Unreadable", "Try again to work it out anew.", "has a stored result that this version cannot read"
    ),
    PLAYED_SWEEP: Words(
        "Sweep to play", "Recordings of it are measured when you add them.", "is a sweep to play, not a recording"
    ),
    LEFT_OUT: Words("Does not count"),
}
KINDS = {"response": "Response or one clap", "sweep": "Sweep", "claps": "Claps", "speech or music": "Speech or music"}

_LIVE_NAME = "the stream"  # A `LiveEstimator` calls its sound so.
_COMMANDS_WORDS = {
    r", or ask for segments[^.;]*": "",
    r"`match`": "roomacoustics",
    r" \(Invalid data found when processing input\)": "",
}
_ROUGH_S, ENOUGH_S = 8, 25  # These count speech alone, without its pauses.


def in_the_pages_words(finding: Finding, name: str) -> Finding:
    """Return a finding under a take's present name, with messages and reasons that suit the page."""
    if isinstance(finding, Estimate):
        return reworded(finding, name)
    return replace(finding, measurement=reworded(finding.measurement, name))


def reworded(result: Result, name: str) -> Result:
    message, old_name = result.message, result.file or _LIVE_NAME
    if cause := words(result.status).cause:
        message = f"{name} {cause}"
    elif message and message.startswith(old_name):
        message = name + plainly(message.removeprefix(old_name))
    reasons = {quantity: plainly(reason) for quantity, reason in result.reasons.items()}
    return replace(result, file=name, message=message, reasons=reasons)


def plainly(text: str) -> str:
    for pattern, plain in _COMMANDS_WORDS.items():
        text = re.sub(pattern, plain, text)
    return text


def words(status: str) -> Words:
    return STATUSES.get(status, Words("No result"))


def summary(source: Source) -> str:
    """Sum up a take in a few words."""
    if source.status != "ok":
        return words(source.status).label
    return f"{format_value(source.rt60_s, RT60)} s" if source.rt60_s else "No RT60"


def speech_s(estimate: Estimate) -> float:
    share = 1 if estimate.speech_share is None else estimate.speech_share
    return (estimate.seconds or 0) * share if estimate.status == "ok" else 0


def prompt(estimate: Estimate) -> str:
    """Tell the talker whether to go on."""
    if estimate.status != "ok":
        return "No voice has been heard yet. Keep talking."
    if "rt60_s" in estimate.reasons:
        return "Too little of the room is heard. Move away from the microphone, and record again."
    if speech_s(estimate) < _ROUGH_S:
        return "Keep talking. The ranges below are still narrowing."
    if speech_s(estimate) < ENOUGH_S:
        return "That is enough for the echo. Go on for a better guess at the size."
    return "That is enough. You can stop now."
