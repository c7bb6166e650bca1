"""Matching text to states, for all columns at once.

A cell is first looked up as it stands. Those that are not found are tried against patterns for the
other spellings of each state. One pattern for each bit of a state's number finds that number.
"""

import numbers
import re
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from skbk._data.matching import EMPTY, UNKNOWN, match_states, meaning
from skbk._export.arrays import either, scattered, where_true
from skbk._export.graph import ML
from skbk._export.tensor import Array, take
from skbk._network import State

#: What Python takes for white space, and that with the invisible marks that pasting brings.
_SPACE = r"[\t-\r\x1c-\x20\x85\pZ]"
_PADDING = r"[\t-\r\x1c-\x20\x85\pZ\x{feff}\xad\x{200b}\x{200e}\x{200f}]*"
#: A runtime compiles a pattern of this many characters within its default memory.
_LONGEST = 20_000


def match_text(cells: Array, states: Sequence[tuple[State, ...]]) -> Array:
    """Give the position of each cell's state, EMPTY or UNKNOWN; a line of cells for each column."""
    kinds = {some: kind for kind, some in enumerate(dict.fromkeys(states))}
    words, meanings = {"": 1}, dict[Hashable, dict[str, None]]()
    for state in (state for some in kinds for state in some):
        words.setdefault(str(state), len(words) + 1)
        meanings.setdefault(meaning(state), {})[str(state)] = None
    # Tokens are 0 for no match, 1 for a blank, then the words, then their meanings.
    tokens = {key: len(words) + 1 + number for number, key in enumerate(meanings)}
    span, codes = len(words) + len(tokens) + 1, dict[int, int]()
    for some, kind in kinds.items():
        found = {1: EMPTY}
        for position, (state, word) in enumerate(zip(some, map(str, some))):
            alike = tokens[meaning(state)]
            found[alike] = UNKNOWN if alike in found else position
            found[words[word]] = match_states([word], some)[0]
        codes |= {kind * span + token: code for token, code in found.items()}
    patterns = {tokens[key]: _spellings(key, list(texts)) for key, texts in meanings.items()}

    origins = np.array([[kinds[some] * span] for some in states])
    keys = (_look_up(cells, words, 0) + origins).reshape(-1)
    exact = _look_up(keys, codes, UNKNOWN)
    missed = where_true(exact == UNKNOWN)
    others, keys = take(cells.reshape(-1), missed), take(keys, missed)
    token = np.where(_matches(others, [f"{_SPACE}*"], ""), 1, _numbers(others, patterns))
    loose = _look_up(keys - keys % span + token, codes, UNKNOWN)
    return scattered(exact, missed, loose, "none").reshape(len(states), -1)


def _look_up(keys: Array, table: Mapping[Any, int], default: int) -> Array:
    kind = "keys_strings" if keys.dtype == object else "keys_int64s"
    lists: Any = {kind: list(table), "values_int64s": list(table.values())}
    return keys.op("LabelEncoder", keys, dtype=np.int64, domain=ML, default_int64=default, **lists)


def _numbers(cells: Array, patterns: Mapping[int, str]) -> Any:
    """Give the number of the pattern that each cell matches, or 0. The numbers are consecutive."""
    before, found = min(patterns) - 1, 0
    for bit in (1 << power for power in range(len(patterns).bit_length())):
        some = [pattern for number, pattern in patterns.items() if (number - before) & bit]
        found = found + bit * _matches(cells, some, _PADDING)
    return found + before * (found > 0)


def _matches(cells: Array, patterns: Sequence[str], padding: str) -> Array:
    pieces: dict[int, list[str]] = {}
    for pattern, end in zip(patterns, np.cumsum([*map(len, patterns)])):
        pieces.setdefault(end // _LONGEST, []).append(pattern)
    texts = (f"{padding}(?i:{'|'.join(piece)}){padding}" for piece in pieces.values())
    return either([cells.op("RegexFullMatch", cells, dtype=bool, pattern=text) for text in texts])


def _spellings(key: Any, texts: Sequence[str]) -> str:
    """Write a pattern for what has one meaning, as `matching.meaning` gives it."""
    if not isinstance(key, str):
        whole = isinstance(key, numbers.Integral)
        digits = str(abs(int(key))) if whole else np.format_float_positional(abs(float(key)))
        before, _, after = digits.partition(".")
        sign = "-" if float(key) < 0 else r"\+?" if key else "[-+]?"
        fraction = rf"\.{after}0*" if after else r"(?:\.0*)?"
        number = f"{sign}0*{before.lstrip('0') or '0' * (not after)}{fraction}"
        truth = {0: ["false"], 1: ["true"]}.get(key, [])
        return "|".join([number, *truth, *map(_literal, texts)])
    forms = (unicodedata.normalize(form, text) for text in (*texts, key) for form in ("NFC", "NFD"))
    return "|".join({form.lower(): _literal(form) for form in forms}.values())


def _literal(text: str) -> str:
    words = (re.sub(r"[^0-9A-Za-z]", lambda c: rf"\x{{{ord(c[0]):x}}}", w) for w in text.split())
    return f"{_SPACE}+".join(words)
