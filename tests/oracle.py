"""Slow, obviously right answers: the whole joint table of a small network."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp


def log_joint(network, values=None):
    """Give the log of the joint, with one axis for each discrete variable, and their names.

    `values` holds the continuous variables' values in one row. Constraints are not divided out.
    """
    names = [node.name for node in network if node.states]
    total = np.zeros([len(network[name].states) for name in names])

    def add(scope, logs):
        axes = [names.index(name) for name in scope]
        shape = [total.shape[axis] if axis in axes else 1 for axis in range(total.ndim)]
        total[...] += np.transpose(logs, np.argsort(axes)).reshape(shape)

    with np.errstate(divide="ignore"):
        for node in network:
            family, kind = network.family(node.name), node.knowledge
            if kind.per_row:
                members = [v.name for v in (*family.parents, family.child) if v.continuous]
                row = np.array([[(values or {}).get(name, np.nan) for name in members]], float)
                logs = kind.log_density(kind.start(family), family, row)[0]
            else:
                logs = np.log(network.table(node.name))
            add([v.name for v in family.discrete], logs)
        for constraint in network.constraints:
            add(constraint.variables, np.log(constraint.allowed))
    return total, names


def conditioned(network, row):
    """Give `log_joint` with every entry that contradicts `row`, a dict of findings, at -inf."""
    row = {name: value for name, value in row.items() if not pd.isna(value)}
    logs, names = log_joint(network, row)
    for name in set(row) & set(names):
        others = [state != row[name] for state in network[name].states]
        np.moveaxis(logs, names.index(name), 0)[others] = -np.inf
    return logs, names


def posterior(network, target, row):
    """Give the posterior over the target's declared states."""
    logs, names = conditioned(network, row)
    joint = logsumexp(logs, axis=tuple(i for i, name in enumerate(names) if name != target))
    return np.exp(joint - logsumexp(joint))


def posteriors(network, target, X, classes):
    """Give what `predict_proba` should, with columns in the order of `classes`."""
    order = [network[target].states.index(state) for state in classes]
    return np.array([posterior(network, target, row)[order] for row in X.to_dict("records")])


def draw(network, n_rows, seed, gaps=0.0):
    """Sample the discrete variables from the joint, then empty a share of the cells."""
    rng = np.random.default_rng(seed)
    logs, names = log_joint(network)
    cases = rng.choice(logs.size, n_rows, p=np.exp(logs - logsumexp(logs)).ravel())
    positions = np.unravel_index(cases, logs.shape)
    columns = {n: np.array(network[n].states, object)[p] for n, p in zip(names, positions)}
    return with_gaps(pd.DataFrame(columns), gaps, seed)


def with_gaps(frame, share, seed):
    """Empty a share of the cells."""
    return frame.mask(np.random.default_rng([seed, 1]).random(frame.shape) < share)


def ancestral(network, n_rows, seed):
    """Sample a network of any size that has tables only and no constraints."""
    rng, codes = np.random.default_rng(seed), {}
    for name in network.order:
        rows = network.table(name)[tuple(codes[parent] for parent in network[name].parents)]
        totals = np.cumsum(rows, axis=-1)
        codes[name] = (rng.random((n_rows, 1)) * totals[..., -1:] >= totals).sum(axis=-1)
    columns = {n: pd.Categorical.from_codes(codes[n], network[n].states) for n in network.names}
    return pd.DataFrame(columns)
