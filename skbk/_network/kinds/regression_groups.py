"""Regressions, evaluated together: one map from weights to values, and stacks of like factors."""

import functools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from skbk._network.kinds.effects import Effects, Sum
from skbk._network.kinds.group import (
    Densities,
    DensityGroup,
    Group,
    Member,
    Past,
    Pull,
    Record,
    Score,
    Use,
    Weighted,
    consecutive,
)
from skbk._network.kinds.information import has_information, information
from skbk._network.kinds.knowledge import TINY, Knowledge, Prior
from skbk._network.kinds.links import Inputs, factor_logs
from skbk._network.kinds.listing import NO_ROWS
from skbk._network.kinds.stand_ins import MAX_COVARIANCES, DesignMoments, moments_of, stand_ins

_CASES_AT_ONCE = 2**14

#: From flattened values for each chain to the logs of a factor.
FactorLogs = Callable[[np.ndarray], tuple[np.ndarray, Pull]]


class _Weighted(Group):
    """What groups of regressions share: the map from weights to values."""

    averages = True

    def __init__(self, members: Sequence[Member]) -> None:
        # Prediction needs no weights, so they are worked out only on demand.
        self.members = members
        self._parts = consecutive(knowledge.values.size for knowledge, _ in members)

    @cached_property
    def _effects(self) -> Effects:
        return Effects(
            [
                Sum(
                    k.effects(),
                    k.values.shape,
                    k.intercepts,
                    k.n_rows,
                    k.noise if k.measured else None,
                )
                for k, _ in self.members
            ]
        )

    @cached_property
    def start(self) -> np.ndarray:  # type: ignore[override]
        return self._effects.start

    @cached_property
    def weights(self) -> list[slice]:  # type: ignore[override]
        return self._effects.weights

    @property
    def scatter(self) -> np.ndarray:
        # A measurement's level and sd start at those of its column, which is never far off.
        sizes = [part.stop - part.start for part in self.weights]
        measured = np.repeat([knowledge.measured for knowledge, _ in self.members], sizes)
        return super().scatter * (self._effects.unknown | ~measured)

    def _values(self, weights: np.ndarray) -> tuple[np.ndarray, Pull]:
        return self._effects.values(weights)

    def log_prior(self, prior: Prior, sampled: bool = False) -> list[Score]:
        return [self._effects.log_prior(prior, sampled)]

    def sampled_prior(self, prior: Prior, mode: np.ndarray, counts: np.ndarray) -> list[Score]:
        return self.log_prior(prior, sampled=True)

    def estimates(self, weights: np.ndarray) -> list[Knowledge]:
        return self.with_numbers(self._values(weights[None])[0][0])

    def with_numbers(self, numbers: np.ndarray) -> list[Knowledge]:
        """Give each member's knowledge with these values."""
        kinds = (member.knowledge for member in self.members)
        return [
            k.with_values(numbers[p].reshape(k.values.shape)) for k, p in zip(kinds, self._parts)
        ]


class RegressionGroup(_Weighted, DensityGroup):
    """Regressions that read some parents from the rows. Their numbers are their values."""

    @cached_property
    def spans(self) -> list[slice]:
        return self._parts

    def numbers(self, weights: np.ndarray) -> tuple[np.ndarray, Pull]:
        return self._values(weights)

    def given_numbers(self) -> np.ndarray:
        if all(member.knowledge.given for member in self.members):
            return np.concatenate([member.knowledge.values.ravel() for member in self.members])
        return super().given_numbers()

    def _steps(self) -> np.ndarray:
        return np.concatenate([k.steps().repeat(k.values.shape[1]) for k, _ in self.members])

    def near(self, batch: Weighted, weights: np.ndarray) -> Score:
        if not all(map(has_information, self.members)):
            return batch
        centre, kinds = self.numbers(weights[None])[0], [k for k, _ in self.members]
        flat, slope = batch.total(information, kinds, centre[0]), batch(centre)[1]
        if np.isnan(flat).any():
            return batch
        parts = consecutive(k.values.size**2 for k in kinds)
        matrices = [flat[part].reshape(len(k.values), -1) for k, part in zip(kinds, parts)]

        def parabola(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            move = numbers - centre
            bend = np.hstack([move[:, span] @ m for span, m in zip(self.spans, matrices)])
            return (move * (slope - bend / 2)).sum(axis=1), slope - bend

        return parabola

    def remember(self, past: Past) -> list[Record]:
        kinds = {i: knowledge for i, (knowledge, _) in enumerate(self.members)}
        kinds = {i: k for i, k in kinds.items() if _n_covariances(k) <= MAX_COVARIANCES}
        found, records = (past.batch or Weighted([], [])).total(_moments, kinds), []
        for member, span in enumerate(self.spans):
            if member not in kinds:
                records.append(self._parabola(member, past))
                continue
            moments = found[member]
            if earlier := past.earlier[member]:
                moments = DesignMoments(*(earlier[key] for key in vars(moments))) + moments
            slope = self._recalled(member, vars(moments))(past.numbers[None, span])[1][0]
            records.append(vars(moments) | {"slope": past.slope[span] - slope})
        return records

    def _recalled(self, member: int, record: Record) -> Score:
        if "covariance" not in record:
            return super()._recalled(member, record)
        knowledge, family = self.members[member]
        return stand_ins(record, knowledge.layout(family)._replace(spanned=()))

    def densities(self, uses: Sequence[Use]) -> Densities:
        # Tied nodes that read their parents alike are one regression on all their rows.
        alike: dict[tuple, list[Use]] = {}
        for use in uses:
            shares = dict(use.family.inputs)
            key = (use.member, *(shares.get(v.name, 0) for v in use.family.parents if shares))
            alike.setdefault(key, []).append(use)
        readers = [
            self.members[member].knowledge.reader(
                tied[0].family, np.concatenate([use.values for use in tied])
            )
            for (member, *_), tied in alike.items()
        ]

        # Those with one layout and as many cases are evaluated as one stack.
        stacks: dict[object, list[tuple[Any, list[Use]]]] = {}
        for reader, tied in zip(readers, alike.values()):
            stacks.setdefault(_stack_key(reader), []).append((reader, tied))
        factors = [self._stacked(*zip(*stack)) for stack in stacks.values()]

        def add(numbers: np.ndarray, out: np.ndarray) -> Pull:
            pulls = [factor(numbers, out) for factor in factors]

            def pull(flows: np.ndarray) -> np.ndarray:
                slope = np.zeros_like(numbers)
                for pull_one in pulls:
                    pull_one(flows, slope)
                return slope

            return pull

        return add

    def _stacked(self, readers: Sequence[Any], uses: Sequence[list[Use]]) -> Callable:
        """Prepare to add the logs of a stack to their lines, and its gradient to the slopes."""
        read, spans = readers[0], [self.spans[tied[0].member] for tied in uses]
        if readers[1:]:
            designs, _, responses, _ = zip(*(reader.stackable for reader in readers))
            response = np.hstack(responses) if read.layout.measured else None
            inputs = Inputs(np.array(designs), None, response)
            read = functools.partial(factor_logs, read.layout, inputs)
        columns, twice = _positions(spans), len({span.start for span in spans}) < len(spans)
        parts = [use.lines for tied in uses for use in tied]
        lines, n_entries = _positions(parts), parts[0].stop - parts[0].start
        # Nodes that have the same discrete parents may add to the same lines.
        sharing = None
        if len({part.start for part in parts}) < len(parts):
            distinct, places = np.unique(lines, return_inverse=True)
            sharing = 1.0 * (np.arange(len(distinct))[:, None] == places)

        def add(numbers: np.ndarray, out: np.ndarray) -> Callable:
            n_chains, n_cases = len(numbers), out.shape[-1]
            logs, pull_logs = read(numbers[:, columns].reshape(n_chains * len(spans), -1))
            shape = len(logs), len(uses[0]), n_entries, n_cases
            by_use = logs.reshape(len(logs), n_entries, len(uses[0]), n_cases).swapaxes(1, 2)
            by_use = by_use.reshape(n_chains, len(parts) * n_entries, n_cases)
            if sharing is None:
                out[:, lines] += by_use
            else:
                out[:, distinct] += sharing @ by_use

            def pull(flows: np.ndarray, slope: np.ndarray) -> None:
                flows = np.broadcast_to(flows[:, lines], by_use.shape).reshape(shape)
                found = pull_logs(flows.swapaxes(1, 2).reshape(logs.shape)).reshape(n_chains, -1)
                if twice:
                    np.add.at(slope.T, columns, found.T)
                else:
                    slope[:, columns] += found

            return pull

        return add


def _moments(batch: Weighted, kinds: dict[int, Any]) -> dict[int, DesignMoments]:
    """Sum up the cases of some members, given their knowledge."""
    flowing: dict[int, list] = {member: [] for member in kinds}
    for use, flows in (pair for pair in batch.flowing() if pair[0].member in kinds):
        flowing[use.member].append((use, flows))
    return {
        member: moments_of(_designs(k, flowing[member]), (_n_outcomes(k), len(k.values)))
        for member, k in kinds.items()
    }


def _designs(
    knowledge: Any, flowing: list[tuple[Use, np.ndarray]]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the designs of a member's cases, with every parent read, and their flows."""
    for (_, family, values, _), flows in flowing:
        flows = flows.reshape(-1, _n_outcomes(knowledge), len(values))
        if knowledge.measured:
            flows = flows * ~np.isnan(values[:, -1])
        combinations, cases = np.nonzero(flows.sum(axis=1) > NO_ROWS)
        for first in range(0, len(cases), _CASES_AT_ONCE):
            some = combinations[first:][:_CASES_AT_ONCE], cases[first:][:_CASES_AT_ONCE]
            whole, read = knowledge.all_read(family, values, *some)
            yield knowledge.remembered(whole, read), flows[some[0], :, some[1]].T


def _n_covariances(knowledge: Any) -> int:
    return _n_outcomes(knowledge) * len(knowledge.values) ** 2


def _stack_key(reader: Any) -> object:
    """Give what the readers of one stack have in common."""
    if (inputs := getattr(reader, "stackable", None)) is None:
        return reader
    return repr(reader.layout), inputs.design.shape


def _n_outcomes(knowledge: Any) -> int:
    """Count the states, or for a measurement the columns of values."""
    return knowledge.sizes[-1] or knowledge.values.shape[1]


def _positions(parts: Sequence[slice]) -> Any:
    """Join slices into one index."""
    return np.r_[tuple(parts)] if parts[1:] else parts[0]


class TabulatedGroup(_Weighted):
    """Regressions on discrete parents alone. Their numbers are their tables."""

    def numbers(self, weights: np.ndarray) -> tuple[np.ndarray, Pull]:
        values, pull_values = self._values(weights)
        found = [read(values[:, part]) for read, part in zip(self._readers(), self._parts)]
        tables = np.exp(np.hstack([logs[..., 0] for logs, _ in found])) + TINY

        def pull(slope: np.ndarray) -> np.ndarray:
            flows = (slope * tables)[..., None]
            return pull_values(np.hstack([p(flows[:, s]) for (_, p), s in zip(found, self.spans)]))

        return tables, pull

    def _readers(self) -> Iterator[FactorLogs]:
        for knowledge, family in self.members:
            nothing = Inputs(np.zeros((1, len(knowledge.values))))
            yield functools.partial(factor_logs, knowledge.layout(family), nothing)
