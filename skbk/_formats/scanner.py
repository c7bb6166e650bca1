"""A cursor over the text of a BIF or NET file, and the quoted names that both use.

Every pattern here and in the two grammars is possessive, so that a failed match costs no more
than one pass over the text.
"""

import re
from typing import NamedTuple

from skbk._formats.files import decode

_OPEN_QUOTE = r'"(?:[^"\\\n]++|\\.)*+'
QUOTED = _OPEN_QUOTE + '"'


class Line(NamedTuple):
    """A place in a text, whose line is counted only if a message shows it."""

    text: str
    position: int

    def __str__(self) -> str:
        return "line " + str(self.text.count("\n", 0, self.position) + 1)


class Scanner:
    """Takes patterns from the front of a text, skipping white space and `comment`."""

    _space = re.compile(r"\s*+")

    def __init__(self, data: bytes, comment: str) -> None:
        self.text = re.sub(f'{_OPEN_QUOTE}"?|{comment}', _blank_comment, decode(data))
        self.position = 0
        self.take(self._space)

    @property
    def done(self) -> bool:
        return self.position == len(self.text)

    @property
    def line(self) -> Line:
        return Line(self.text, self.position)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move past `pattern` if it comes next."""
        if match := pattern.match(self.text, self.position):
            self.position = self._space.match(self.text, match.end()).end()  # type: ignore[union-attr]
        return match

    def need(self, pattern: re.Pattern[str], expected: str) -> re.Match[str]:
        """Move past `pattern`, which must come next."""
        if match := self.take(pattern):
            return match
        rest = self.text[self.position : self.position + 60].partition("\n")[0].rstrip()
        found = repr(rest) if rest else "the end of the file. It may have been cut short"
        raise ValueError(f"{self.line}: Expected {expected}, but found {found}.")


def _blank_comment(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith('"') else "\n" * match[0].count("\n") or " "


def quote(name: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def unquote(word: str) -> str:
    if len(word) > 1 and word[0] == word[-1] == '"':
        return re.sub(r'\\(["\\])', r"\1", word[1:-1])
    return word
