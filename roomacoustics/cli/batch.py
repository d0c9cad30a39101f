"""The loop over input files that `estimate`, `measure`, `classify` and `quality` share."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from roomacoustics.console import progress_bar, say
from roomacoustics.errors import AudioError, UserError

Input = TypeVar("Input")
OnProgress = Callable[[float], None]


class Answer(NamedTuple):
    """One result of a command."""

    fields: dict[str, Any]
    """This is the JSON object. It has a `status`, and may have a `message`."""
    show: Callable[[], None] | None = None
    """This prints the result when JSON is not asked for."""
    draw: Callable[[], None] | None = None
    """This saves the result's figure."""


def run_batch(
    activity: str,
    inputs: Sequence[Input],
    answer: Callable[[Input, OnProgress], Iterable[Answer]],
    refuse: Callable[[Input, AudioError], Answer],
    as_json: bool,
) -> int:
    """Print the answers to each input as they come, and return the exit status, which is 1 if any has failed.

    Args:
        activity: The label of the progress bar.
        inputs: Files, or pairs of them.
        answer: Gives an input's answers, and may report the share of that input which is done.
        refuse: Gives the answer for an input that raised an `AudioError`. The other inputs still follow.
        as_json: Whether to print one JSON object a line.
    """

    def answers(each: Input, on_progress: OnProgress) -> Iterator[Answer]:
        try:
            yield from answer(each, on_progress)
        except AudioError as error:
            yield refuse(each, error)

    has_failed = False
    with progress_bar(activity, len(inputs)) as show_progress:
        for done, each in enumerate(inputs):
            for result in answers(each, functools.partial(show_progress, done)):
                has_failed |= not _deliver(result, as_json)
            show_progress(done, 1)
    return int(has_failed)


def _deliver(answer: Answer, as_json: bool) -> bool:
    """Print and draw an answer, and tell whether all went well."""
    is_ok = answer.fields["status"] == "ok"
    if as_json:
        print(json.dumps(answer.fields, allow_nan=False), flush=True)
    elif answer.show:
        answer.show()
    if message := answer.fields.get("message"):
        say(message if is_ok else f"error: {message}")
    if answer.draw:
        try:
            answer.draw()
        except (OSError, UserError) as error:
            say(f"error: {answer.fields['file']} is not drawn: {error}")
            return False
    return is_ok
