"""Refusing a column that seems meant as an optional one, since ignoring it would change a result in silence."""

import re
from collections.abc import Collection, Sequence

from roomacoustics.corpora.table import Row, column_key
from roomacoustics.errors import UserError

_HELD_OUT = r"val|valid|validate|validation|dev|development|test|testing|eval|evaluation|holdout|heldout"
_SPLIT_WORD = rf"(train|training|{_HELD_OUT})(set|split|data)?"
_SPLIT = rf"(data|dataset|train\w*test)?(split|partition)s?(name|id|type)?|(sub)?sets?(name)?|(is|in)?{_SPLIT_WORD}"
_PATTERNS = {
    "split": _SPLIT,
    "fold": rf"(cv|k)?folds?(id|no|number|index)?|{_SPLIT}",
    "volume_m3": r".*volum.*|volm.*|(room)?vol|(room)?(vol|v|size)?(in)?m3",
    "channel": r"(mic|audio|use)?(ch|chan|chann?el)(id|idx|index|no|nr|num|number)?",
    "direct_sound": r"(has)?direct(sounds?|path)?",
    "start_s": r"(start|begin|onset)(time)?(m?s|secs?|seconds)?",
    "end_s": r"(end|stop|offset)(time)?(m?s|secs?|seconds)?",
    "kbit_per_s": r"(bitrate)?(kbps|kbits?|kbitpersec)|bitrate",
}
"""For each optional column, the `column_key`s that resemble it."""
_FREE_TEXT = ("collection", "kind", "credit", "license")


def refuse_lookalikes(rows: Sequence[Row], required: Collection[str], optional: Collection[str]) -> None:
    """Refuse a table that lacks one of the optional columns but has another with a like name or content."""
    if not rows:
        return
    headings = rows[0].headings
    known = {column_key(name) for name in (*required, *optional, *_FREE_TEXT)}
    others = [key for key in headings if key not in known]
    for name in optional:
        found = [] if column_key(name) in headings else [key for key in others if re.fullmatch(_PATTERNS[name], key)]
        if name in ("split", "fold") and not any(row[name] for row in rows):
            found += [key for key in others if _names_splits(rows, key)]
        if found:
            needs_numbers = name == "fold" and "fold" not in found[0]
            remedy = "number its parts in a column named fold" if needs_numbers else f"name it {name}"
            raise UserError(
                f"{rows[0].file}: the column '{headings[found[0]]}' would be ignored; {remedy}, or remove it"
            )


def _names_splits(rows: Sequence[Row], column: str) -> bool:
    """Tell whether a column holds nothing but names of splits, and holds some rows out of training."""
    words = {column_key(text) for text in {row[column] for row in rows}} - {""}
    return all(re.fullmatch(_SPLIT_WORD, word) for word in words) and any(re.match(_HELD_OUT, word) for word in words)
