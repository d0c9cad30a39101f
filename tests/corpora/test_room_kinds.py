"""Kinds of room, their typical volumes, and how often each collection's rooms are drawn."""

import csv
import json
import math
import shutil
from collections import Counter
from pathlib import Path

import pytest

from roomacoustics.corpora.collections import COLLECTIONS
from roomacoustics.corpora.importing.adding import import_collection
from roomacoustics.corpora.manifest import RESPONSES, read_entries
from roomacoustics.corpora.room_kinds import ROOM_KINDS, find_kind, kind_in_name
from roomacoustics.data.augmentation import Augmentation
from roomacoustics.data.mixing import mix
from roomacoustics.data.module import RoomDataModule


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def with_kinds(corpus, tmp_path_factory):
    """room_1 in training and room_6 in validation have only a kind, and room_2 has a kind and a volume."""
    root = shutil.copytree(corpus, tmp_path_factory.mktemp("kinds") / "corpus")
    rows, kinds = rows_of(root / "rirs.csv"), {"room_1": "Gym", "room_2": "arena", "room_3": "igloo", "room_6": "CAFÉ"}
    for row in rows:
        row["room_kind"] = kinds.get(row["room"], "")
        row["collection"] = "small" if row["room"] == "room_2" else "large"
        row["volume_m3"] = "" if row["room"] in ("room_3", "room_6") else row["volume_m3"]
    with (root / "rirs.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return root


def prepared(root, **settings):
    data = RoomDataModule(root, simulated_share=0, clip_s=1, seed=0, **settings)
    data.prepare_splits(["train", "val"])
    return data


def test_every_spelling_of_a_kind_finds_that_kind():
    for kind in ROOM_KINDS:
        for text in (kind.name, *kind.also):
            assert find_kind(text) is find_kind(f" {text.upper().replace(' ', '_')}") is kind
    assert find_kind("igloo") is find_kind("") is None


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("h111_OfficeKitchen_1txts", "kitchen"),
        ("Master bedroom 2", "large bedroom"),
        ("old_parking_garage", "car park"),
        ("corner_bar", "bar or restaurant"),
        ("barn", None),
        ("ranch_house_hall", None),
        ("tyndall_bruce_monument", None),
    ],
)
def test_a_name_tells_a_kind_only_where_it_is_plain(name, kind):
    assert kind_in_name(name) is (kind and find_kind(kind))


def test_names_give_the_kinds_of_most_real_rooms(shared):
    rooms = {row["room"]: row for row in rows_of(shared / "corpus/rirs.csv") if row["room_kind"]}.values()
    pairs = [(kind_in_name(Path(row["path"]).parent.name), find_kind(row["room_kind"])) for row in rooms]
    assert all(stated for _, stated in pairs)
    told = [guess is stated for guess, stated in pairs if guess]
    assert sum(told) > 0.9 * len(told) > 30


def test_an_import_fills_the_kind_from_a_files_name(corpus, tmp_path):
    (tmp_path / "Audio").mkdir()
    for number, name in enumerate(["h001_Bedroom_65txts", "h002_Outside_1txts"]):
        shutil.copy(corpus / f"rirs/{number}_0.wav", tmp_path / f"Audio/{name}.wav")
    import_collection(COLLECTIONS["mit"], tmp_path / "Audio", tmp_path / "corpus")
    entries = read_entries(tmp_path / "corpus", RESPONSES)
    assert [(each.room_kind, each.volume_m3) for each in entries] == [(find_kind("bedroom"), None), (None, None)]


def test_check_counts_stated_and_typical_volumes_and_names_unknown_kinds(cli, with_kinds):
    findings = json.loads(cli("data", "check", "--root", with_kinds, "--json").out)
    counts = findings["contents"]["rirs"]["train"]
    assert [counts[f"rooms_{each}_volume"] for each in ("with", "with_typical", "without")] == [4, 1, 1]
    assert (findings["status"], findings["unknown_room_kinds"]) == ("ok", ["igloo"])


def test_only_training_and_calibration_get_typical_volumes(with_kinds):
    data = prepared(with_kinds, typical_volumes=True, augmentation=Augmentation(room_variants=1, close_share=0.4))
    training = data.datasets["train"]
    clips, names = mix(training.batch(range(120))), set()
    for number, (room, volume_m3) in enumerate(zip(clips.rooms, clips.labels["volume_m3"], strict=True)):
        assert clips.volume_spreads[number] == pytest.approx(math.log10(2.2) if room == "room_1" else 0)
        assert volume_m3.isnan() == (room == "room_3")
        if room == "room_1":
            response = training.planner[number].response
            names.add(response.name.partition(" ")[2])
            if "close" not in response.name:
                assert volume_m3 == pytest.approx(6000 * response.stored.labels.get("size_ratio", 1))
    assert names == {"", "(varied)", "(close)", "(varied) (close)"}

    scored = data.datasets["val"][0]
    assert (scored.rooms, scored.labels["volume_m3"].isnan(), scored.volume_spreads) == ("room_6", True, 0)
    rooms = [room.with_typical_volume() for room in data.datasets["val"].planner.rooms]
    calibration = mix(data.recipe.volume_clips(data.datasets["val"], rooms, 1, 1).batch(range(3)))
    assert calibration.labels["volume_m3"].tolist() == [220, 40.5 * 8**2, 40.5 * 9**2]
    assert calibration.volume_spreads.tolist() == pytest.approx([math.log10(1.9), 0, 0])


def test_typical_volumes_are_off_by_default(with_kinds):
    clips = mix(prepared(with_kinds).datasets["train"].batch(range(6)))
    assert clips.labels["volume_m3"][clips.rooms.index("room_1")].isnan()


def test_a_small_collections_rooms_are_drawn_as_much_more_often_as_asked(with_kinds):
    planner = prepared(with_kinds, augmentation=Augmentation(small_collection_weight=4)).datasets["train"].planner
    counts = Counter(planner[number].room for number in range(18))
    assert counts == {f"room_{number}": 8 if number == 2 else 2 for number in range(6)}
