"""Ranking the claims that rows contradict.

Wrong knowledge makes its neighbours look wrong too. So the most strongly contradicted claim is
repaired, and the other suspects are tested again.
"""

import itertools
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, cast

import numpy as np

from skbk._compiler import structure_of
from skbk._inference.evidence import Evidence
from skbk._inference.findings import filled, without
from skbk._network import Additive, Family, Network, Variable
from skbk._network.kinds.knowledge import TINY
from skbk._network.kinds.linear import Linear
from skbk._network.kinds.regression import Regression
from skbk.inspection._audit.breaches import computed, mended
from skbk.inspection._audit.claims import ALMOST_ZERO, Claim, ClaimTable, Fault, claims_of
from skbk.inspection._audit.coefficients import BoundedDesign, informative_rows
from skbk.inspection._audit.doubt import CONSTRAINED, NEGLIGIBLE, Doubted
from skbk.inspection._audit.measured import FreeFit, fit_freely, line_tests
from skbk.inspection._audit.observations import has_values
from skbk.inspection._audit.sequential import Outcome, Usage, sequential_test
from skbk.inspection._audit.shapes import MAX_VALUES, FreeCurves, pair_spreads, shape_claims

#: The ways in which a table may be wrong: whether in one row only; the pseudo-rows that hold the
#: estimate near the stated values; and those that are spread evenly.
_ALTERNATIVES = ((False, 0, 0.5), (False, 0, 2), (False, 8, 0.5), (True, 0, 1))
#: Rows are tested until they have used this many entries in all.
_MAX_USAGE = 2**23
_MAX_REPAIRS = 10
_BELOW_BREACH = "Every row that has it breaks a formula or a threshold above it."
#: A coefficient with this much evidence against it, 20 to 1, is the fault that is named.
_NAMED = np.log(20)
#: For any k between 0 and 1, k p^(k - 1) turns a p-value into an e-value. These are averaged.
_POWERS = 0.5 ** np.arange(1, 6)


class Verdict(NamedTuple):
    """What the rows say about one claim.

    Attributes
    ----------
    log_e : float
        The log of the e-value against it; for the shape of a curve, of 1 over the p-value.
    impossible : ndarray of int
        The positions, among the impossible rows, of those that its zeros rule out.
    repair : tuple of ClaimTable and ndarray, or None
        The table that is best changed, and its estimates as multiples of the stated values.
    explained_by : Claim or None
        The claim whose repair cleared this one.
    """

    claim: Claim
    log_e: float
    fault: Fault
    impossible: np.ndarray
    repair: tuple[ClaimTable, np.ndarray] | None = None
    explained_by: Claim | None = None


class Audit:
    """One check of a network whose tables all have values.

    Parameters
    ----------
    stated : collection of str
        The variables that the user spoke of. What a fit made for the others is nobody's claim.
    label : callable
        Gives a family with its states as the report may call them.

    Attributes
    ----------
    evidence : Evidence
        The rows that are tested, in random order. Its end is cut off if memory would not hold it.
    skipped : dict of Claim to str
        Why the shape of a curve, or a part of a claim that has a verdict, was not tested.
    """

    def __init__(
        self,
        network: Network,
        evidence: Evidence,
        impossible: Evidence,
        stated: Collection[str],
        label: Callable[[Family], Family] = lambda family: family,
    ) -> None:
        self.skipped: dict[Claim, str] = {}
        self._shapes = {c: of for c, of in shape_claims(network).items() if of[0] in stated}
        self._claims = claims = {n: c for n, c in claims_of(network).items() if n in stated}
        had, (evidence, broken) = filled(network, evidence).any(axis=1), mended(network, evidence)
        lost = {evidence.names[i] for i in np.flatnonzero(had & ~filled(network, evidence).any(1))}
        impossible, self._breaches = mended(network, impossible)
        evidence, impossible = without(evidence, lost), without(impossible, lost)
        lost -= {name for name, rows in broken.items() if rows.any()}
        owned = (*claims.items(), *((name, claim) for claim, (name, _) in self._shapes.items()))
        self.skipped |= {claim: _BELOW_BREACH for name, claim in owned if name in lost}
        whole = computed(network, evidence)
        #: For each formula and threshold, the rows in which it can be broken, and those that do.
        self._counts = {
            name: ((some | has_values(_deciding(network, name), whole)).sum(), some.sum())
            for name, some in broken.items()
            if name in claims
        }
        # What rounding excused may not hold for a computed value.
        evidence = evidence if whole is evidence else mended(network, whole)[0]
        # The constraints hold given their inputs, so a row must have those to be weighed.
        inputs = (network[name].variable for name in structure_of(network).exogenous)
        if (weighed := has_values(inputs, evidence)).any():
            evidence = evidence.take(weighed)
        self.evidence, self._doubted = evidence, Doubted(network, evidence)
        self._network, self._label = network, label
        self._names: dict[Claim, list[str]] = {}
        for name, claim in claims.items():
            self._names.setdefault(claim, []).append(name)
        self._explained, self._violations = np.zeros(impossible.n_rows, bool), Usage.empty()
        if impossible.n_rows:
            usage, _ = self._doubted.usage(impossible, self._doubted.zeros)
            self._violations = usage.take(usage.flow > NEGLIGIBLE)

    def judge(self, alpha: float) -> tuple[list[Verdict], list[Verdict]]:
        """Rank the contradicted claims, and the others; `alpha` bounds the risk of any error."""
        exact = dict(self._test_exact())
        tables = [c for c in self._doubted.parts if c in self._names or c.kind == "constraint"]
        lines = {claim for name, claim in self._claims.items() if self._network[name].continuous}
        tested = self._test([*dict.fromkeys([*tables, *sorted(lines)]), *self._shapes])
        broken = sorted((v for v in exact.values() if len(v.impossible)), key=lambda v: -v.log_e)
        first, certain = {v.claim: v for v in tested}, {v.claim for v in broken}
        first |= {claim: v for claim, v in exact.items() if claim not in first or claim in certain}

        def stands_out(verdict: Verdict) -> bool:
            return len(verdict.impossible) > 0 or verdict.log_e >= np.log(len(first) / alpha)

        suspects = [v for v in first.values() if stands_out(v) and v.claim not in certain]
        contradicted: list[Verdict] = []
        # A wrong shape spoils the fit of its variable too, and says more about what to change.
        for shape in [v.claim for v in reversed(suspects) if v.claim in self._shapes]:
            whole = Claim(
                name := self._shapes[shape][0], type(self._network[name].knowledge).__name__
            )
            if whole in first and stands_out(first[whole]):
                first[whole] = first[whole]._replace(explained_by=shape)
                suspects = [verdict for verdict in suspects if verdict.claim != whole]
        while suspects:
            worst, *suspects = suspects
            contradicted.append(worst)
            self._explained[worst.impossible] = True
            if (
                worst.repair
                and len(contradicted) <= _MAX_REPAIRS
                and self._doubted.repair(*worst.repair)
            ):
                suspects = self._test([verdict.claim for verdict in suspects])
            suspects = [
                v._replace(impossible=np.unique(self._blame(v.claim).row)) for v in suspects
            ]
            for claim in (verdict.claim for verdict in suspects if not stands_out(verdict)):
                first[claim] = first[claim]._replace(explained_by=worst.claim)
            suspects = list(filter(stands_out, suspects))
        contradicted = broken + contradicted
        guilty = {verdict.claim for verdict in contradicted}
        return contradicted, [verdict for claim, verdict in first.items() if claim not in guilty]

    def _test_exact(self) -> Iterator[tuple[Claim, Verdict]]:
        """Count the rows that break each formula and threshold, where any could."""
        for claim in dict.fromkeys(self._claims[name] for name in self._counts):
            names = [name for name in self._counts if self._claims[name] == claim]
            n_rows, n_broken = np.sum([self._counts[name] for name in names], axis=0)
            rows = np.flatnonzero(np.any([self._breaches[name] for name in names], axis=0))
            if len(rows) or (n_rows and self._network[names[0]].knowledge.is_known_function):
                entry = "The share of rows that break it"
                fault = Fault(entry, "=", 0.0, n_broken / n_rows if n_rows else np.nan, n_rows)
                yield claim, Verdict(claim, -len(rows) * np.log(ALMOST_ZERO), fault, rows)

    def _blame(self, claim: Claim) -> Usage:
        """Give the use of a claim's zeros by impossible rows that need them or are unexplained."""
        if claim not in self._doubted.parts or not len(self._explained):
            return Usage.empty()
        violations = self._violations.take(
            self._doubted.entries_of([claim])[self._violations.entry]
        )
        needed = np.bincount(violations.row, violations.flow, len(self._explained)) > 0.999
        return violations.take((needed | ~self._explained)[violations.row])

    def _test(self, claims: Collection[Claim]) -> list[Verdict]:
        """Test claims, and put the most contradicted first."""
        verdicts = self._test_tables([claim for claim in claims if claim in self._doubted.parts])
        for claim in claims:
            if claim not in self._doubted.parts and (tests := list(self._coefficient_tests(claim))):
                fault = min(tests, key=lambda test: test[0])[1]
                verdicts.append(Verdict(claim, _log_e(tests), fault, np.zeros(0, int)))
        verdicts += self._test_shapes([claim for claim in claims if claim in self._shapes])
        return sorted(verdicts, key=lambda verdict: -verdict.log_e)

    def _test_shapes(self, claims: list[Claim]) -> Iterator[Verdict]:
        for name, about in itertools.groupby(claims, lambda claim: self._shapes[claim][0]):
            if isinstance(curves := self._free_curves(name), str):
                self.skipped = dict.fromkeys(about, curves) | self.skipped
                continue
            shown = self._label(self._network.family(name))
            for claim in about:
                if outcome := curves.test(self._shapes[claim][1], claim.kind, shown):
                    yield Verdict(claim, -outcome[0], outcome[1], np.zeros(0, int))
                else:
                    self.skipped[claim] = "The parent has too few values in the rows to show that."

    def _free_curves(self, name: str) -> FreeCurves | str:
        """Fit an additive model without its claims, or say why that cannot be done."""
        doubted, knowledge = self._doubted, cast(Additive, self._network[name].knowledge)
        family = self._network.family(name)
        if name not in doubted.inference.network:
            return "Out of the columns' reach."
        if len(knowledge.values) > MAX_VALUES:
            return f"Curves are tested in models of up to {MAX_VALUES:,} values."
        if self._network[name].continuous:
            fit = self._free_fit(name, pair_spreads(knowledge))
            return fit if isinstance(fit, str) else FreeCurves(knowledge, family, fit)
        # Where a parent is empty, those that go with it take on its effect, with any sign.
        if not (rows := doubted.without_gaps(name, self.evidence)).n_rows:
            return "No row has all the parents."
        found = doubted.observations(name, rows)
        return found if isinstance(found, str) else FreeCurves(knowledge, family, found)

    def _free_fit(self, name: str, spreads: np.ndarray | float = np.inf) -> FreeFit | str:
        """Fit a continuous variable's regression without its claims, or say why not."""
        family, knowledge = self._network.family(name), self._network[name].knowledge
        if name in self._doubted.selected:
            return CONSTRAINED
        regression = cast(Regression, knowledge)
        if regression.values.size > MAX_VALUES:
            return f"Regressions are tested with up to {MAX_VALUES:,} values."
        if not (rows := self.evidence.take(has_values(family.members, self.evidence))).n_rows:
            return "No row has the variable and all its parents."
        return fit_freely(regression, family, rows, spreads)

    def _test_tables(self, claims: list[Claim]) -> list[Verdict]:
        """Test claims against each alternative."""
        if not claims:
            return []
        doubted, wanted = self._doubted, self._doubted.entries_of(claims)
        data, n_rows = doubted.usage(self.evidence, wanted, _MAX_USAGE)
        self.evidence = self.evidence.take(slice(n_rows))
        normaliser = doubted.normaliser(self.evidence, wanted)
        possible, rows = doubted.stated > 0, doubted.table_row
        even = possible / np.bincount(rows, possible)[rows]
        outcomes = []
        for by_row, near, spread in _ALTERNATIVES:
            unit, prior = rows if by_row else doubted.table, near * doubted.stated + spread * even
            outcomes.append((unit, sequential_test(data, normaliser, n_rows, rows, unit, prior)))
        return [self._verdict(claim, outcomes) for claim in claims]

    def _verdict(self, claim: Claim, outcomes: list[tuple[np.ndarray, Outcome]]) -> Verdict:
        """Average a claim's e-values, and find the fault under the alternative that fits best."""
        doubted, means, options = self._doubted, [], []
        for part in doubted.parts[claim]:
            for unit, outcome in outcomes:
                units = unit[part.entries]
                logs = outcome.log_e[units[0] : units[-1] + 1]
                means.append(_log_mean(logs))
                options.append((part, units == units[0] + logs.argmax(), outcome))
        part, freed, outcome = options[np.argmax(means)]
        merged = doubted.merged[part.entries]
        ratios = np.maximum(outcome.estimates[merged], TINY) / np.maximum(
            doubted.stated[merged], TINY
        )
        repair, blame = (part, np.where(freed, ratios, 1)), self._blame(claim)
        if len(blame.row):
            entry = np.bincount(blame.entry, blame.flow).argmax()
            part = next(p for p in doubted.parts[claim] if p.start <= entry < p.entries.stop)
        else:
            gains = outcome.counts[part.entries] * np.log(ratios)
            claimed = freed & (doubted.zeros[part.entries] | (not part.only_zeros))
            entry = part.start + np.where(claimed, gains, -np.inf).argmax()
        fault = _fault(part, self._label(part.family), int(entry) - part.start, outcome)
        log_e = _log_mean(np.array(means))
        if tests := list(self._coefficient_tests(claim)):
            of_coefficients = _log_e(tests)
            # A wrong coefficient spoils the calibration too, and says more about what to change.
            if of_coefficients > min(log_e, _NAMED):
                fault = min(tests, key=lambda test: test[0])[1]
            log_e = _log_mean(np.array([log_e, of_coefficients]))
        return Verdict(claim, log_e, fault, np.unique(blame.row), repair)

    def _coefficient_tests(self, claim: Claim) -> Iterator[tuple[float, Fault]]:
        """Give log p-values for what a claim states about a regression on continuous parents."""
        network = self._network
        for name in self._names.get(claim, ()):
            node = network[name]
            if name not in self._doubted.inference.network or not node.knowledge.per_row:
                continue
            stated, fitted = node.stated.linear_terms(), node.knowledge.linear_terms()
            if stated is None or fitted is None:
                signed = node.stated.signs_by_name(network.family(name))
                if signed and not node.stated.shape_claims(network.family(name)):
                    kind = type(node.stated).__name__
                    self.skipped[claim] = f"The signs of a {kind} are tested only through its fit."
                continue
            if node.continuous:
                if isinstance(fit := self._free_fit(name), str):
                    self.skipped[claim] = fit
                else:
                    shown = self._label(network.family(name))
                    yield from line_tests(cast(Linear, node.stated), fit, shown)
                continue
            if claim not in self._doubted.parts:
                continue
            regression = BoundedDesign(stated, fitted, network.family(name), stated.errors)
            for given in (given for given in (False, True) if regression.claimed(given).any()):
                if (rows := informative_rows(network, name, self.evidence, given)).n_rows:
                    if isinstance(found := self._doubted.observations(name, rows), str):
                        self.skipped[claim] = found
                    else:
                        yield from regression.test(found, given, self._label(network.family(name)))
                else:
                    self.skipped[claim] = (
                        "Learned tables can make up for given coefficients, unless rows have "
                        "the variable and all its parents."
                    )


def _fault(part: ClaimTable, family: Family, position: int, outcome: Outcome) -> Fault:
    row, state = divmod(position, part.stated.shape[1])
    counts, rejected = (
        array[part.entries].reshape(part.stated.shape)[row]
        for array in (outcome.counts, outcome.rejected)
    )
    index = np.unravel_index(position, family.shape)
    # A table describes the cases before the constraints have rejected any.
    entry, shares = family.describe_entry(index), counts + rejected
    if part.claim.kind == "constraint":
        states = (f"{v.name}={v.states[i]!r}" for v, i in zip(family.members, index))
        entry, shares = f"P({', '.join(states)})", counts
    stated = 0.0 if part.zeros.flat[position] else part.stated.flat[position]
    estimated = shares[state] / shares.sum() if shares.any() else np.nan
    return Fault(entry, "=", stated, estimated, counts.sum())


def _deciding(network: Network, name: str) -> list[Variable]:
    """List the values that a row must have for a formula or a threshold to be put to the test."""
    family = network.family(name)
    return [v for v in family.members if v.continuous or v is family.child]


def _log_e(tests: list[tuple[float, Fault]]) -> float:
    """Turn some log p-values into the log of one e-value."""
    logs = np.log(_POWERS) + np.outer([log_p for log_p, _ in tests], _POWERS - 1)
    return _log_mean(logs.ravel())


def _log_mean(logs: np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs) - np.log(len(logs)))
