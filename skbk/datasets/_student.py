"""The Student problem: predict a letter of recommendation from two of its remote causes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skbk._network import Network, Node
from skbk.datasets._base import Seed, read_inputs, split, start_sampling

INPUTS = ("difficulty", "intelligence")


def student_network() -> Network:
    """Build the Student network, with an extra edge from the SAT score to the letter.

    Returns
    -------
    network : Network
        "difficulty", "intelligence", "sat" and "letter" are 0 (low, or weak) or 1; "grade" is 1, 2
        or 3. All tables are given and none is fixed. Its `inputs` are the first two variables.

    References
    ----------
    D. Koller and N. Friedman, "Probabilistic Graphical Models", 2009, figure 3.4, as changed in
    A. S. Nobandegani, J. Kabbara and I. N. Psaromiligkos, "Relevance Effect: Exploiting Bayesian
    Networks to Improve Supervised Learning".

    Examples
    --------
    >>> from skbk.datasets import student_network
    >>> student_network().table("sat")
    array([[0.95, 0.05],
           [0.2 , 0.8 ]])
    """
    grade = [[[0.3, 0.4, 0.3], [0.05, 0.25, 0.7]], [[0.9, 0.08, 0.02], [0.5, 0.3, 0.2]]]
    letter = [[[0.9, 0.1], [0.8, 0.2]], [[0.8, 0.2], [0.3, 0.7]], [[0.3, 0.7], [0.05, 0.95]]]
    nodes = [
        Node("difficulty", [0, 1], [], [0.6, 0.4]),
        Node("intelligence", [0, 1], [], [0.7, 0.3]),
        Node("grade", [1, 2, 3], ["intelligence", "difficulty"], grade),
        Node("sat", [0, 1], ["intelligence"], [[0.95, 0.05], [0.2, 0.8]]),
        Node("letter", [0, 1], ["grade", "sat"], letter),
    ]
    return Network(nodes, inputs=INPUTS)


def make_student(
    n_samples: int = 100,
    *,
    return_side: bool = False,
    as_frame: bool = False,
    random_state: Seed = None,
) -> tuple[Any, ...]:
    """Sample rows from `student_network`. The Bayes error is 35.9%.

    Parameters
    ----------
    n_samples : int, default=100
        The number of rows.
    return_side : bool, default=False
        Whether to return the other variables too.
    as_frame : bool, default=False
        Whether `X` and `y` are pandas objects.
    random_state : int, RandomState instance or None, default=None
        An int gives the same rows at every call.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
        "difficulty" and "intelligence", each 0 or 1.
    y : ndarray of shape (n_samples,)
        "letter": 0 for weak, 1 for strong.
    side : DataFrame of shape (n_samples, 2)
        "grade" and "sat"; only with `return_side`.

    Examples
    --------
    >>> from skbk.datasets import make_student
    >>> X, y, side = make_student(500, return_side=True, random_state=0)
    >>> X.shape, list(side.columns)
    ((500, 2), ['grade', 'sat'])
    """
    rng = start_sampling(n_samples, random_state)
    network = student_network()
    codes: dict[str, np.ndarray] = {}
    for node in network:
        rows = network.table(node.name)[tuple(codes[parent] for parent in node.parents)]
        codes[node.name] = (rng.rand(n_samples, 1) >= rows[..., :-1].cumsum(axis=-1)).sum(axis=1)
    columns = {node.name: np.array(node.states)[codes[node.name]] for node in network}
    return split(columns, INPUTS, "letter", return_side, as_frame)


def student_posterior(X: ArrayLike) -> np.ndarray:
    """Compute the true probabilities of the labels of `make_student`.

    Parameters
    ----------
    X : array-like of shape (n_samples, 2)
        "difficulty" and "intelligence", each 0 or 1.

    Returns
    -------
    probabilities : ndarray of shape (n_samples, 2)
        Those of a weak and a strong letter. The mean of the smaller is the Bayes error.

    Examples
    --------
    >>> from skbk.datasets import student_posterior
    >>> student_posterior([[0, 1]]).round(4)
    array([[0.772, 0.228]])
    """
    inputs = read_inputs(X, INPUTS)
    if (others := np.setdiff1d(inputs, [0, 1])).size:
        raise ValueError(f"The columns {list(INPUTS)} must hold 0 or 1; got {others[0]}.")
    tables = map(student_network().table, ["grade", "sat", "letter"])
    return np.einsum("idg,is,gsl->dil", *tables)[tuple(inputs.astype(int))]
