"""Checking a network's knowledge against data."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from skbk._base.estimator import check_number
from skbk._compiler import structure_of
from skbk._data.arguments import as_network, feature_names, read_batch, read_labels
from skbk._data.columns import as_table, is_dask
from skbk._data.encoder import Encoder
from skbk._estimators.ac import ACClassifier
from skbk._estimators.density import ACDensity
from skbk._estimators.regressor import ACRegressor
from skbk._inference.evidence import Evidence
from skbk._inference.findings import filled, without
from skbk._inference.inference import Inference
from skbk._model import InMemory, Model, fit_model, read_settings
from skbk._network import Network, Node
from skbk._training.examples import Examples
from skbk._training.fit import make_objective, train
from skbk.inspection._audit import Audit, Claim, Verdict, claims_of, has_prior, mended
from skbk.inspection._audit.doubt import CONSTRAINED
from skbk.inspection._audit.histograms import readable
from skbk.inspection._audit.observations import continuous_values
from skbk.inspection._labels import labelled, node_of
from skbk.inspection._missing import missing_edges
from skbk.inspection._report import KnowledgeReport
from skbk.inspection._subject import Subject

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = (
    *("kind", "log_evidence", "p_value", "entry", "relation", "stated", "estimated", "n_rows"),
    *("impossible_rows", "explained_by"),
)
#: A weak prior lets the rows speak, so that a wrong guess is not blamed on its neighbours.
_FIT = {"prior_strength": 1.0, "generative_weight": 1.0, "on_impossible": "drop"}
#: The rows that are searched for impossible ones at once.
_CHUNK = 2048
#: With this many points for its gaps, a row's error is far below what a test could notice.
_N_POINTS = 64
_PRIOR = "Values that are not fixed are only a prior. To check them too, pass network.fix()."


def check_knowledge(
    network: Any,
    X: Any,
    y: Any = None,
    *,
    alpha: float = 0.05,
    max_rows: int = 10_000,
    random_state: Any = 0,
    **settings: Any,
) -> KnowledgeReport:
    """Find the fixed tables, zeros, signs, coefficients, formulas and constraints that rows break.

    What the network leaves open is fitted first. Each claim is then tested against the
    alternative that it alone is wrong. Impossible rows are no error: they are evidence.

    Parameters
    ----------
    network : Network, pgmpy model, path or estimator
        The knowledge. A table that is given but not fixed is only a prior, of which just the
        zeros are checked; ``network.fix()`` trusts every given table. An estimator, fitted or
        not, stands for its `network` or `monotonic_cst`, and is left as it is.
    X : data frame or array-like
        Values of any of the variables, with gaps. Include the target, unless `y` is given.
    y : array-like, default=None
        With a classifier, the labels, as for its `fit`.
    alpha : float, default=0.05
        If all the knowledge is right and the rows are independent, the greatest probability of
        calling any of it contradicted; and, apart from that, of naming a missing edge.
    max_rows : int, default=10_000
        The tests use a random sample of at most this many rows, and fewer on a very large network.
        Impossible rows are looked for among all.
    random_state : int, RandomState or None, default=0
        Seeds the fit, and the order in which the rows are weighed.
    **settings
        Parameters of `ACClassifier` for reading X and fitting, such as `features`,
        `handle_unknown` or `soft_likelihoods`.

    Returns
    -------
    report : KnowledgeReport
        The claims, ranked, with the evidence, and what was not tested and why. Print it.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbk import Network, Node
    >>> from skbk.inspection import check_knowledge
    >>> network = Network([
    ...     Node("flu", ["no", "yes"], [], [0.5, 0.5]),
    ...     Node("test", ["-", "+"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ... ]).fix()
    >>> X = pd.DataFrame({"flu": ["no", "no", "yes", "yes"] * 20, "test": [*"-+++"] * 20})
    >>> check_knowledge(network, X).contradicted
    ['test']

    Each sign of a classifier is a claim of its own.

    >>> from skbk import ACClassifier
    >>> X, y = pd.DataFrame({"age": range(200)}), [1, 1, 1, 0] * 25 + [0, 0, 0, 1] * 25
    >>> check_knowledge(ACClassifier(monotonic_cst={"age": 1}), X, y).contradicted
    ['age -> target']
    """
    import pandas as pd

    check_number(alpha, "alpha", min_val=0, max_val=1, include_boundaries="neither")
    check_number(max_rows, "max_rows", integer=True, min_val=1)
    rng = check_random_state(random_state)
    table = as_table(X)
    settings = _FIT | {"random_state": rng} | settings
    if isinstance(network, ACClassifier | ACRegressor):
        stated, subject, evidence = _fit_classifier(network, table, y, settings)
    else:
        if isinstance(network, ACDensity):
            network, settings = network.network, _reading_of(network) | settings
        stated, subject, evidence = _fit_network(network, table, y, settings)
    model, inference = subject.model, Inference(_coarse(subject.network))
    impossible, fitted = _impossible_rows(inference, evidence), _coarse(model.network)
    if any(some.any() for some in mended(fitted, evidence.take(impossible))[1].values()):
        fitted = _refitted(model, mended(fitted, evidence.take(slice(max_rows)))[0], settings)
    tested = evidence.take(rng.permutation(len(table))[:max_rows])
    empty = [
        n for n, cells in zip(evidence.names, filled(model.network, evidence)) if not cells.any()
    ]
    rows = without(tested, empty), without(evidence.take(impossible), empty)
    audit = Audit(fitted, *rows, stated.names, functools.partial(labelled, model))
    contradicted, others = audit.judge(alpha)

    verdicts, labels = contradicted + others, subject.index[impossible]
    claims = pd.DataFrame(
        [_line(verdict, len(verdicts), labels) for verdict in verdicts],
        pd.Index([verdict.claim.name for verdict in verdicts], name="claim", dtype=object),
        columns=_COLUMNS,
    )
    claims.insert(1, "contradicted", np.arange(len(claims)) < len(contradicted))
    untested = _untested(stated, fitted, audit.evidence, verdicts) | audit.skipped
    priors = [name for name in stated.names if has_prior(model.network[name])]
    skipped = [(claim.name, reason) for claim, reason in untested.items()]
    skipped += [(name, _PRIOR) for name in priors]
    skipped += _assumptions(stated)
    return KnowledgeReport(
        *(claims, labels, len(table), audit.evidence.n_rows),
        untested=[claim.name for claim in untested],
        priors=priors,
        skipped=pd.DataFrame(skipped, columns=["claim", "reason"]),
        missing_edges=missing_edges(stated, fitted, audit.evidence, alpha),
    )


def _coarse(network: Network) -> Network:
    """Settle for a few points in gaps, unless these could miss what a formula or cut allows."""
    if network.n_points or any(n.knowledge.per_row and not n.knowledge.learns for n in network):
        return network
    return network.replace(n_points=_N_POINTS)


def _impossible_rows(inference: Inference, evidence: Evidence) -> np.ndarray:
    chunks = (evidence.take(slice(i, i + _CHUNK)) for i in range(0, evidence.n_rows, _CHUNK))
    return np.flatnonzero(np.hstack([*map(inference.log_likelihood, chunks)]) == -np.inf)


def _refitted(model: Model, rows: Evidence, parameters: dict[str, Any]) -> Network:
    """Fit again to mended rows. The first fit lost all that break a formula, which may be most."""
    kept = np.delete(np.arange(rows.n_rows), _impossible_rows(Inference(model.network), rows))
    if not (n := len(kept)):
        return model.network
    known = {name: value for name, value in parameters.items() if hasattr(ACClassifier(), name)}
    options = read_settings(ACClassifier().get_params() | known | {"n_draws": 0}).training
    examples = Examples(rows.take(kept), Evidence.blank(n), None, (), np.full(n, -1), np.ones(n))
    objective = make_objective(model.task.network, examples.merged()[0], options, None)
    seed = check_random_state(parameters["random_state"]).randint(2**31 - 1)
    return train(objective, options, np.random.default_rng(seed), None, set()).network


def _untested(
    stated: Network, fitted: Network, evidence: Evidence, verdicts: list[Verdict]
) -> dict[Claim, str]:
    """Give the reason for each claim that has no verdict."""
    tested, relevant = {v.claim for v in verdicts}, structure_of(fitted).relevant(evidence.names)
    reasons: dict[Claim, str] = {}
    for name, claim in claims_of(fitted).items():
        if name not in stated or claim in tested:
            continue
        knowledge = fitted[name].knowledge
        if name not in relevant:
            reasons.setdefault(claim, "Out of the columns' reach.")
        elif not knowledge.per_row:
            reasons[claim] = "The zeros of hidden variables are too costly to doubt here."
        elif np.isnan(continuous_values(fitted.family(name), evidence)).any(axis=1).all():
            reasons[claim] = "No row has all the continuous values that it takes."
        elif knowledge.is_known_function:
            reasons[claim] = "No row has both the variable and the values that it follows from."
        elif name in structure_of(fitted).relevant(()):
            reasons[claim] = CONSTRAINED
        elif not readable(fitted.family(name), evidence).any():
            reasons[claim] = "No row has the variable and all its parents."
        else:
            reasons[claim] = f"There is no test for a {type(knowledge).__name__}."
    return reasons


def _assumptions(stated: Network) -> list[tuple[str, str]]:
    """List what a network assumes by its form alone, and the check takes for granted."""
    found = [
        (node.name, "The shape of a continuous variable is tested only if it is fixed.")
        for node in stated
        if node.continuous
        and node.knowledge.learns
        and not node.fixed
        and (node.parents or not node.stated.normal_components())
    ]
    if len(stated.edges) < math.comb(len(stated), 2):
        found.append(("missing edges", "Only those from discrete columns into tables are sought."))
    return found


def _fit_classifier(
    classifier: ACClassifier | ACRegressor, table: Any, y: Any, parameters: dict[str, Any]
) -> tuple[Network, Subject, Evidence]:
    """Fit a copy to the rows as they are, and give its statement and the labelled rows."""
    if classifier.network is None and classifier.monotonic_cst is None:
        raise ValueError("There is no knowledge to check. State a network, or monotonic_cst.")
    if y is None:
        raise ValueError("Pass the labels too: check_knowledge(classifier, X, y).")
    y = y.compute() if is_dask(y) else y
    plain = {"class_weight": None, "prevalence": None, "n_draws": 0}
    plain = {name: value for name, value in plain.items() if hasattr(classifier, name)}
    fitted = clone(classifier).set_params(**plain | parameters).fit(table, y)
    subject, task = Subject(fitted, table), fitted.model_.task
    labels, names = read_labels(y, fitted.target_), [target.name for target in task.targets]
    if isinstance(fitted, ACRegressor):
        seen = Encoder(fitted.network_, names).encode(labels, len(table))
    else:
        codes = np.array([target.codes(column) for target, column in zip(task.targets, labels)])
        seen = Evidence.of_codes(names, codes)
    # Signs speak of the target alone: how the columns go together is the fit's own work.
    stated = task.stated or Network([Node(name) for name in names])
    return stated, subject, subject.evidence.beside(seen)


def _reading_of(density: ACDensity) -> dict[str, Any]:
    """Give the parameters that are set, of those that say how to read the columns."""
    names = "features", "handle_unknown", "soft_likelihoods", "soft_probabilities", "soft_priors"
    return {name: value for name in names if (value := getattr(density, name)) is not None}


def _fit_network(
    network: Any, table: Any, y: Any, parameters: dict[str, Any]
) -> tuple[Network, Subject, Evidence]:
    """Fit by maximum likelihood, with no target, and give the statement and the rows."""
    if (stated := as_network(network)) is None:
        raise ValueError("There is no knowledge to check. Pass a network that has variables.")
    if y is not None:
        raise ValueError("A network has no target. Make y a column of X, or pass a classifier.")
    names = feature_names(table, stated, parameters.get("features"))
    if not parameters.keys() & {"soft_likelihoods", "soft_probabilities", "attach_columns"}:
        for name in names:
            node_of(stated, name)
    settings = read_settings(ACClassifier().set_params(**parameters).get_params())
    model = fit_model(
        stated, InMemory(read_batch(table, names, [], None, None, None), table), settings
    )
    return stated, (subject := Subject(model, table)), subject.evidence


def _line(verdict: Verdict, n_claims: int, labels: "pd.Index") -> tuple:
    """Give a verdict's `_COLUMNS`."""
    p_value = np.exp(min(np.log(n_claims) - verdict.log_e, 0)) * (not len(verdict.impossible))
    explained_by = verdict.explained_by and verdict.explained_by.name
    return (
        *(verdict.claim.kind, verdict.log_e, p_value, *verdict.fault),
        *(labels[verdict.impossible].tolist(), explained_by),
    )
