"""The reader that every command shares: formats, damage, folders, channels and tracks."""

import gc
import io
import json
import re
import struct
import sys
import warnings
import zipfile
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import scipy.signal
import soundfile
import torch
from helpers import PROJECT, RATE, decaying_noise, read_csv, run_process, talk_in_room, write_coded

import roomacoustics
from roomacoustics.audio import Recording, decode, decoding
from roomacoustics.audio.finding import is_audio
from roomacoustics.corpora.manifest import Entry
from roomacoustics.corpora.signals import read_recording, read_response
from roomacoustics.data.banks.synthetic import synthesise_talker
from roomacoustics.errors import AudioError, UsageError

TALK = talk_in_room(0.8)
DRY = synthesise_talker(np.random.default_rng(0), 7)[RATE : 7 * RATE]
DRY *= TALK.std() / DRY.std()
TIMES_S = np.arange(len(TALK)) / RATE
HISS = np.random.default_rng(1).standard_normal(len(TALK))
RESPONSE = 0.2 * decaying_noise(np.random.default_rng(0), 0.5)
CLICKS = np.sin(2 * np.pi * 1000 * TIMES_S) * (TIMES_S % 0.5 < 0.03)
# Many arrays here have channels that hold different sounds.
pytestmark = pytest.mark.filterwarnings("ignore:Only one of the array's")
NOT_THE_ROOM = {
    "silence": 0 * TALK,
    "faint dry feed": 0.003 * DRY,
    "dry feed": DRY,
    "loud dry feed": 10 * DRY,
    "crosstalk": 0.01 * TALK + 1e-4 * HISS,
    "clicks": CLICKS,
    "beeps": np.sin(2 * np.pi * 880 * TIMES_S) * (TIMES_S % 0.6 < 0.2),
    "timecode": np.repeat(np.cumsum((HISS[::4] > 0) | (np.arange(len(TALK) // 4) % 2 == 0)) % 2 - 0.5, 4),
    "hum": sum(np.sin(2 * np.pi * 50 * n * TIMES_S) / n for n in range(1, 12)),
    "hiss that is switched on": 0.2 * HISS * (TIMES_S > 2),
}


def answers(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def write_tracks(path, signals, default=(), codec="flac", rate=RATE):
    """Write one mono track for each signal."""
    with av.open(str(path), "w", container_options={"default_mode": "passthrough"} if default is None else {}) as file:
        tracks = [file.add_stream(codec, rate, layout="mono", bit_rate=64_000) for _ in signals]
        for number in default or ():
            tracks[number].disposition = av.stream.Disposition.default.value
        for track, signal in zip(tracks, signals, strict=True):
            frame = av.AudioFrame.from_ndarray(signal.astype(np.float32)[None], "flt", "mono")
            frame.rate, frame.pts = RATE, 0
            file.mux([*track.encode(frame), *track.encode(None)])
    return path


def heard(source, rate=None, channel=None, track=None):
    """Return the track and the channel that the reader settles on, and the signal that it streams."""
    recording = Recording(source, rate, track=track)
    signal = recording.hear(lambda blocks: np.concatenate(list(blocks)), channel)
    return recording.track, recording.channel, signal


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("valid24_in_32.wav", {"rt60_s": 0.60, "c50_db": 7.9}),
        ("several_emitters.sofa", {"rt60_s": 0.5, "channels": 6}),
        ("undecodable_track_first.mov", {"rt60_s": 0.60, "track": 1}),
        ("bad_last_packet.opus", {"rt60_s": 0.59}),
        ("text_export.txt", {"rt60_s": 0.59}),
    ],
)
def test_real_responses_in_awkward_files_are_measured(shared, name, expected):
    if name.endswith(".sofa"):
        pytest.importorskip("h5py")
    result = roomacoustics.measure(shared / "cases" / name)
    assert {key: getattr(result, key) for key in expected} == pytest.approx(expected, rel=0.03)
    assert bool(result.message) == name.startswith("bad")


def test_real_recordings_in_awkward_files_are_estimated(cli, shared):
    expected = {
        **dict.fromkeys(["memos/new.qta", "memos/old.opus", "pauses_dtx.amr"], (0.6, 0, 0)),
        **dict.fromkeys(["stereo_faint_dry.flac", "stereo_click.flac"], (1.1, 0, 0)),
        **dict.fromkeys(["default_track_second.mp4", "silent_track_first.mkv"], (1.1, 1, 0)),
    }
    paths = [shared / "cases" / name for name in ["memos", *list(expected)[2:], "lost_packet.ts"]]
    *sound, damaged = answers(cli("estimate", "--json", *paths))
    assert [(a["rt60_s"]["value"], a["track"], a["channel"]) for a in sound] == [
        pytest.approx(each, rel=0.2) for each in expected.values()
    ]
    assert not any("message" in answer for answer in sound)
    assert sound[2]["seconds"] == 350 * 0.02  # AMR's pauses keep their length.
    assert "damaged in 1 of its packets" in damaged["message"]


@pytest.mark.parametrize("other", NOT_THE_ROOM)
def test_the_talker_in_the_room_is_heard_in_either_channel(other):
    for channel in (0, 1):
        pair = np.roll([TALK, NOT_THE_ROOM[other]], channel, axis=0)
        assert heard(pair, RATE)[1] == channel


@pytest.mark.parametrize("other", ["hissy copy", "clear hissy copy", "another room's talker"])
def test_a_talker_in_a_booth_is_not_taken_for_a_dry_feed(other):
    booth = scipy.signal.fftconvolve(DRY, decaying_noise(np.random.default_rng(0), 0.1))[: len(DRY)]
    booth /= booth.std()
    others = {
        "hissy copy": 0.1 * booth + 0.05 * HISS,
        "clear hissy copy": 0.5 * booth + 0.05 * HISS,
        "another room's talker": 0.05 * np.roll(talk_in_room(1.0, seed=3), RATE) / TALK.std(),
    }
    for channel in (0, 1):
        assert heard(np.roll([booth, others[other]], channel, axis=0), RATE)[1] == channel


def test_a_dry_feed_gives_way_after_minutes_in_which_only_the_room_was_heard():
    audience = np.resize(0.2 * talk_in_room(0.8, seed=1), 100 * RATE)
    pair = [np.concatenate([0 * audience, 3 * DRY]), np.concatenate([audience, np.roll(TALK, RATE // 20)])]
    assert heard(pair, RATE)[1] == 1


@pytest.mark.parametrize("seed", range(6))
def test_the_talker_is_found_among_any_mix_of_other_channels_at_any_rate(seed):
    rng = np.random.default_rng(seed)
    channels = [NOT_THE_ROOM[name] for name in rng.choice(list(NOT_THE_ROOM), 5)]
    channels.insert(place := rng.integers(6), TALK)
    rate = rng.choice([8000, 22_050, 44_100, 48_000])
    assert heard(scipy.signal.resample_poly(channels, rate, RATE, axis=1), rate)[1] == place


def test_a_talker_who_starts_late_is_heard_from_start_to_end(tmp_path):
    late = np.concatenate([np.zeros(45 * RATE), TALK])
    soundfile.write(tmp_path / "a.wav", np.transpose([0.01 * np.resize(HISS, len(late)), late]), RATE, "FLOAT")
    _, channel, signal = heard(tmp_path / "a.wav")
    assert channel == 1
    np.testing.assert_allclose(signal, late, atol=1e-6)


def test_two_like_microphones_give_the_first_and_a_steady_sound_beats_a_dead_channel():
    assert heard([0.7 * TALK, talk_in_room(0.8, seed=1)], RATE)[1] == 0
    assert heard([1e-4 * HISS[::-1], HISS], RATE)[1] == 1


@pytest.mark.parametrize(
    ("signals", "default", "expected"),
    [
        ([TALK, talk_in_room(0.3)], [1], 1),
        ([talk_in_room(0.3), TALK], [0], 0),
        ([0 * TALK, TALK], [0], 1),
        ([0.5 * CLICKS, 0.01 * HISS, TALK], [0], 2),
        ([0.003 * DRY, TALK], [0], 1),
        ([0.5 * DRY, TALK], None, 1),
        ([0.5 * DRY, TALK], [0, 1], 1),
    ],
)
def test_the_default_track_is_heard_if_it_holds_a_talker(tmp_path, signals, default, expected):
    track, _, signal = heard(write_tracks(tmp_path / "a.mka", signals, default))
    assert track == expected
    np.testing.assert_allclose(signal, signals[expected] - signals[expected].mean(), atol=1e-4)


def test_the_channel_and_the_track_are_named_and_can_be_set(cli):
    rooms = [talk_in_room(0.3), talk_in_room(1.5)]
    soundfile.write("pair.wav", np.transpose([CLICKS, *rooms]), RATE)
    write_tracks("tracks.mka", rooms, [1])
    assert re.match(r"tracks.mka \(6.0 s, .*track 1 of 2 tracks", cli("estimate", "tracks.mka").out)
    assert "channel 2 of 3 channels" in cli("estimate", "pair.wav", "--channel", 2).out
    cli("estimate", "tracks.mka", "--csv", "rooms.csv")
    cli("estimate", "pair.wav", "--channel", 2, "--csv", "rooms.csv")
    rows = read_csv("rooms.csv")
    assert [(row["track"], row["channel"]) for row in rows] == [("1", "0"), ("0", "2")]
    assert [float(row["rt60_s"]) for row in rows] == pytest.approx([1.5, 1.5], rel=0.3)
    (answer,) = answers(cli("estimate", "tracks.mka", "--track", 0, "--json"))
    result = roomacoustics.estimate("pair.wav", channel=1)
    assert (answer["track"], answer["tracks"], result.channel, result.channels) == (0, 2, 1, 3)
    assert [answer["rt60_s"]["value"], result.rt60_s.value] == pytest.approx([0.3, 0.3], rel=0.3)
    for command in ("estimate", "measure"):
        assert "no channel 3 (it has 3" in cli(command, "pair.wav", "--channel", 3, check=False).refusal()
        assert "no audio track 2 (it has 2" in cli(command, "tracks.mka", "--track", 2, check=False).refusal()
        assert "not a number from 0" in cli(command, "pair.wav", "--track", "x", check=False).refusal(2)


def test_classify_hears_a_late_sound_beside_a_silent_channel(cli):
    model, late = PROJECT / "tests/stored/format_1_classifier", np.pad(TALK, (25 * RATE, 0))
    soundfile.write("mono.wav", late, RATE)
    soundfile.write("pair.wav", np.transpose([0 * late, late]), RATE)
    mono, pair = answers(cli("classify", "mono.wav", "pair.wav", "--model", model, "--json"))
    assert (pair["channel"], pair["probabilities"]) == (1, mono["probabilities"])
    assert cli("classify", "pair.wav", "--model", model).out.startswith("pair.wav (channel 1 of 2 channels): ")
    assert "silent" in cli("classify", "pair.wav", "--model", model, "--channel", 0, check=False).refusal()


def test_quality_scores_the_track_and_the_channel_that_it_is_given(cli):
    noisy = TALK + 0.02 * HISS
    soundfile.write("reference.wav", np.transpose([TALK, TALK])[: 2 * RATE], RATE)
    soundfile.write("pair.wav", np.transpose([TALK, noisy])[: 2 * RATE], RATE)
    write_tracks("tracks.mka", [noisy[: 2 * RATE], TALK[: 2 * RATE]], [1])
    clean = [["tracks.mka"], ["pair.wav", "--channel", 0]]
    spoilt = [["tracks.mka", "--track", 0], ["pair.wav", "--channel", 1]]
    given = [answers(cli("quality", "reference.wav", "--json", *more))[0] for more in clean + spoilt]
    assert [(each["track"], each["channel"]) for each in given] == [(1, "mean"), (0, 0), (0, "mean"), (0, 1)]
    assert min(each["mos"] for each in given[:2]) > max(each["mos"] for each in given[2:]) + 0.3


@pytest.mark.parametrize("dead", [0 * RESPONSE, 0.05 * HISS[: len(RESPONSE)], 0.002 * RESPONSE])
def test_measure_and_a_corpus_pass_over_a_dead_first_channel(tmp_path, dead):
    soundfile.write(path := tmp_path / "a.wav", np.transpose([dead, RESPONSE]), RATE, "FLOAT")
    result = roomacoustics.measure(path)
    assert (result.channel, result.rt60_s) == (1, pytest.approx(0.5, rel=0.1))
    np.testing.assert_allclose(read_response(Entry(path, "", "train", "")), RESPONSE / abs(RESPONSE).max(), atol=1e-6)


@pytest.mark.parametrize("dead", [0 * RESPONSE, 2e-4 * HISS[: len(RESPONSE)], 0.002 * RESPONSE])
def test_measure_and_a_corpus_pass_over_a_dead_default_track(tmp_path, dead):
    path = write_tracks(tmp_path / "a.mka", [dead, RESPONSE], [0])
    result = roomacoustics.measure(path)
    assert (result.track, result.rt60_s) == (1, pytest.approx(0.5, rel=0.1))
    assert roomacoustics.measure(path, track=0).track == 0
    np.testing.assert_allclose(read_response(Entry(path, "", "train", "")), RESPONSE / abs(RESPONSE).max(), atol=1e-3)


def test_a_weaker_first_microphone_or_default_track_is_measured(tmp_path):
    assert roomacoustics.measure([0.1 * RESPONSE, RESPONSE], RATE).channel == 0
    assert roomacoustics.measure(write_tracks(tmp_path / "a.mka", [RESPONSE, 0.1 * RESPONSE], [1])).track == 1


def test_a_corpus_takes_the_strongest_talker_and_not_a_louder_hum(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.transpose([NOT_THE_ROOM["hum"], 0.5 * TALK, DRY]), RATE, "FLOAT")
    assert np.corrcoef(read_recording(Entry(tmp_path / "a.wav", "", "train", "")), DRY)[0, 1] > 0.999


@pytest.mark.parametrize("valid_bits", [16, 20, 24, 32])
def test_integer_wav_is_read_whatever_its_valid_bits(tmp_path, valid_bits):
    pair = np.array([RESPONSE, RESPONSE[::-1]])
    soundfile.write(path := tmp_path / "a.wav", pair.T, RATE, "PCM_32", format="WAVEX")
    content = bytearray(path.read_bytes())
    struct.pack_into("<H", content, content.index(b"fmt ") + 26, valid_bits)
    path.write_bytes(content)
    np.testing.assert_allclose(decode(path, 10).channels, pair, atol=1e-6)


@pytest.mark.parametrize(
    ("data_type", "axes"), [("FIRE", (0, 1, 2, 3)), (np.bytes_("FIRE"), (0, 1, 2, 3)), ("FIR-E", (0, 1, 3, 2))]
)
def test_sofa_gives_a_channel_for_each_position_receiver_and_emitter(tmp_path, data_type, axes):
    responses = np.random.default_rng(0).standard_normal((2, 2, 3, 500)).astype(np.float32)
    with pytest.importorskip("h5py").File(tmp_path / "a.sofa", "w") as file:
        file["Data.IR"], file["Data.SamplingRate"] = responses.transpose(axes), [RATE]
        file.attrs["DataType"] = data_type
    assert np.array_equal(decode(tmp_path / "a.sofa", 10).channels, responses.reshape(12, 500))


@pytest.mark.parametrize(("newline", "mark"), [("\n", "."), ("\r\n", ",")])
def test_room_eq_wizards_text_is_read_and_found(cli, newline, mark):
    header = ["* Impulse Response data saved by REW V5.31", "* Measurement: Büro", "160 // Peak index"]
    header += ["2.2675736961451248E-5 // Sample interval (seconds)", "0.0 // Data offset (dB)", "* Data start"]
    text = newline.join([*header, *map(str, RESPONSE), ""]).replace(".", mark)
    Path("a.txt").write_bytes(text.encode("latin-1"))
    audio = decode(Path("a.txt"), 10)
    assert audio.sample_rate_hz == 44_100
    np.testing.assert_allclose(audio.channels[0], RESPONSE, atol=1e-7)
    Path("b.txt").write_bytes(text.encode("latin-1") + b"nonsense")
    assert [each["status"] for each in answers(cli("measure", ".", "--json", check=False))] == ["ok", "unreadable"]


def test_tags_that_are_not_utf_8_do_not_matter(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.wav", "w", RATE, 1) as file:
        file.title = "Bxro"
        file.write(RESPONSE)
    path.write_bytes(path.read_bytes().replace(b"Bxro", "Büro".encode("latin-1")))
    assert decode(path, 10).channels.shape == (1, len(RESPONSE))


def test_a_bug_of_ours_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.wav", RESPONSE, RATE)
    monkeypatch.setattr(av, "open", lambda file: None)
    with pytest.raises(TypeError):
        decode(tmp_path / "a.wav", 10)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.aac", "aac"),
        ("a.ts", "ac3"),
        ("a.mp3", "libmp3lame"),
        ("a.mka", "flac"),
        ("a.opus", "libopus"),
        ("a.wv", "wavpack"),
    ],
)
def test_a_little_damage_anywhere_is_forgiven(tmp_path, name, codec):
    path, rng = write_tracks(tmp_path / name, [TALK], codec=codec, rate=48_000), np.random.default_rng(0)
    content, messages = path.read_bytes(), []
    for start in rng.integers(len(content) // 4, len(content) * 3 // 4, 4):
        for spoilt in (content[:start] + rng.bytes(300) + content[start + 300 :], content[:start]):
            path.write_bytes(spoilt)
            recording = Recording(path)
            assert recording.whole(10).channels.shape[1] >= 48_000
            messages.append(recording.damage)
    assert any(messages)


def test_sound_after_a_damaged_packet_keeps_its_time(tmp_path):
    path = write_tracks(tmp_path / "a.m4a", [TALK], codec="aac")
    whole = decode(path, 10).channels[0]
    with av.open(str(path)) as file:
        start, size = [(packet.pos, packet.size) for packet in file.demux()][30]
    content = path.read_bytes()
    path.write_bytes(content[:start] + b"\x5a" * size + content[start + size :])
    recording = Recording(path)
    mended = recording.whole(10).channels[0]
    assert recording.damaged_packets == 1
    assert np.corrcoef(mended[3 * RATE :], whole[3 * RATE :])[0, 1] > 0.99


@pytest.mark.parametrize("command", ["estimate", "measure"])
def test_a_folder_search_tries_every_file_and_counts_the_rest(cli, command):
    Path("in").mkdir()
    signal = TALK if command == "estimate" else RESPONSE
    for name in ("in/memo", "in/take.001", "in/.hidden.wav"):
        soundfile.write(name, signal, RATE, format="WAV")
    write_tracks("in/film.nut", [signal])
    Path("in/notes.txt").write_text("Nothing to hear.\n" * 50)
    Path("in/photo.jpg").write_bytes(bytes(100))
    Path("in/weights.bin").write_bytes(np.random.default_rng(0).bytes(50_000))
    outcome = cli(command, "in", "--json")
    assert [Path(answer["file"]).name for answer in answers(outcome)] == ["film.nut", "memo", "take.001"]
    assert outcome.err == f"Passed over 3 files that are not audio, such as {Path('in/notes.txt')}\n"


@pytest.mark.parametrize("command", ["estimate", "measure"])
def test_a_broken_video_in_a_folder_is_reported(cli, command):
    path = write_tracks(Path("cut.mp4"), [RESPONSE], codec="aac")
    path.write_bytes(path.read_bytes()[:2000])
    (answer,) = answers(cli(command, ".", "--json", check=False))
    assert (answer["file"], answer["status"]) == ("cut.mp4", "unreadable")


def test_a_search_reads_little_of_a_data_file_and_finds_sound_behind_a_large_tag(tmp_path, monkeypatch):
    (tmp_path / "weights.bin").write_bytes(np.random.default_rng(0).bytes(2**21))
    sound = write_tracks(tmp_path / "a.mp3", [TALK], codec="libmp3lame").read_bytes()
    (tmp_path / "tagged").write_bytes(b"ID3\x03\x00\x00\x00\x10\x00\x00" + bytes(2**18) + sound)
    assert is_audio(tmp_path / "tagged")
    sizes, read = [], decoding._FileForFFmpeg.read
    monkeypatch.setattr(decoding._FileForFFmpeg, "read", lambda file, size: sizes.append(size) or read(file, size))
    assert not is_audio(tmp_path / "weights.bin")
    assert 0 < sum(sizes) <= 2**17


def test_a_name_that_starts_with_a_dash_follows_two_dashes(cli):
    soundfile.write("-x.wav", TALK[: 2 * RATE], RATE)
    soundfile.write("--json.wav", RESPONSE, RATE)
    assert answers(cli("estimate", "--json", "--", "-x.wav"))[0]["file"] == "-x.wav"
    assert cli("measure", "--", "--json.wav").out.startswith("--json.wav (16000 Hz)")
    assert cli("quality", "--", "-x.wav", "-x.wav").out == "-x.wav: MOS 4.73\n"


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_tensors_that_need_gradients_are_read_in_any_precision(dtype):
    for function, signal in ((roomacoustics.estimate, TALK), (roomacoustics.measure, RESPONSE)):
        results = [
            function(each, RATE).rt60_s for each in (torch.tensor(signal, dtype=dtype, requires_grad=True), signal)
        ]
        given, expected = (getattr(result, "value", result) for result in results)
        assert given == pytest.approx(expected, rel=0.02)


def test_importing_the_reader_imports_no_large_library(tmp_path):
    script = "import sys, roomacoustics.audio.encoding; print(*sys.modules)"
    assert not {"av", "torch", "scipy", "h5py", "rich"} & set(
        run_process([sys.executable, "-c", script], tmp_path).stdout.split()
    )


class DecodedCell:
    """This has the one method that we use of TorchCodec's decoder, which needs a system FFmpeg."""

    def get_all_samples(self):
        return SimpleNamespace(data=torch.tensor(TALK)[None], sample_rate=RATE)


def test_bytes_file_objects_and_audio_dicts_give_what_the_file_gives(tmp_path):
    soundfile.write(path := tmp_path / "talk.flac", TALK, RATE, "PCM_24")
    expected, coded = roomacoustics.estimate(path).rt60_s.value, path.read_bytes()
    with path.open("rb") as file:
        forms = [
            (coded, None),
            (memoryview(coded), None),
            (io.BytesIO(coded), None),
            (file, str(path)),
            ({"bytes": coded, "path": "elsewhere.flac"}, "elsewhere.flac"),
            ({"bytes": None, "path": str(path)}, str(path)),
            ({"array": TALK, "sampling_rate": RATE, "path": "elsewhere.flac"}, "elsewhere.flac"),
            (DecodedCell(), None),
        ]
        for form, name in forms:
            result = roomacoustics.estimate(form)
            assert (result.file, result.rt60_s.value) == (name, pytest.approx(expected, rel=1e-3))
    soundfile.write(path, RESPONSE, RATE, "PCM_24")
    assert roomacoustics.measure(path.read_bytes()).rt60_s == roomacoustics.measure(path).rt60_s
    with path.open() as text, pytest.raises(UsageError, match="binary mode"):
        roomacoustics.estimate(text)
    for form, cause in (
        (b"", "is empty"),
        (b"not audio" * 99, "corrupt or not audio"),
        ({"audio": TALK}, "dict needs"),
    ):
        with pytest.raises(AudioError, match=cause):
            roomacoustics.estimate(form)


@pytest.mark.parametrize("is_decoded", [False, True])
def test_a_data_sets_cell_gives_what_its_file_gives_and_keeps_its_name(tmp_path, is_decoded):
    def estimate(path, content=None):
        cell = {"path": path, "bytes": content}
        decoder = SimpleNamespace(_hf_encoded=cell, get_all_samples=lambda: pytest.fail("TorchCodec was asked"))
        return next(roomacoustics.estimate_many([decoder if is_decoded else cell]))

    path = write_tracks(tmp_path / "a.mp3", [TALK[: 2 * RATE]], codec="libmp3lame")
    path.write_bytes(content := path.read_bytes()[:5000] + bytes(400) + path.read_bytes()[5400:])
    with zipfile.ZipFile(archive := tmp_path / "clips.zip", "w", zipfile.ZIP_DEFLATED) as files:
        files.writestr("in/a.mp3", content)
    expected = roomacoustics.estimate(path)
    for name, held in [(str(path), None), ("a.mp3", content), (f"zip://in/a.mp3::{archive}", None)]:
        result = estimate(name, held)
        assert (result.file, result.rt60_s) == (name, expected.rt60_s)
        assert result.message.startswith(f"{name} is damaged")
    faults = [f"zip://b.mp3::{archive}", f"zip://a.mp3::{tmp_path}/absent.zip", f"zip://a.mp3::{path}"]
    assert [estimate(name).status for name in faults] == ["missing", "missing", "unreadable"]


def test_a_batch_in_one_array_is_never_silently_read_as_channels():
    def heard(array, channel=None):
        return Recording(array, RATE).hear(lambda parts: sum(map(len, parts)), channel)

    batch = np.array([talk_in_room(0.5, 4, seed) for seed in range(4)])
    for form in (batch, torch.tensor(batch), batch[:, None], [batch[0], batch[1][:-1]], ["a.wav", "b.wav"]):
        with pytest.raises(AudioError, match="estimate_many"):
            heard(form)
    rng = np.random.default_rng(0)
    microphones = np.array([scipy.signal.fftconvolve(DRY, decaying_noise(rng, 0.4))[: 4 * RATE] for _ in range(3)])
    for doubtful in (batch[:2], microphones):
        with pytest.warns(UserWarning, match="estimate_many"):
            heard(doubtful)
    warnings.simplefilter("error")
    assert heard(microphones[:2]) == heard(microphones.T) == heard(batch, channel=1) == 4 * RATE


def test_no_decoded_audio_waits_for_the_garbage_collector(tmp_path):
    """Such audio once made an hour of AAC take 500 MB more than a minute."""
    write_coded(tmp_path / "talk.m4a", TALK, "aac")
    gc.collect()
    gc.disable()
    try:
        Recording(tmp_path / "talk.m4a").hear(list)
        assert not [each for each in gc.get_objects() if type(each) in (av.AudioFrame, av.filter.Graph)]
    finally:
        gc.enable()
