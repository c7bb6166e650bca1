"""Text as users' functions get it.

To Python, "no" is true and "high" is less than "low". A function that relies on either would be
wrong without a sign of it, so the text that it gets refuses both. A state also notes what it is
compared with, since a misspelt state is silently equal to nothing.
"""

import difflib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

from skbk._base.messages import warn

#: The likeness of two texts of five letters that differ in one.
_NEARLY = 0.8


class SpellingError(ValueError):
    """A function asked of text what only its spelling could answer."""


class Word(str):
    """A value of `variable` that is neither true nor false."""

    variable: str

    @classmethod
    def of(cls, variable: str, text: str) -> Self:
        word = cls(text)
        word.variable = variable
        return word

    def __bool__(self) -> bool:
        raise SpellingError(
            f"{self.variable!r} is text, which Python takes for true whatever it says. Compare "
            f"it with a state, as in {self.variable} == {self!r}"
        )


class _UnsortedWord(Word):
    """A value of a variable whose order is not that of the alphabet."""

    def _refuse(self, other: object) -> bool:
        raise SpellingError(
            f"{self!r} would be compared with {other!r} by the alphabet, which is not the order "
            f"of {self.variable!r}. Use == or in, or compare positions in a list of its states; "
            "for the alphabet, compare str() of each"
        )

    __lt__ = __le__ = __gt__ = __ge__ = _refuse


class _State(Word):
    """A word that notes the texts with which it is compared, which a column's cells are spared."""

    @cached_property
    def compared(self) -> set[str]:
        return set()

    def __eq__(self, other: object) -> bool:
        if type(other) is str:
            self.compared.add(other)
        return str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


class _UnsortedState(_State, _UnsortedWord):
    """A state of a variable whose order is not that of the alphabet."""


def as_states(variable: str, states: Iterable[Any], alphabetical: bool) -> list[Any]:
    """Give `as_words` of a variable's states, for `warn_of_misspelling` to look at afterwards."""
    kind = _State if alphabetical else _UnsortedState
    return [kind.of(variable, state) if isinstance(state, str) else state for state in states]


def warn_of_misspelling(values: Sequence[Any], owner: str) -> None:
    """Warn if a variable's words were compared with text that is nearly one that was never tried.

    Other strangers are no mistake: one function may serve variables with different states.
    """
    words = [value for value in values if isinstance(value, _State)]
    compared, states = set[str]().union(*(word.compared for word in words)), {*map(str, words)}
    untried = {state.casefold(): state for state in sorted(states - compared)}
    for text in sorted(compared - states):
        if near := difflib.get_close_matches(text.strip().casefold(), untried, 1, _NEARLY):
            warn(
                f"The function of {owner!r} compares {words[0].variable!r} with {text!r}, which "
                f"is none of its states, so they are never equal. Write {untried[near[0]]!r} if "
                "that was meant."
            )
            return


def as_words(variable: str, values: Iterable[Any], alphabetical: bool = True) -> list[Any]:
    """Guard the text among `values`. It can be compared by size only if `alphabetical`."""
    kind = Word if alphabetical else _UnsortedWord
    return [kind.of(variable, value) if isinstance(value, str) else value for value in values]
