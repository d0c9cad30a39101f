"""Judge rooms for their uses, from responses, sweeps, claps or speech, and write one HTML page about them."""

import argparse
import itertools
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from roomacoustics.cli.common.batch import print_json, refusing
from roomacoustics.cli.common.options import OptionParser
from roomacoustics.errors import require
from roomacoustics.judging import DEFAULT_USE, USES, Judgement, change_between, judge
from roomacoustics.reports.rooms.page import building_html, report_html
from roomacoustics.reports.rooms.printing import print_building, print_judgement
from roomacoustics.room_size import given_volume_m3
from roomacoustics.support.console import say
from roomacoustics.support.files import rounded
from roomacoustics.support.sealing import free_path, plain_name, require_replaceable, write_sealed

_PAGE_OPTIONS = ("name", "out", "hear", "json")
_SIZE_OPTIONS = {"volume", "dimensions"}
_USAGE = """%(prog)s PATH... [options]
       %(prog)s [options] --room NAME PATH... [options] --room NAME PATH... [options]"""
_EXAMPLES = """examples:
  roomacoustics report takes/ --use classroom --dimensions 9x7x3
  roomacoustics report before/ --after after/ --use podcast --dimensions 4x3x2.5
  roomacoustics report --use classroom --room 1A a/ --volume 190 --room Gym gym/ --use sport --volume 2400"""


def run(arguments: Sequence[str]) -> int:
    options, rooms = _parse(arguments)
    if options.out:
        require_replaceable(options.out)
    is_building = any(room.room or room.after for room in rooms)
    with refusing(options.json):
        states = [_judge_room(room, must_have_usable_source=not is_building) for room in rooms]
        judgements = list(itertools.chain(*states))
        treated = [(room[0], room[1]) for room in states if room[1:]]
        name = options.name or ("Rooms" if rooms[1:] else judgements[0].name)
        if is_building:
            html = building_html(judgements, name, treated=treated, voice=options.hear)
        else:
            html = report_html(judgements[0], voice=options.hear)
    page = options.out or free_path(Path(f"{plain_name(name)}-report.html"))
    write_sealed(page, html.encode())
    if options.json:
        changes = [asdict(change_between(*pair)) for pair in treated]
        building = {"name": name, "rooms": list(map(_fields, judgements)), "changes": changes}
        fields = building if is_building else _fields(judgements[0])
        print_json(rounded({"status": "ok", "page": str(page), **fields}))
    elif is_building:
        print_building(judgements, treated)
    else:
        print_judgement(judgements[0])
    sources = [source for judgement in judgements for source in judgement.sources]
    for source in sources:
        if source.message:
            say(f"error: {source.message}" if source.is_faulty else source.message)
    if not all(room.use for room in rooms):
        say(f"For another use than {DEFAULT_USE}, give --use: {', '.join(USES)}")
    say(f"Wrote {page}")
    return int(any(source.is_faulty for source in sources))


def _judge_room(room: argparse.Namespace, must_have_usable_source: bool) -> list[Judgement]:
    """Judge a room and, if it has recordings from after a treatment, judge it again by those."""
    judge_by = partial(
        judge,
        use=room.use or DEFAULT_USE,
        volume_m3=room.volume,
        dimensions_m=room.dimensions,
        excitation=room.excitation,
        model=room.model,
        channel=room.channel,
        track=room.track,
        jobs=room.jobs,
        must_have_usable_source=must_have_usable_source,
    )
    before = judge_by(room.paths, name=room.room[0] if room.room else room.name)
    return [before, judge_by(room.after, name=f"{before.name}, after treatment")] if room.after else [before]


def _fields(judgement: Judgement) -> dict[str, Any]:
    return {name: value for name, value in asdict(judgement).items() if name != "decay_curves"}


def _parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[argparse.Namespace]]:
    """Return the page's options, and each room's. Those before the first `--room` hold for every room."""
    parser, words = _parser(), itertools.takewhile(lambda word: word != "--", arguments)
    starts = [place for place, word in enumerate(words) if word.partition("=")[0] == "--room"]
    shared, *parts = (arguments[start:end] for start, end in itertools.pairwise([0, *starts, len(arguments)]))
    options = parser.parse_with_paths(shared)
    require(not (parts and (options.paths or options.after)), "put each PATH and --after behind its own --room")
    rooms = [parser.parse_with_paths(part) for part in parts] or [options]
    names = [name for room in rooms for name in room.room or ()]
    require(len(names) == len(parts) and not options.room, "write --room in full")
    require(len(set(names)) == len(names) and all(names), "give each --room a name of its own")
    for room in rooms:
        vars(options).update({name: value for name in _PAGE_OPTIONS if (value := getattr(room, name))})
        _inherit(room, options)
        _check_room(room, parser)
    if options.out and options.out.suffix.lower() not in (".html", ".htm"):
        parser.error(f"{options.out}: the page's name must end in .html; a browser prints it as PDF")
    return options, rooms


def _inherit(room: argparse.Namespace, shared: argparse.Namespace) -> None:
    """Fill in the options that a room does not give. Its own size replaces a shared one of either kind."""
    own = {name for name, value in vars(room).items() if value is not None}
    own |= _SIZE_OPTIONS if own & _SIZE_OPTIONS else set()
    vars(room).update({name: value for name, value in vars(shared).items() if name not in own})


def _check_room(room: argparse.Namespace, parser: OptionParser) -> None:
    """Refuse a room's options before any room's files are read."""
    if not room.paths:
        parser.error(f"give at least one PATH{f' after --room {room.room[0]}' if room.room else ''}")
    given_volume_m3(room.volume, room.dimensions)
    for before, after in itertools.product(room.paths, room.after or ()):
        one, other = sorted([before.resolve(), after.resolve()])
        require(not other.is_relative_to(one), f"{before} and {after} overlap; keep the later takes apart")


def _parser() -> OptionParser:
    uses = "\n".join(f"  {use.name:20}{use.title} ({use.standard})" for use in USES.values())
    parser = OptionParser(
        "roomacoustics report",
        _USAGE,
        description=__doc__,
        epilog=f"uses:\n{uses}\n\n{_EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="a file, or a folder to search")
    room_help = "start one of several rooms; the paths and options up to the next --room are its own"
    parser.add_argument("--room", action="append", metavar="NAME", help=room_help)
    after_help = "the same room after treatment, to be compared with it"
    parser.add_argument("--after", nargs="+", action="extend", type=Path, metavar="PATH", help=after_help)
    parser.add_argument("--use", choices=USES, metavar="USE", help=f"what the room is for ({DEFAULT_USE})")
    parser.add_room_options()
    parser.add_number("--channel", "the channel of each file", "the one that holds the room")
    parser.add_number("--track", "the audio track of each file", "its default track, if that holds the room")
    parser.add_jobs_option()
    parser.add_argument("--hear", type=Path, metavar="FILE", help="a dry voice to play after each treatment")
    parser.add_argument("--name", help="the name on the page (by default the first path's)")
    parser.add_argument("--out", "-o", type=Path, metavar="FILE.html", help="the page (by default NAME-report.html)")
    parser.add_model_option()
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser
