"""What the server answers to the page, where a browser would add nothing to the test."""

import io
import json
import re

import numpy as np
import pytest
import soundfile
from helpers import PROJECT, RATE, talk_in_room
from recordings import claps, in_room, other_sweep, own_sweep, response, speech, wav
from serving import send, send_form, serving

import roomacoustics
from roomacoustics import Estimate, Interval
from roomacoustics.inference.describing import _TOO_FAINT
from roomacoustics.judging import finding_to_json
from roomacoustics.measurement import Measurement, Position
from roomacoustics.web import talks, wording


def examined(port, content, *played, **fields):
    files = [("file", "upload.wav", content), *(("excitation", "played.wav", each) for each in played)]
    return send_form(port, "/page/examine", files, **fields)[1]


def stored(finding):
    return {"finding": json.dumps(finding_to_json(finding))}


def ask(port, path, takes, *files, **room):
    """Send one room, whose takes are named by their places."""
    takes = [{"id": str(place), "name": f"Take {place}", **take} for place, take in enumerate(takes)]
    rooms = json.dumps([{"id": "a", "name": "Den", "use": "classroom", "takes": takes, **room}])
    return send_form(port, f"/page/{path}", [("rooms", "blob", rooms.encode()), *files])[1]


def line_of(port, take):
    return ask(port, "room", [take])["takes"]["0"]


def documented_statuses():
    manuals = "".join((PROJECT / "docs" / name).read_text(encoding="utf-8") for name in ("estimate.md", "measure.md"))
    tables = re.findall(r"(?m)^\| `status` \| The .*\n((?:\|.*\n)+)", manuals)
    assert len(tables) == 2
    return [status for row in "".join(tables).splitlines() for status in re.findall(r"`(\w+)`", row.split("|")[1])]


@pytest.mark.parametrize("status", [*documented_statuses(), "sweep"])
def test_every_status_has_a_label_and_a_next_step_under_the_takes_own_name(port, status):
    line = line_of(port, stored(Position(Measurement("old.wav", status, "old.wav has a fault"))))
    assert line["summary"] == wording.STATUSES[status].label
    assert line["nextStep"]
    assert line["message"].startswith("Take 0 ")
    assert not line["counts"]


def test_real_faults_are_named_without_the_commands_options(port):
    swept, noise = in_room(own_sweep(), 0.5), 0.01 * np.random.default_rng(0).standard_normal(11 * RATE)
    for label, content, origin in [
        ("Silent", wav(np.zeros(2 * RATE)), "file"),
        ("Too noisy", wav(noise), "sweep"),
        ("No room in it", wav(own_sweep()), "sweep"),
        ("Has a gap", wav(np.delete(swept, slice(4 * RATE, 4 * RATE + 700))), "sweep"),
        ("Sweep not found", wav(in_room(other_sweep(), 0.5)), "file"),
        ("No claps", speech(0.6), "claps"),
        ("Too loud", claps(0.6, gain=60), "claps"),
        ("Too long", wav(np.zeros((800_000, 8), np.int16), 48_000, "FLAC"), "claps"),
    ]:
        view = ask(port, "room", [examined(port, content, origin=origin)])
        assert view["takes"]["0"]["summary"] == label
        assert not re.search("--[a-z]|excitation|`", json.dumps(view))


def test_speech_in_loud_noise_is_not_taken_for_a_drowned_sweep(port):
    def drowned(signal, snr_db):
        noisy = signal + signal.std() * 10 ** (-snr_db / 20) * np.random.default_rng(0).standard_normal(len(signal))
        return wav(0.5 * noisy / np.abs(noisy).max())

    talk = drowned(talk_in_room(0.6, seconds=4), -8)
    assert [examined(port, talk, origin=origin)["status"] for origin in ("sweep", "file")] == ["too_noisy", "ok"]
    for snr_db in (-5, -30):  # The first is still found, and the model would take it for music.
        assert examined(port, drowned(in_room(own_sweep(), 0.5), snr_db))["status"] == "too_noisy"


def test_a_room_too_faint_to_hear_shows_why_and_keeps_the_other_values(port):
    reason = f"it is <faint>; {_TOO_FAINT}"
    faint = stored(Estimate(file=None, status="ok", seconds=8, reasons={"rt60_s": reason}, sti=Interval(0.97, 0.9, 1)))
    own, room = ask(port, "take", [faint])["html"], ask(port, "room", [faint])
    for text in ("Cannot tell", "it is &lt;faint&gt;; the reverberation", "<b>0.97</b>", "0.90 to 1.00"):
        assert text in own
    assert room["takes"]["0"]["summary"] == "Does not count"
    assert "segments" not in own + json.dumps(room) + ask(port, "report", [faint])["html"]


def test_a_recording_finds_its_sweep_among_several_or_in_its_own_loopback(port):
    short, long = other_sweep(2), other_sweep(3)
    assert examined(port, wav(short))["status"] == examined(port, wav(own_sweep()))["status"] == "played_sweep"
    recorded = in_room(short, 0.5)
    for take in (examined(port, wav(recorded), wav(long), wav(short)), examined(port, wav(np.c_[recorded, short]))):
        assert float(line_of(port, take)["summary"].split()[0]) == pytest.approx(0.5, rel=0.08)
    assert examined(port, wav(np.clip(9 * in_room(own_sweep(), 0.5), -1, 1)), wav(short))["status"] == "clipped"


@pytest.mark.parametrize(
    ("size", "remedy"),
    [
        ({"volume": "1,200"}, "such as 4.5 or 1200"),
        ({"volume": "nan"}, "such as 4.5 or 1200"),
        ({"length": "6", "width": "4"}, "all three"),
        ({"length": "6", "width": "4", "height": "3", "volume": "72"}, "not both"),
        ({"length": "600", "width": "400", "height": "300"}, "in metres"),
    ],
)
def test_an_unclear_size_is_named_and_never_guessed(port, size, remedy):
    view = ask(port, "room", [examined(port, response(0.9))], **size)
    assert remedy in view["sizeFault"]
    assert view["headline"]
    assert view["size"] is None


def test_a_damaged_stored_result_spoils_no_other_take_and_a_damaged_request_is_refused(port):
    good = examined(port, response(0.9))
    view = ask(port, "room", [{"finding": good["finding"][:99]}, {"finding": '{"version": 99}'}, good])
    assert [(line["counts"], line["mayRetry"]) for line in view["takes"].values()] == [(0, 1), (0, 1), (1, 0)]
    assert "choose one of" in ask(port, "room", [good], use="kitchen")["message"]
    for rooms in (b"", b"[]", b"[1]", b'[{"name": "a"}]'):
        assert send_form(port, "/page/room", [("rooms", "blob", rooms)])[0] == 400


def test_a_synthetic_response_that_is_added_again_does_not_count_but_a_measured_one_does(port):
    from_talk = ask(port, "take-response", [examined(port, speech(0.6))])
    from_room = ask(port, "room-response", [examined(port, response(0.5))])
    measured = send_form(port, "/page/take-response", [("file", "seat.wav", response(0.5))])[1]
    lines = [line_of(port, examined(port, each)) for each in (from_talk, from_room, measured)]
    assert [line["counts"] for line in lines] == [False, False, True]
    assert roomacoustics.measure(*soundfile.read(io.BytesIO(measured))).rt60_s == pytest.approx(0.5, rel=0.08)


def test_a_dry_file_that_decodes_to_much_is_refused(port):
    long = ("dry", "long.flac", wav(np.zeros(301 * 8000, np.int16), 8000, "FLAC"))
    assert ask(port, "hear", [examined(port, response(0.5))], long)["status"] == "over_limit"


def send_talk(port, name, samples, start, end, has_ended="false"):
    query = f"id={name}&rateHz={RATE}&channels=1&start={start}&recorded={end}&hasEnded={has_ended}"
    return send(port, samples[start:end], f"/page/talk?{query}")[1]


def test_a_talk_hears_each_part_once_and_is_forgotten_when_it_ends(port):
    talk = talk_in_room(0.6, seconds=4).astype("<f4")
    samples, half = talk.tobytes(), talk.nbytes // 2
    assert send_talk(port, "a", samples, half, 2 * half) == {"arrived": 0, "result": None}
    assert [send_talk(port, "a", samples, 0, half)["arrived"] for _ in range(2)] == [half, half]
    found = json.loads(send_talk(port, "a", samples, half, 2 * half, "true")["result"]["finding"])["estimate"]
    assert found["rt60_s"]["value"] == pytest.approx(roomacoustics.estimate(talk, RATE).rt60_s.value, rel=0.01)
    assert send_talk(port, "a", samples, 2 * half, 2 * half)["arrived"] == 0


def test_only_a_few_talks_are_held_at_once(monkeypatch):
    monkeypatch.setattr(talks, "MAX_TALKS", 1)
    with serving() as port:
        assert send_talk(port, "a", bytes(8), 0, 4)["arrived"] == 4
        assert send_talk(port, "b", bytes(8), 0, 4)["status"] == "busy"
        send_talk(port, "a", bytes(8), 4, 8, "true")
        assert send_talk(port, "b", bytes(8), 0, 4)["arrived"] == 4
