"""From a user's table to evidence about a network's variables."""

import contextlib
import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np

from skbk._base.messages import warn
from skbk._data.codes import own_codes
from skbk._data.columns import (
    Column,
    Columns,
    UnreadableCellError,
    encode_column,
    plain_numbers,
    read_columns,
)
from skbk._data.partial import PartialFinding, partial_log_likelihoods, split_column
from skbk._data.ranges import Gauges
from skbk._data.soft import SoftColumns, log_likelihoods
from skbk._data.unseen import Unseen
from skbk._inference.evidence import Evidence
from skbk._network import Network

#: Spellings that pandas.read_csv turns into NaN by default.
_READ_AS_NAN = {"None", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "#NA"}


#: How a column's partial findings enter: as soft evidence on the variable of this name, through
#: the children that gauge a continuous one, or not at all.
Carrier = str | Gauges | None


class Encoder:
    """Reads tables whose columns are `names`, in that order.

    Parameters
    ----------
    lenient : collection of str
        The variables for which a value that is no state counts as empty.
    soft : sequence of SoftColumns
        The columns that hold soft evidence, and so are no variables themselves.
    unseen : mapping of str to Unseen, default=None
        How to read new values of the variables whose states were learned.

    Attributes
    ----------
    unordered : frozenset of str
        The variables whose states come in an order that nobody chose.
    carriers : dict of str to Carrier
        The columns with partial findings, if they are known beforehand; None to ignore a column's.
    """

    def __init__(
        self,
        network: Network,
        names: Sequence[str],
        lenient: Collection[str] = (),
        soft: Sequence[SoftColumns] = (),
        unseen: Mapping[str, Unseen] | None = None,
    ) -> None:
        self.unseen = dict(unseen or {})
        self.unordered = frozenset(self.unseen)
        self.carriers: dict[str, Carrier] = {}
        self.names, self.soft = tuple(names), tuple(soft)
        self.lenient = frozenset(lenient).intersection(names)
        claimed = {column for group in soft for column in group.columns}
        nodes = [network[name] for name in names if name not in claimed]
        self.discrete = {n.name: (n.variable, n.bins) for n in nodes if not n.continuous}
        self.continuous = tuple(node.name for node in nodes if node.continuous)
        # Where every state is its own position, as for pixels, an array is its own encoding.
        plain = [
            n for n in nodes if n.states and not n.bins and n.states == (*range(len(n.states)),)
        ]
        self.n_states = np.array([len(n.states or ()) for n in plain if len(plain) == len(names)])

    def __call__(self, table: Any) -> Evidence:
        """Encode what `as_table` returns, which may hold partial findings."""
        if (codes := self._as_codes(table)) is not None:
            return Evidence.of_codes(self.names, codes)
        columns = list(read_columns(table))
        if not self.carriers:
            # Looking for partial findings would slow down every table that has none.
            with contextlib.suppress(UnreadableCellError):
                return self.encode(columns, len(table))
        return self._encode_partial(columns, len(table))

    def with_carriers(self, carriers: Mapping[str, Carrier]) -> Self:
        """Give a copy whose evidence has the same variables for any rows of one table."""
        encoder = copy.copy(self)
        encoder.carriers = self.carriers | dict(carriers)
        return encoder

    def carrier(self, name: str, findings: Sequence[PartialFinding]) -> Carrier:
        """Say where a column's partial findings go; nowhere if they cannot tell anything."""
        if name in self.discrete:
            unused = name in self.unseen and len(self.discrete[name][0].states) == 1
            return None if unused else name
        if name not in self.continuous:
            raise ValueError(
                f"Column {name!r} contains {findings[0]}, but it is part of some soft evidence. "
                "Give a number."
            )
        return gauges if (gauges := Gauges.of(name, findings)).names else None

    @property
    def gauges(self) -> dict[str, Gauges]:
        """The continuous columns that have ranges."""
        carriers = ((name, self.carriers.get(name)) for name in self.continuous)
        return {name: carrier for name, carrier in carriers if isinstance(carrier, Gauges)}

    def findings(self, ignored: Collection[str] = ()) -> dict[str, list[int]]:
        """Name a table's findings in the order of its columns, and locate each in the evidence.

        The positions are among `Evidence.names`, once the columns `ignored` are dropped. A column
        with partial findings has more of them, and a row fills at most one.
        """
        gauged = [name for name, gauges in self.gauges.items() for _ in gauges.names]
        hard = [n for n in (*self.discrete, *gauged, *self.continuous) if n not in ignored]
        soft = {g.columns[0]: f"{g.name} (soft)" if g.name in hard else g.name for g in self.soft}
        partial = [name for name in self.names if isinstance(self.carriers.get(name), str)]
        positions: dict[str, list[int]] = {name: [] for name in self.names}
        for position, column in enumerate((*hard, *soft, *partial)):
            positions[column].append(position)
        return {soft.get(column, column): found for column, found in positions.items() if found}

    def _encode_partial(self, columns: Sequence[Column], n_rows: int) -> Evidence:
        split = [split_column(column) for column in columns]
        evidence = self.encode([plain for plain, _, _ in split], n_rows)
        names, blocks = list(evidence.soft), [evidence.log_likelihoods]
        for name, (_, rows, findings) in zip(self.names, split):
            carrier = self.carriers.get(name)
            if findings and name not in self.carriers:
                carrier = self.carrier(name, findings)
                if isinstance(carrier, Gauges):
                    raise ValueError(
                        f"Column {name!r} contains {findings[0]}, and only the functions of "
                        "skbk.inspection take a range of a continuous variable. Ask "
                        "inspection.posterior(model, X, target)."
                    )
            if isinstance(carrier, Gauges):
                codes = carrier.codes(findings, rows, n_rows)
                evidence = evidence.beside(Evidence.of_codes([*carrier.names.values()], codes))
            elif carrier:
                ordered = name not in self.unordered
                logs = partial_log_likelihoods(findings, self.discrete[name][0], ordered)
                names.append(name)
                blocks.append(np.zeros((len(logs), n_rows)))
                blocks[-1][:, rows] = logs
        return evidence._replace(soft=tuple(names), log_likelihoods=np.vstack(blocks))

    def encode(self, columns: Sequence[Column], n_rows: int) -> Evidence:
        """Encode a table that is already split into columns."""
        if isinstance(columns, Columns) and (whole := self._as_codes(columns.numbers)) is not None:
            return Evidence.of_codes(self.names, whole)
        by_name = {name: Column(name, c.cells) for name, c in zip(self.names, columns)}
        codes = np.empty((len(self.discrete), n_rows), dtype=np.int16)
        for row, (name, (variable, bins)) in enumerate(self.discrete.items()):
            column, lenient = by_name[name], name in self.lenient
            if name in self.unseen:
                codes[row] = self.unseen[name].encode(column, variable, lenient)
            else:
                codes[row] = encode_column(column, variable, bins, "ignore" if lenient else "error")
        values = np.array([by_name[name].numbers() for name in self.continuous])
        logs = [log_likelihoods(group, by_name) for group in self.soft]
        return Evidence(
            *(tuple(self.discrete), self.continuous, tuple(group.name for group in self.soft)),
            codes,
            values.reshape(len(self.continuous), n_rows),
            np.vstack(logs) if logs else np.zeros((0, n_rows)),
        )

    def blank(self) -> Evidence:
        """Encode a table without rows."""
        return self.encode([Column(name, np.zeros(0)) for name in self.names], 0)

    def _as_codes(self, table: Any) -> np.ndarray | None:
        if not len(self.n_states) or (table := plain_numbers(table)) is None:
            return None
        lenient = len(self.lenient) == len(self.names) and not self.unseen
        return own_codes(table, self.n_states, lenient)


def warn_of_lost_states(evidence: Evidence, network: Network) -> None:
    """Point out a state that never occurs and that `read_csv` would have turned into NaN."""
    for name, codes in zip(evidence.columns, evidence.codes):
        for position, state in enumerate(network[name].states or ()):
            if state in _READ_AS_NAN and codes.min() < 0 and position not in codes:
                warn(
                    f"Column {name!r} has gaps and never the state {state!r}, which "
                    "pandas.read_csv turns into NaN. Unless the gaps are real, read the file "
                    "with keep_default_na=False, na_values=['']."
                )
