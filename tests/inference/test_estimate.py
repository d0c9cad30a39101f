"""The bundled model, as an engineer uses it."""

import csv
import dataclasses
import io
import json
import shutil
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch
from helpers import RATE, read_csv, run_process, talk_in_room, write_coded

import roomacoustics
from roomacoustics import estimate
from roomacoustics.data.banks.synthetic import synthesise_music
from roomacoustics.errors import AudioError, UsageError
from roomacoustics.estimator.statistics import Sums
from roomacoustics.inference.config import POOL_GRAPH, READ_GRAPH, folder_digest
from roomacoustics.inference.runtime import open_model
from roomacoustics.inference.sessions import MADE_FROM, open_session
from roomacoustics.inference.shipped import BUNDLED
from roomacoustics.targets import TARGETS

TALK = talk_in_room(0.6)
TIMES_S = np.arange(10 * RATE) / RATE
HISS = np.random.default_rng(0).standard_normal(len(TIMES_S))
ORIGIN = ("track", "tracks", "channel", "channels")
QUIET = np.zeros(25 * RATE)


def tone(frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * TIMES_S)


def rt60_s(*arguments):
    return estimate(*arguments).rt60_s.value


@pytest.fixture(scope="module")
def model():
    return roomacoustics.load_model()


@pytest.fixture
def talk(tmp_path):
    soundfile.write(tmp_path / "talk.wav", TALK, RATE)
    return "talk.wav"


@pytest.mark.parametrize("true_s", [0.3, 0.6, 1.5])
def test_a_known_room_is_read_within_a_quarter(true_s):
    result = estimate(talk_in_room(true_s, seconds=20), RATE)
    assert result.rt60_s.value == pytest.approx(true_s, rel=0.25)
    assert result.drr_db.value == pytest.approx(0, abs=5)
    assert all(i.low < i.value < i.high for i in map(result.interval, (each.name for each in open_model().targets)))
    assert list(result.rt60_bands_s) == ["125", "250", "500", "1000", "2000", "4000"]


def test_music_tells_a_dry_room_from_a_hall():
    dry_s, hall_s = (rt60_s(talk_in_room(true_s, 20, 1, synthesise_music), RATE) for true_s in (0.4, 2))
    assert dry_s < 0.7
    assert hall_s > 1.3


def test_music_gets_a_volume_although_its_notes_are_not_read_as_modes(model):
    pieces = [talk_in_room(0.8, 8, seed, synthesise_music).astype(np.float32) for seed in (1, 2, 3)]
    states = model.state_of(torch.from_numpy(np.stack([*pieces, talk_in_room(0.8, 8).astype(np.float32)])))
    assert Sums.unpack(states, len(model.targets)).ripple.any(1).tolist() == [False, False, False, True]
    small, large = (estimate(talk_in_room(true_s, 8, 1, synthesise_music), RATE) for true_s in (0.4, 2))
    assert max(small.speech_share, large.speech_share) < 0.1
    assert large.volume_m3.value > 3 * small.volume_m3.value


def test_an_anechoic_voice_gets_all_but_a_room_and_noise_does_not_pass_for_one(shared):
    voice = soundfile.read(shared / "corpus/speech/vb56_c01.opus")[0][: len(HISS)]
    clean = estimate(voice, RATE)
    assert (clean.status, clean.volume_m3, clean.rt60_s, clean.rt60_bands_s) == ("ok", None, None, None)
    assert clean.reasons.keys() == {"volume_m3", "rt60_s", "rt60_bands_s"}
    assert 0.97 < clean.sti.value <= clean.sti.high == 1
    for snr_db in (20, 10, 0):
        noisy = estimate(voice + voice.std() * 10 ** (-snr_db / 20) * HISS, RATE)
        assert noisy.c50_db.high >= 60
        assert noisy.snr_db.value == pytest.approx(snr_db, abs=3)


def test_a_long_pause_lowers_the_speech_share_and_leaves_the_snr(shared):
    speech = soundfile.read(min((shared / "recordings").glob("*_none_*_clo_*")))[0][: 12 * RATE]
    half = np.concatenate([speech, 0 * speech])
    noise = 0.3 * speech.std() * np.random.default_rng(0).standard_normal(len(half))
    talking, pausing = estimate(speech + noise[: len(speech)], RATE), estimate(half + noise, RATE)
    assert talking.speech_share > 0.75
    assert pausing.speech_share == pytest.approx(talking.speech_share / 2, abs=0.02)
    assert pausing.snr_db.value == pytest.approx(talking.snr_db.value, abs=0.5)


@pytest.mark.parametrize("step_s", [4, 7, 10])
def test_a_timeline_shares_out_all_the_speech(step_s):
    result = estimate(talk_in_room(0.6, 34), RATE, timeline_s=step_s)
    speech_s = sum(each.speech_share * (each.end_s - each.start_s) for each in result.timeline)
    assert speech_s == pytest.approx(result.speech_share * result.seconds, rel=0.02)


def test_real_far_field_recordings_of_one_room_agree(shared):
    results = [estimate(path) for path in sorted((shared / "recordings").glob("*.flac"))]
    times_s = [result.rt60_s.value for result in results]
    assert len(times_s) == 13
    assert max(times_s) / min(times_s) < 1.4
    close, far = ([r.drr_db.value for r in results if f"_{place}_" in r.file] for place in ("clo", "far"))
    assert min(close) > max(far) + 2


def test_more_speech_narrows_the_interval():
    speech = talk_in_room(0.6, seconds=30)
    widths = [(i := estimate(speech[: s * RATE], RATE).rt60_s).high / i.low for s in (1, 30)]
    assert widths[0] > 1.1 * widths[1]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *[("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.opus", "libopus"), ("a.ogg", "libopus")],
        *[("a.flac", "flac"), ("a.MP4", "aac"), ("a.mov", "aac"), ("a.mkv", "libopus")],
    ],
)
def test_every_format_gives_the_same_room(cli, name, codec):
    Path("in").mkdir()
    write_coded(f"in/{name}", TALK, codec, video=name in ("a.MP4", "a.mov", "a.mkv"))
    answer = json.loads(cli("estimate", "in", "--json").out)
    assert answer["rt60_s"]["value"] == pytest.approx(rt60_s(TALK, RATE), rel=0.1)
    assert answer["seconds"] == pytest.approx(6, abs=0.1)


@pytest.mark.parametrize(("rate", "tolerance"), [(8000, 0.2), (22_050, 0.03), (44_101, 0.03), (192_000, 0.03)])
def test_every_rate_gives_the_same_room(tmp_path, rate, tolerance):
    soundfile.write(tmp_path / "a.wav", scipy.signal.resample(TALK, 6 * rate), rate, "PCM_24")
    assert rt60_s(tmp_path / "a.wav") == pytest.approx(rt60_s(TALK, RATE), rel=tolerance)


FORMS = {
    "antiphase": np.stack([TALK, -TALK], 1),
    "dead channel": np.stack([0 * TALK, TALK], 1),
    "humming channel": np.stack([tone(50)[: len(TALK)], 0.2 * TALK], 1),
    "hissing channel": np.stack([0.2 * HISS[: len(TALK)], 0.05 * TALK], 1),
    "clicking channel": np.stack([np.arange(len(TALK)) // 20 == 900, 0.05 * TALK], 1),
    "thumping channel": np.stack([(tone(40) * np.maximum(tone(1), 0))[: len(TALK)], 0.05 * TALK], 1),
    "eighty channels": np.outer(TALK, np.arange(80) == 70),
    "faint": 1e-20 * TALK,
    "huge": 1e20 * TALK,
    "offset": 0.01 * TALK + 0.4,
    "silences": np.concatenate([QUIET, TALK, QUIET]),
    "dithered silences": np.concatenate([1e-5 * HISS, TALK, 1e-5 * HISS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_channels_level_offset_and_silences_do_not_matter(tmp_path, form):
    soundfile.write(tmp_path / "a.wav", FORMS[form], RATE, "FLOAT")
    expected = pytest.approx(rt60_s(TALK, RATE), rel=0.02)
    assert rt60_s(tmp_path / "a.wav") == expected
    assert rt60_s(FORMS[form], RATE) == expected


def test_arrays_of_any_kind_give_the_same_room():
    for array in [(TALK * 32767).astype(np.int16), torch.tensor(TALK)[None], TALK.tolist()]:
        assert rt60_s(array, RATE) == pytest.approx(rt60_s(TALK, RATE), rel=0.01)


NO_ROOM = {
    "silence": (QUIET, "silent"),
    "offset": (QUIET + 0.3, "silent"),
    "under a second": (TALK[: RATE - 1], "too_short"),
    "a syllable in silence": (np.concatenate([QUIET, TALK[:5000], QUIET]), "too_short"),
    "white noise": (HISS, "no_source"),
    "a second of noise": (HISS[:RATE], "no_source"),
    "rumble": (scipy.signal.lfilter([1], [1, -0.999], HISS), "no_source"),
    "noise between silences": (np.concatenate([QUIET, HISS, QUIET]), "no_source"),
    "noise that fades in": (HISS * np.minimum(TIMES_S / 3, 1), "no_source"),
    "noise with a click": (np.concatenate([HISS, [300], HISS]), "no_source"),
    "hum": (sum(tone(60 * n) / n for n in range(1, 20)), "no_source"),
    "buzz": (scipy.signal.sawtooth(2 * np.pi * 59.9 * TIMES_S), "no_source"),
    "whine": (tone(1000) + 0.01 * HISS, "no_source"),
}


@pytest.mark.parametrize("sound", NO_ROOM)
def test_sound_that_tells_nothing_gets_a_reason_and_no_number(sound):
    signal, status = NO_ROOM[sound]
    result = estimate(signal, RATE)
    assert (result.status, set(map(result.interval, TARGETS))) == (status, {None})
    assert result.message.startswith("the array ")


def test_a_batch_goes_on_past_broken_files(cli, talk):
    Path("broken.m4a").write_bytes(b"not audio" * 100)
    Path("empty.wav").touch()
    Path("nothing").mkdir()
    soundfile.write("header.wav", np.empty(0), RATE)
    soundfile.write("nan.wav", np.append(TALK, np.nan), RATE, "FLOAT")
    soundfile.write("silent.wav", QUIET, RATE)
    names = ["broken.m4a", "empty.wav", "header.wav", "nan.wav", "silent.wav", "nothing", "absent.wav", talk]
    outcome = cli("estimate", "--json", *names, check=False)
    answers = [json.loads(line) for line in outcome.out.splitlines()]
    statuses = ["unreadable", "empty", "empty", "not_finite", "silent", "missing", "missing", "ok"]
    assert [(answer["file"], answer["status"]) for answer in answers] == list(zip(names, statuses, strict=True))
    assert (outcome.status, outcome.err.count("error: ")) == (1, 7)
    assert answers[0]["rt60_s"] is None
    assert list(answers[-1]) == [
        "file",
        "status",
        "seconds",
        *list(TARGETS)[:7],
        "speech_share",
        "rt60_bands_s",
        "reasons",
        *ORIGIN,
        "is_dry",
    ]


def test_a_few_damaged_packets_are_left_out_and_many_are_refused(cli):
    write_coded("whole.mp3", TALK, "libmp3lame")
    write_coded("whole.flac", TALK, "flac")
    mp3, flac = Path("whole.mp3").read_bytes(), Path("whole.flac").read_bytes()
    Path("joined.mp3").write_bytes(mp3 + mp3)
    Path("cut.flac").write_bytes(flac[: len(flac) * 9 // 10])
    for name in ("joined.mp3", "cut.flac"):
        outcome = cli("estimate", name, "--json")
        assert json.loads(outcome.out)["rt60_s"]["value"] == pytest.approx(rt60_s(TALK, RATE), rel=0.1)
        assert f"{name} is damaged in 1 of its packets" in outcome.err
    write_coded("ruined.m4a", TALK, "aac")
    m4a = Path("ruined.m4a").read_bytes()
    Path("ruined.m4a").write_bytes(m4a[:9000] + np.random.default_rng(0).bytes(20_000) + m4a[29_000:])
    assert "corrupt" in cli("estimate", "ruined.m4a", check=False).refusal()


def test_a_knock_does_not_make_faint_speech_silence():
    faint = 1e-3 * talk_in_room(0.6, 20)
    faint[:2400] += HISS[:2400]
    assert rt60_s(faint, RATE) == pytest.approx(0.6, rel=0.25)


def test_figures_go_where_they_are_sent_and_one_that_fails_stops_nothing(cli, talk, monkeypatch):
    Path("in").mkdir()
    unwritable = {Path("in/talk-estimate.png"): Path(talk, "figure.png")}
    monkeypatch.setattr("roomacoustics.cli.common.output.free_path", lambda path: unwritable.get(path, path))
    soundfile.write("in/会議.wav", TALK, RATE)
    outcome = cli("estimate", talk, "in/会議.wav", "--plot", "in", "--csv", "rooms.csv", check=False)
    assert (outcome.status, outcome.err.count("error: talk.wav is not drawn")) == (1, 1)
    assert [row["status"] for row in read_csv("rooms.csv")] == ["ok", "ok"]
    assert Path("in/会議-estimate.png").is_file()


def test_python_raises_for_bad_input_and_returns_frozen_results(tmp_path):
    with pytest.raises(AudioError, match="missing"):
        estimate(tmp_path / "absent.wav")
    with pytest.raises(AudioError, match="sample_rate"):
        estimate(TALK)
    with pytest.raises(UsageError, match="4 s or more"):
        estimate(TALK, RATE, timeline_s=0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        estimate(TALK, RATE).rt60_s = None


def test_the_table_the_csv_and_the_json_say_the_same(cli, talk):
    Path(talk).rename(name := "=1+1 [red].wav")
    answer = json.loads(cli("estimate", name, "--json", "--csv", "out/table.csv").out)
    (printed,) = csv.DictReader(io.StringIO(cli("estimate", "--csv", name).out))
    assert read_csv("out/table.csv") == [printed | {"file": str(Path("..", name))}]
    assert printed["file"] == f"'{name}"
    assert float(printed["c50_db_low"]) == answer["c50_db"]["low"]
    assert float(printed["rt60_250_s"]) == answer["rt60_bands_s"]["250"]["value"]
    table = cli("estimate", name).out
    assert table.index("RT60") < table.index("at 125 Hz") < table.index("C50")
    assert table.startswith(f"{name} (6.0 s, ")
    assert f"{answer['rt60_s']['low']:.2f} to {answer['rt60_s']['high']:.2f}" in table


def test_csv_adds_to_its_own_table_and_no_other(cli, talk):
    for _ in range(2):
        cli("estimate", talk, "--csv", "estimates.csv")
    Path("notes.csv").write_text("room,note\n")
    assert "not a table of estimates" in cli("estimate", "--csv", "notes.csv", talk, check=False).refusal()
    assert Path("notes.csv").read_text() == "room,note\n"


def test_a_timeline_follows_a_walk_between_rooms(cli):
    walk = np.concatenate([talk_in_room(0.3, 20), np.zeros(20 * RATE), talk_in_room(1.5, 21)])
    soundfile.write("walk.wav", walk, RATE)
    answer = json.loads(cli("estimate", "walk.wav", "--timeline", "--json", "--plot").out)
    stretches = answer["timeline"]
    assert [(s["start_s"], s["end_s"]) for s in stretches] == [(n, n + 10 + (n == 50)) for n in range(0, 60, 10)]
    assert [s["status"] for s in stretches] == ["ok", "ok", "no_source", "no_source", "ok", "ok"]
    times_s = [s["rt60_s"]["value"] for s in stretches if s["rt60_s"]]
    assert times_s == pytest.approx([0.3, 0.3, 1.5, 1.5], rel=0.3)
    assert answer["rt60_s"]["high"] / answer["rt60_s"]["low"] > 4
    assert Path("walk-estimate.png").stat().st_size > 10_000
    assert len(cli("estimate", "walk.wav", "--step", 20, "--csv").out.splitlines()) == 1 + 1 + 3
    assert "0:00:50" in cli("estimate", "walk.wav", "--timeline").out


@pytest.mark.parametrize("samples", [RATE, 4 * RATE + 1, 7 * RATE + 1, 20 * RATE - 1, 32 * RATE, 37 * RATE + 123])
def test_streaming_gives_what_the_whole_recording_gives(model, samples):
    speech = talk_in_room(0.8, 38)[:samples].astype(np.float32)
    whole = model(torch.from_numpy(speech)[None])
    for result in (estimate(speech, RATE), estimate(speech, RATE, model=model)):
        streamed = [dataclasses.astuple(result.interval(target.name)) for target in model.targets]
        assert np.transpose(streamed) == pytest.approx(torch.cat(whole).numpy(), rel=1e-3, abs=2e-3)


def test_a_stretch_does_not_depend_on_where_the_recording_ends():
    speech = np.concatenate([talk_in_room(0.2, 4), talk_in_room(1.5, 4, seed=1), talk_in_room(0.2, 6, seed=2)])
    even, uneven = (estimate(speech[: round(seconds * RATE)], RATE, timeline_s=4) for seconds in (12, 13.9))
    assert uneven.timeline[1].c50_db.value == pytest.approx(even.timeline[1].c50_db.value, abs=0.01)
    assert uneven.c50_db == estimate(speech[: round(13.9 * RATE)], RATE).c50_db
    assert uneven.c80_db.value >= uneven.c50_db.value


@pytest.mark.parametrize("name", [READ_GRAPH, POOL_GRAPH])
def test_the_bundled_graphs_were_made_from_the_bundled_weights(name):
    metadata = open_session((BUNDLED / name).read_bytes(), 1).get_modelmeta().custom_metadata_map
    assert metadata[MADE_FROM] == folder_digest(BUNDLED)


def test_the_graphs_give_what_torch_gives_for_a_long_recording(model):
    speech = np.concatenate([talk_in_room(0.8, 30, seed) for seed in range(3)]).astype(np.float32)
    result = estimate(speech, RATE)
    for target, value in zip(model.targets, model(torch.from_numpy(speech)[None]).value[0].tolist(), strict=True):
        assert result.interval(target.name).value == pytest.approx(value, rel=1e-3, abs=2e-3)


def test_a_graph_keeps_no_memory_for_each_length_of_recording():
    assert not open_session((BUNDLED / POOL_GRAPH).read_bytes(), 1).get_session_options().enable_mem_pattern


def test_graphs_are_passed_over_once_their_folder_has_been_edited(tmp_path):
    folder = shutil.copytree(BUNDLED, tmp_path / "edited")
    config = json.loads((folder / "config.json").read_text())
    config["calibration"]["min_level_change"] = 1e9
    (folder / "config.json").write_text(json.dumps(config))
    assert estimate(TALK, RATE, model=folder).status == "no_source"


def test_memory_does_not_grow_with_the_recording(tmp_path):
    def peak_bytes(repeats):
        soundfile.write(tmp_path / "long.wav", np.tile([TALK, TALK[::-1]], repeats).T, RATE)
        tracemalloc.start()
        estimate(tmp_path / "long.wav")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(15)  # The first long recording also opens the graphs.
    assert peak_bytes(80) < 1.1 * peak_bytes(30)


def test_pooling_weighs_windows_by_their_confidence(model):
    windows = torch.from_numpy(np.stack([talk_in_room(true_s, 4)[: 4 * RATE] for true_s in (0.3, 1.5)])).float()
    sums = model.read(windows, torch.ones(2, 1)).sums
    centres, half_widths = (values[:, 1] for values in model.pool_on_scale(sums))
    pooled = model.pool_on_scale(sums.sum(0, keepdim=True))[0][0, 1]
    assert float(pooled) == pytest.approx(np.average(centres, weights=half_widths**-2), abs=0.01)


def test_estimating_imports_no_torch(tmp_path, talk):
    script = f"import sys; from roomacoustics.cli.main import main; main(['estimate', '{talk}']); print(*sys.modules)"
    modules = set(run_process([sys.executable, "-c", script], tmp_path).stdout.splitlines()[-1].split())
    assert "onnxruntime" in modules
    assert not modules & {"torch", "lightning", "scipy", "matplotlib"}


def test_loading_a_model_uses_no_random_numbers():
    state = torch.get_rng_state()
    roomacoustics.load_model()
    assert state.equal(torch.get_rng_state())
