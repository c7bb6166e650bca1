"""The questions that an exported model answers: posteriors, and the moments of measurements."""

import functools
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._base.messages import abridged
from skbk._circuit.kernels import TIE
from skbk._compiler import Block, Plan, Query, Structure, compile_plan, estimate_cost, find_blocks
from skbk._export import factors
from skbk._export.arrays import LOWEST
from skbk._export.blocks import Integral
from skbk._export.circuit import MAX_PRODUCTS, run_plan
from skbk._export.columns import Findings
from skbk._export.graph import ExportError, too_large
from skbk._export.integrands import Integrand
from skbk._export.loops import total_over
from skbk._export.normals import Normals, is_lines
from skbk._export.tensor import Array, take
from skbk._inference.continuous import least_points
from skbk._inference.hybrid.members import Members
from skbk._inference.inference import Inference
from skbk._model.model import Model
from skbk._model.regression import FEW_COMPONENTS, some_draws

#: The most combinations of the classes of several targets, all of which are compared.
MAX_COMBINATIONS = 2**12
#: Where states are compared by logs below this, rounding would cost the posterior its seventh
#: digit, so the row gets no answer.
_TOO_FAR = -1e9
#: Without trying, a plan is refused if its first order found costs this many times the limit.
_HOPELESS = 64


class Answer(NamedTuple):
    """Numbers of shape (n_numbers, n_rows), and a mark for the rows that they hold for."""

    numbers: Any
    possible: Any


class Asker:
    """Puts questions about some rows to a model. `complete` names the columns without gaps."""

    def __init__(self, model: Model, findings: Findings, complete: Collection[str]) -> None:
        self.model, self.findings, self.inference = model, findings, model.predictor.inference
        encoder, self.targets = model.task.encoder, model.task.targets
        measured = (*encoder.continuous, *(t.name for t in self.targets if not t.states))
        self.known = frozenset(encoder.continuous).intersection(complete)
        self.query = Query(
            columns=tuple(encoder.discrete),
            complete=frozenset(encoder.discrete).intersection(complete),
            continuous=measured,
            soft=tuple(findings.soft),
            gaps=frozenset(measured) - self.known,
            relative=True,
        )

    def classes(self) -> Answer:
        """Give the position of each target's class, and then all their posteriors."""
        targets = self.targets
        each = [
            self._posterior(self.query._replace(target=t.name, classes=t.states)) for t in targets
        ]
        best, combinations = each[0], np.arange(len(targets[0].states))[None]
        if targets[1:]:
            sizes, names = [len(t.states) for t in targets], tuple(t.name for t in targets)
            if math.prod(sizes) > MAX_COMBINATIONS:
                raise ExportError(
                    f"The targets {abridged(names)} have over {MAX_COMBINATIONS:,} combinations of "
                    "classes, which a graph would have to compare. Fit fewer of them together."
                )
            combinations = np.indices(sizes).reshape(len(sizes), -1)
            states = [np.take(t.states, some) for t, some in zip(targets, combinations)]
            shape = [len(self.model.network[name].variable.states) for name in names]
            classes = tuple(np.ravel_multi_index(tuple(states), shape).tolist())
            best = self._posterior(self.query._replace(asked=names, classes=classes))
        chosen = take(combinations, np.argmax(best.numbers, axis=0), 1)
        possible = functools.reduce(np.bitwise_and, (answer.possible for answer in each))
        return Answer(np.concatenate([chosen, *(answer.numbers for answer in each)]), possible)

    def measurements(self, spreads: bool) -> Answer:
        """Give each target's mean and then, with `spreads`, the sd of a new value of each."""
        names = [target.name for target in self.targets]
        moments = functools.cache(
            lambda least, *wanted: self._moments(self.inference, wanted, least=least)
        )
        numbers, possible = moments(0, *names)
        found = [numbers[: len(names)]]
        for name in names if spreads else ():
            mean, variance, n_components = moments(least_points(self.inference, name), name).numbers
            if draws := some_draws(self.model):
                pooled = self._pooled(draws, name, mean)
                variance = np.where(n_components <= FEW_COMPONENTS, pooled, variance)
            found.append(np.sqrt(variance)[None])
        return Answer(np.concatenate(found), possible)

    def _pooled(self, draws: Sequence[Inference], name: str, centre: Array) -> Any:
        """Give the variance over all the draws, in the rows that have few components."""

        def powers(draw: Inference) -> Array:
            mean, variance, _ = self._moments(draw, (name,), drawn=True).numbers
            return np.stack([mean - centre, variance + np.square(mean - centre)])

        traces = [functools.partial(powers, draw) for draw in draws]
        first, second = total_over(np.zeros((2, 0), like=centre), traces) / len(draws)
        return np.maximum(second - np.square(first), 0)

    def _posterior(self, query: Query) -> Answer:
        return self._run(self.inference, query)[0]

    def _moments(
        self, inference: Inference, names: Sequence[str], drawn: bool = False, least: int = 0
    ) -> Answer:
        """Give the means, the variances, and the number of normal components of the first."""
        query, found = self.query._replace(wanted=tuple(names)), {}
        for block in find_blocks(inference.structure, query):
            if not (own := [name for name in names if name in block.axes]):
                continue
            classes = tuple(range(math.prod(block.shape))) if block.scope else ()
            joint = query._replace(asked=block.scope, classes=classes)
            (shares, possible), results = self._run(inference, joint, drawn, least)
            numbers = results[tuple(block.axes)]
            for i, name in enumerate(own):
                # What a row rules out may have any moments.
                means, variances = (
                    np.where(shares > 0, numbers[k], 0.0) for k in (i, i + len(own))
                )
                mean = (shares * means).sum(axis=0)
                variance = (shares * (variances + np.square(means - mean))).sum(axis=0)
                found[name] = mean, variance, numbers[-1].sum(axis=0)
        lines = [found[name][k] for k in (0, 1) for name in names]
        return Answer(np.stack([*lines, found[names[0]][2]]), possible)

    def _run(
        self, inference: Inference, query: Query, drawn: bool = False, least: int = 0
    ) -> tuple[Answer, dict[tuple[str, ...], Array]]:
        """Give the posterior of a query's classes, and what else each block has found."""
        plan, network, findings = (
            _plan(inference.structure, query),
            inference.network,
            self.findings,
        )
        inputs = {port.rows.start: findings.soft[port.owners[0]] for port in plan.soft}
        inputs |= self._densities(inference, plan)
        results, columns, tops = {}, {*findings.names}, []
        for block, port in plan.blocks:
            members = Members(network, block)
            wanted = [members.columns[name] for name in query.wanted if name in block.axes]
            integrand = Integrand(members, self.known, columns, wanted, network.n_points)
            integral = Integral(integrand, least, FEW_COMPONENTS if drawn else math.inf)
            logs, results[tuple(block.axes)] = integral(findings.lines(members.names))
            inputs[port.rows.start] = logs
            tops += [logs.max(axis=0)] if block.scope else []
        logs = run_plan(plan, inference.tables, findings.codes, inputs, drawn)
        joints = logs[:-1] if query.classes else logs
        top = joints.max(axis=0)
        shares = np.exp(np.where(joints > top - TIE, top, joints) - logs[-1])
        return Answer(shares, (np.stack([logs[-1], *tops]) > _TOO_FAR).all(axis=0)), results

    def _densities(self, inference: Inference, plan: Plan) -> dict[int, Any]:
        """Give the logs of the factors whose continuous members are all known, by their port."""
        axes: Any = {name: port.scope for port in plan.densities for name in port.owners}
        if not axes:
            return {}
        members = Members(inference.network, Block(axes, (), (), None, ()))
        table, inputs = self.findings.lines(members.names), {}
        readers = {r.family.name: r for r in (*members.continuous, *members.discrete)}
        alike = {name: reader for name, reader in readers.items() if is_lines(reader)}
        if alike:
            normals = Normals(list(alike.values()))
            cells, firsts = normals.cell_logs(table), dict(zip(alike, normals.firsts))
        for port in plan.densities:
            size, others = (
                port.rows.stop - port.rows.start,
                [n for n in port.owners if n not in alike],
            )
            parts = [factors.cell_logs(members, readers[name], table)[None] for name in others]
            if starts := [firsts[name] for name in port.owners if name in alike]:
                parts.append(take(cells, np.add.outer(starts, np.arange(size))))
            logs = np.concatenate(parts)
            # A far-out reading must not round away what the others say.
            logs = logs - np.maximum(logs.max(axis=1, keepdims=True), LOWEST)
            inputs[port.rows.start] = logs.sum(axis=0)
        return inputs


@functools.lru_cache(maxsize=1)
def _plan(structure: Structure, query: Query) -> Plan:
    # Zeros can make a plan far cheaper than its estimate.
    dense = all(slot.possible.all() for slots in structure.slots.values() for slot in slots)
    if dense and estimate_cost(structure, query) > _HOPELESS * MAX_PRODUCTS:
        raise too_large(f"over {MAX_PRODUCTS:,} products")
    return compile_plan(structure, query)
