"""Slow, obviously right answers for networks with continuous variables. Nothing here imports skbk.

A network is a list of variables, parents first. Their functions take a dict of arrays by name, in
which a discrete variable has the number of its state and NaN stands for what is not known yet.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

REACH = 8.0
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(5)


@dataclass
class Scale:
    """The scale ``width * asinh(x / width)``, or x itself if the width is 0."""

    width: float = 0.0

    def __call__(self, x):
        return self.width * np.arcsinh(x / self.width) if self.width else x

    def back(self, z):
        return self.width * np.sinh(z / self.width) if self.width else z

    def slope(self, x):
        return 1 / np.sqrt(1 + (x / self.width) ** 2) if self.width else 1.0


@dataclass
class Variable:
    """A continuous variable has a `mean`, and an `sd` unless it is exact. Others have `shares`.

    A threshold has a `state` in their place. Wherever one of the `breaks` changes sign, the
    variable jumps or has a kink.
    """

    name: str
    parents: list
    n_states: int = 0
    mean: Callable | None = None
    sd: Callable | None = None
    scale: Scale = field(default_factory=Scale)
    shares: Callable | None = None
    state: Callable | None = None
    breaks: list = field(default_factory=list)

    @property
    def determined(self):
        return self.state or (None if self.sd else self.mean)

    def density(self, v):
        x = v[self.name]
        if self.state:
            return self.state(v) == x
        if self.n_states:
            return np.choose(x.astype(int), self.shares(v))
        sd = self.sd(v)
        z = (self.scale(x) - self.mean(v)) / sd
        return np.exp(-(z**2) / 2) / (sd * np.sqrt(2 * np.pi)) * self.scale.slope(x)


class TooHard(Exception):
    """The row leaves more open than quadrature can afford."""


def ancestral(variables, n_rows, rng):
    v = {}
    for variable in variables:
        if variable.determined:
            value = variable.determined(v)
        elif variable.n_states:
            value = sum(s < u for u in [rng.random(n_rows)] for s in _sums(variable.shares(v)))
        else:
            value = variable.scale.back(variable.mean(v) + variable.sd(v) * rng.normal(size=n_rows))
        v[variable.name] = value + np.zeros(n_rows)
    return v


def _sums(shares):
    return itertools.accumulate(shares[:-1])


def summary(variables, values, weights):
    """Give each discrete variable's probabilities, and each other's mean and sd."""
    found, weights = {}, weights / weights.sum()
    for variable in variables:
        x = values[variable.name]
        if variable.n_states:
            found[variable.name] = np.bincount(x.astype(int), weights, variable.n_states)
        else:
            found[variable.name] = np.array([m := weights @ x, np.sqrt(weights @ (x - m) ** 2)])
    return found


def by_algebra(variables, row):
    """Give a row's log-likelihood and `summary`, if the continuous variables are jointly normal."""
    discrete = [x for x in variables if x.n_states]
    continuous = [x for x in variables if not x.n_states]
    names, cases = [x.name for x in continuous], []
    seen = np.array([name in row for name in names])
    observed = np.array([row[name] for name in names if name in row])
    for states in itertools.product(*(_open_states(x, row) for x in discrete)):
        v = {x.name: np.array(float(state)) for x, state in zip(discrete, states)}
        probes = v | dict(zip(names, np.eye(len(names) + 1)[1:]))
        means = np.array([x.mean(probes) + np.zeros(len(names) + 1) for x in continuous])
        total = np.linalg.inv(np.eye(len(names)) - (means[:, 1:] - means[:, :1]))
        root = total * [float(x.sd(v)) if x.sd else 0.0 for x in continuous]
        mean, covariance = total @ means[:, 0], root @ root.T
        log = sum(np.log(x.density(v)) for x in discrete)
        if seen.any():
            block = covariance[np.ix_(seen, seen)]
            log += stats.multivariate_normal.logpdf(observed, mean[seen], block)
            gain = np.linalg.solve(block, covariance[seen]).T
            mean, root = mean + gain @ (observed - mean[seen]), root - gain @ root[seen]
        # Two points, one sd to either side, have the right mean and sd.
        sd = np.linalg.norm(root, axis=1)
        cases += [(log, *states, *(mean + side * sd)) for side in (-1, 1)]
    logs, *columns = np.transpose(cases)
    values = {x.name: column for x, column in zip(discrete + continuous, columns)}
    weights = np.exp(logs - logs.max()) / 2
    return logs.max() + np.log(weights.sum()), summary(variables, values, weights)


def _open_states(variable, row):
    return [row[variable.name]] if variable.name in row else range(variable.n_states)


def by_quadrature(variables, row, allowed=None, inputs=(), n_panels=24):
    """Give the same for any network. Cases must be `allowed`, given the `inputs`."""
    start = {name: np.array([float(value)]) for name, value in row.items()}
    _, values, weights = _Grid(variables, row, n_panels).points(start)
    if allowed:
        weights = weights * allowed(values)
        weights = weights / _chance(variables, allowed, {n: values[n] for n in inputs}, n_panels)
    return np.log(weights.sum()), summary(variables, values, weights)


def _chance(variables, allowed, inputs, n_panels):
    """Give the probability that a case is allowed, for each line of inputs."""
    above = set(allowed.names)
    for x in reversed(variables):
        above.update(x.parents if x.name in above else ())
    lines, places = np.zeros((1, 0)), 0
    if inputs:
        lines, places = np.unique(np.transpose([*inputs.values()]), axis=0, return_inverse=True)
        places = places.ravel()
    rest = [x for x in variables if x.name in above - set(inputs)]
    grid = _Grid(rest, inputs, n_panels, most=2 if len(lines) == 1 else len(lines) < 2000)
    owners, values, weights = grid.points(dict(zip(inputs, lines.T)))
    chances = np.bincount(owners, weights * allowed(values), len(lines))[places]
    return np.where(chances > 0, chances, 1)


class _Grid:
    """Gauss-Legendre panels along each unknown in turn, split wherever anything breaks.

    An observed formula, which must rise with its last unknown, is solved for that by bisection.
    """

    def __init__(self, variables, known, n_panels, most=2):
        self.variables, self.known, self.n_panels = variables, set(known), n_panels
        behind, settled, self.solved = {}, set(), {}
        for x in variables:
            above = {n for p in x.parents for n in behind.get(p, ())}
            if x.name in known:
                if not (x.n_states or x.sd) and above - settled:
                    last = [y for y in variables if y.name in above][-1]
                    if last.name in self.solved:
                        raise TooHard
                    self.solved[last.name] = x
                    settled |= above if len(above - settled) == 1 else set()
            elif not x.n_states:
                behind[x.name] = {x.name} if x.sd else above
        self.free = [x for x in variables if x.sd and x.name not in {*known, *self.solved}]
        if len(self.free) > most:
            raise TooHard

    def points(self, v):
        """Give, for each point that completes a line of `v`, that line, its values and weight."""
        n_lines = max(map(len, v.values()), default=1)
        v = {x.name: np.full(n_lines, np.nan) for x in self.variables} | v
        v |= {"owner": np.arange(n_lines), "weight": np.ones(n_lines)}
        for x in (x for x in self.variables if x.shares and x.name not in self.known):
            states = np.tile(np.arange(x.n_states, dtype=float), len(v["owner"]))
            v = {n: a.repeat(x.n_states) for n, a in v.items()} | {x.name: states}
        for x in self.free:
            v = self._spread(x, v)
        v = self._completed(v)
        for x in self.variables:
            if (x.n_states or x.sd) and x not in self.free:
                v["weight"] = v["weight"] * x.density(v)
            elif x.name in self.known:
                v["weight"] = v["weight"] * np.isclose(x.mean(v), v[x.name])
        for name, formula in self.solved.items():
            low, high = (self._formula(formula, v, name, v[name] + h) for h in (-1e-6, 1e-6))
            v["weight"] = v["weight"] * 2e-6 / (high - low)
        return v["owner"], v, v["weight"]

    def _completed(self, v, solve=True):
        """Fill in all that follows from `v`."""
        v = dict(v)
        for x in self.variables:
            if x.determined and x.name not in self.known:
                lacking = any(np.isnan(v[p]).any() for p in x.parents)
                v[x.name] = v[x.name] * np.nan if lacking else x.determined(v) + 0.0 * v["owner"]
        for name, formula in self.solved.items() if solve else ():
            ends = np.outer([-1e3, 1e3], np.ones(len(v["owner"])))

            def miss(x, v=v, name=name, formula=formula):
                return self._formula(formula, v, name, x) - v[formula.name]

            if not np.isnan(miss(ends[0])).any():
                v = self._completed(v | {name: _bisect(miss, *ends, 50)}, False)
        return v

    def _formula(self, formula, v, name, x):
        with np.errstate(over="ignore"):
            return formula.mean(self._completed(v | {name: x}, False))

    def _spread(self, x, v):
        if np.isnan(x.mean(whole := self._completed(v)) + x.sd(whole)).any():
            raise TooHard
        mean, sd = (numbers + 0.0 * v["owner"] for numbers in (x.mean(whole), x.sd(whole)))

        def at(lines, z):
            value = x.scale.back(mean[lines] + sd[lines] * z)
            return {n: a[lines] for n, a in v.items()} | {x.name: value}

        grid = np.linspace(-REACH, REACH, self.n_panels + 1)
        lines, edges = np.arange(len(mean)).repeat(len(grid)), np.tile(grid, len(mean))
        found, on_grid = [(lines, edges)], self._completed(at(lines, edges))
        for sign in (sign for y in self.variables for sign in y.breaks):
            signs = sign(on_grid).reshape(len(mean), -1)
            some, cells = np.nonzero(signs[:, 1:] * signs[:, :-1] < 0)

            def miss(z, sign=sign, some=some):
                return sign(self._completed(at(some, z)))

            if len(some):
                found.append((some, _bisect(miss, grid[cells], grid[cells + 1], 26)))
        lines, edges = map(np.concatenate, zip(*found))
        order = np.lexsort((edges, lines))
        lines, edges = lines[order], edges[order]
        panels = np.flatnonzero(np.diff(lines) == 0)
        halves = np.diff(edges)[panels, None] / 2
        z = edges[panels, None] + halves * (1 + _POINTS)
        v = at(lines[panels].repeat(len(_POINTS)), z.ravel())
        return v | {"weight": v["weight"] * (halves * _WEIGHTS * stats.norm.pdf(z)).ravel()}


def _bisect(miss, low, high, n_steps):
    at_low = miss(low) > 0
    for _ in range(n_steps):
        middle = (low + high) / 2
        same = (miss(middle) > 0) == at_low
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return (low + high) / 2
