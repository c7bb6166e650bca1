"""Other exact engines, each set up at its best. Most map a row count to posteriors."""

import functools
import os
import warnings

import numpy as np

from skbk._compiler.order import find_tree


def pyagrum_model(network):
    """Copy a network's structure and tables into pyAgrum, its states named by position."""
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    model = pyagrum.BayesNet()
    for node in network:
        model.add(pyagrum.LabelizedVariable(node.name, "", len(node.states)))
    for node in network:
        # The first axis of pyAgrum's tables varies fastest.
        for parent in reversed(node.parents):
            model.addArc(parent, node.name)
        model.cpt(node.name).fillWith(network.table(node.name).ravel().tolist())
    return model


def pyagrum_diagram(network):
    """Copy a network with decisions and utilities into an influence diagram."""
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    model = pyagrum.InfluenceDiagram()
    for node in network:
        add = model.addDecisionNode if node.name in network.decisions else model.addChanceNode
        add(pyagrum.LabelizedVariable(node.name, "", len(node.states)))
    for node in network:
        for parent in reversed(node.parents):
            model.addArc(parent, node.name)
        if node.name not in network.decisions:
            model.cpt(node.name).fillWith(network.table(node.name).ravel().tolist())
    for utility in network.utilities:
        model.addUtilityNode(pyagrum.LabelizedVariable(utility.name, "", 1))
        for name in reversed(utility.variables):
            model.addArc(name, utility.name)
        model.utility(utility.name).fillWith(utility.values.ravel().tolist())
    return model


def code_rows(X, keys=None):
    """Turn a categorical frame into ready-made evidence: a dict of positions for each row."""
    codes = np.transpose([X[column].cat.codes for column in X]).tolist()
    return [{key: code for key, code in zip(keys or X, row) if code >= 0} for row in codes]


def pyagrum_answers(network, target, X, engine_name):
    """One engine, reused, with the target declared."""
    import pyagrum

    model = pyagrum_model(network)
    engine = getattr(pyagrum, engine_name)(model)
    engine.addTarget(target)
    rows = code_rows(X, [model.idFromName(column) for column in X])

    def answer(n_rows, _keep_alive=model):
        found = []
        for row in rows[:n_rows]:
            engine.setEvidence(row)
            engine.makeInference()
            found.append(engine.posterior(target).toarray())
        return np.array(found)

    return answer


def pgmpy_answers(network, target, X):
    """Variable elimination, whose default contracts with opt_einsum."""
    with warnings.catch_warnings(action="ignore"):
        from pgmpy.inference import VariableElimination

    engine = VariableElimination(network.to_pgmpy())
    rows = [row.dropna().to_dict() for _, row in X.iterrows()]
    return lambda n: np.array(
        [engine.query([target], r, show_progress=False).values for r in rows[:n]]
    )


def jax_posterior(network, target, columns, unrolled):
    """Give a jitted float64 function of integer codes, with a line for each column.

    It multiplies along an annealed path. Either each product is an einsum with the row as first
    axis, which XLA hands to its matrix routines, or, `unrolled`, a broadcast and additions with the
    row as last axis, which XLA merges into vectorised loops.
    """
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    sizes = {node.name: len(node.states) for node in network}
    scopes = [(*node.parents, node.name) for node in network] + [(name,) for name in columns]
    per_row = [False] * len(network) + [True] * len(columns)
    tree = find_tree(scopes, per_row, sizes, [target], 2.0**42, quick=False)
    tables = [network.table(node.name) for node in network]

    def spread(factor, scope, names):
        order = [scope.index(name) for name in names if name in scope]
        return factor.transpose(order)[tuple(slice(None) if n in scope else None for n in names)]

    @jax.jit
    def posterior(codes):
        factors = list(zip(tables, scopes))
        for column, code in zip(columns, codes):
            seen = ((code == jnp.arange(sizes[column])[:, None]) | (code < 0)).astype(float)
            factors.append((seen, (column, None)) if unrolled else (seen.T, (None, column)))
        for i, j, kept in tree.joins:
            (a, a_scope), (b, b_scope) = factors[i], factors[j]
            names = sorted({*a_scope, *b_scope}, key=lambda n: ((n is None) == unrolled, n or ""))
            out = [name for name in names if name is None or name in kept]
            if unrolled and None in names:
                summed = tuple(axis for axis, name in enumerate(names) if name not in out)
                product = spread(a, a_scope, names) * spread(b, b_scope, names)
                for axis in reversed(summed):
                    product = functools.reduce(jnp.add, jnp.unstack(product, axis=axis))
            else:
                # Products of tables alone are done once, by NumPy, while the function is traced.
                einsum = (
                    jnp.einsum if None in names else functools.partial(np.einsum, optimize=True)
                )
                axes = [[names.index(n) for n in scope] for scope in (a_scope, b_scope, out)]
                product = einsum(a, axes[0], b, axes[1], axes[2])
            factors.append((product, out))
        joint = factors[-1][0]
        return joint / joint.sum(axis=0 if unrolled else 1, keepdims=True)

    return lambda codes: (
        np.asarray(posterior(codes)).T if unrolled else np.asarray(posterior(codes))
    )
