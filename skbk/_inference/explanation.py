"""The most probable states of all the discrete variables together, or of some of them.

One pass that maximises finds them, provided that the auxiliary variables of a noisy-MAX are summed
out first, which takes its full table. Where that is costly they are summed in passing, and the pass
gives an upper bound. The bound is attained if all of its flow goes through one state of each
variable. Otherwise the variable whose flow is most divided is tried in each of its states, by
branch and bound. All branches of all rows run through the same circuit. Variables that are not
asked for are summed in passing in the same way.
"""

import math

import numpy as np

from skbk._circuit import LoadedCircuit, Rows
from skbk._compiler import TooLargeError, estimate_cost
from skbk._inference.evidence import Evidence, choose_query
from skbk._inference.findings import copies, including
from skbk._inference.inference import Inference
from skbk._inference.joint import joint_posterior, passes

#: Up to this many products a row, one exact pass is preferred to a search.
_AFFORDABLE = 100_000
#: Some of the variables are settled from their joint posterior if that takes this few passes.
#: A search takes tens, each in logs and both ways.
_FEW_PASSES = 100
#: The products that the search may spend on one row: some seconds' worth.
_MAX_SEARCH = 2**28
#: Branches run together up to this many products.
_BATCH = 2**22
#: Logs that are closer than this, and flows that are this close to one, count as equal.
_ROUNDING = 1e-10


def most_probable(
    names: list[str], normalise: bool, inference: Inference, evidence: Evidence
) -> tuple[list[np.ndarray], np.ndarray]:
    """Give the codes of `names` that are most probable together, with all else summed out.

    With `normalise`, their log-posterior follows. The second result is -inf for impossible rows.
    """
    network, structure = inference.network, inference.structure
    marginal = len(names) < sum(not node.continuous for node in network)
    if marginal and min(passes(inference, evidence, names)) <= _FEW_PASSES:
        return _best_of_joint(names, normalise, inference, evidence)
    evidence = including(network, evidence, names)
    complete = evidence.complete()
    asked = tuple(name for name in names if name not in complete)
    question = {"asked": asked, "maximize": True, "marginal": marginal}

    def search(relaxed: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
        circuit = inference.circuit(evidence, **question, relaxed=relaxed)
        rows, offsets = inference.rows(circuit, evidence, np.ones((1, evidence.n_rows)))
        return *_search(circuit, rows), offsets

    relaxed = marginal
    if not marginal and any(len(slots) > 1 for slots in structure.slots.values()):
        exact = choose_query(structure, evidence, evidence.n_rows, **question)
        relaxed = estimate_cost(structure, exact) > _AFFORDABLE
    try:
        codes, logs, offsets = search(relaxed)
    except TooLargeError:
        if marginal or not relaxed:
            raise
        codes, logs, offsets = search(False)
    found = dict(zip(evidence.columns, codes))
    arrays = [found[name] for name in names]
    if normalise and logs.min() > -np.inf:
        circuit = inference.circuit(evidence)
        rows, evidence_offsets = inference.rows(circuit, evidence)
        arrays.append(logs - circuit.run(rows).logs[-1] + (offsets - evidence_offsets))
    return arrays, logs


def most_probable_of(names: list[str], inference: Inference, evidence: Evidence) -> np.ndarray:
    """Give the same codes alone, as one array."""
    return np.array(most_probable(names, False, inference, evidence)[0])


def _best_of_joint(
    names: list[str], normalise: bool, inference: Inference, evidence: Evidence
) -> tuple[list[np.ndarray], np.ndarray]:
    shape = [len(inference.network[name].variable.states) for name in names]
    best, (shares, log_evidence) = np.empty(evidence.n_rows, int), np.empty((2, evidence.n_rows))
    for place, batch in copies(evidence, np.arange(evidence.n_rows), math.prod(shape)):
        joint, log_evidence[place] = joint_posterior(inference, batch, names)
        best[place], shares[place] = _greatest(joint.reshape(-1, batch.n_rows))
    arrays = list(np.unravel_index(best, shape))
    if normalise and log_evidence.min() > -np.inf:
        arrays.append(np.log(shares))
    return arrays, log_evidence


def _greatest(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the first line on which each column is greatest, and that value."""
    # Down the columns, argmax would make a call for each of them.
    most, last = table.max(axis=0), len(table) - 1
    to_go = np.arange(len(table), dtype=np.min_scalar_type(last))[::-1, None]
    return last - ((table == most) * to_go).max(axis=0), most


def _search(circuit: LoadedCircuit, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Fill the gaps in the codes so as to maximise the circuit's value, and give its log."""
    ports, cost = circuit.plan.asked, circuit.plan.n_products
    lines = np.array([circuit.query.columns.index(port.owners[0]) for port in ports], dtype=int)
    sizes = np.array([port.rows.stop - port.rows.start for port in ports], dtype=int)
    n_rows = rows.codes.shape[1]
    best_codes, best, spent = rows.codes.copy(), np.full(n_rows, -np.inf), np.zeros(n_rows, int)
    # Each branch is a row's number, and its codes with some of the gaps filled.
    pending, width = [(np.arange(n_rows), rows.codes)], _BATCH // cost + 1
    while pending:
        row, codes = pending.pop()
        batch = Rows(codes, rows.inputs[:, row], rows.seeds[:, row])
        outputs = circuit.run(batch)
        bounds, guesses, shares = outputs.logs[-1], codes.copy(), np.ones(codes.shape)
        for line, port in zip(lines, ports):
            guesses[line], shares[line] = _greatest(outputs.flows[port.rows])
        np.putmask(shares, codes >= 0, 1)
        values, divided = bounds.copy(), (shares.min(axis=0) < 1 - _ROUNDING) & (bounds > -np.inf)
        if codes is rows.codes and not divided.any():
            return guesses, bounds
        if divided.any():
            guessed = Rows(guesses[:, divided], batch.inputs[:, divided], batch.seeds[:0, divided])
            values[divided] = circuit.run(guessed).logs[-1]
        np.maximum.at(best, row, values)
        leads = values == best[row]
        best_codes[:, row[leads]] = guesses[:, leads]

        if not len(live := np.flatnonzero(divided & (bounds > best[row] + _ROUNDING))):
            continue
        split = shares[lines][:, live].argmin(axis=0)
        branch, state = np.nonzero(np.arange(sizes.max()) < sizes[split, None])
        row, codes = row[live[branch]], codes[:, live[branch]]
        codes[lines[split[branch]], np.arange(len(row))] = state
        np.add.at(spent, row, cost)
        if spent[row].max() > _MAX_SEARCH:
            raise TooLargeError("Too many explanations are about equally probable to search them.")
        pending += [
            (row[i : i + width], codes[:, i : i + width]) for i in range(0, len(row), width)
        ]
    return best_codes, best
