"""A network's circuit as a function that other code can differentiate."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp_argnums, primitive
from autograd.tracer import isbox

from skbk._base.messages import abridged, closest
from skbk._data.arguments import as_network, feature_names
from skbk._data.columns import as_table
from skbk._data.encoder import Encoder
from skbk._inference.evidence import Evidence
from skbk._inference.gradients import log_probabilities
from skbk._inference.inference import Inference
from skbk._model.task import check_variables
from skbk._network import Network, Table
from skbk._network.kinds.group import consecutive
from skbk._network.variables import as_names

Arrays = dict[str, np.ndarray]


class DifferentiableCircuit:
    """Exact log-probabilities as a function of tables and of each row's likelihoods.

    Calls can be differentiated once, by `autograd`, by `vjp`, or through `to_torch`. See
    :doc:`/differentiable`.

    Parameters
    ----------
    network : Network, pgmpy model or path
        A network with declared states. A table that it leaves unknown is neutral until it is
        passed: uniform over its possible entries.
    target : str, default=None
        The variable whose log-posterior is the result. If None, the result is the log-probability
        of the findings.

    Examples
    --------
    >>> import autograd
    >>> import numpy as np
    >>> from skbk import DifferentiableCircuit, Network, Node
    >>> network = Network([
    ...     Node("a", [0, 1]),
    ...     Node("b", [0, 1]),
    ...     Node("sum", [0, 1, 2], ["a", "b"], lambda a, b: a + b),
    ... ])
    >>> circuit, b = DifferentiableCircuit(network, "sum"), np.log([[0.2, 0.8]])
    >>> np.exp(circuit(log_likelihoods={"b": b}))
    array([[0.1, 0.5, 0.4]])
    >>> autograd.grad(lambda b: circuit(log_likelihoods={"b": b})[0, 2])(b)
    array([[-0.2,  0.2]])
    """

    def __init__(self, network: Any, target: str | None = None) -> None:
        if (stated := as_network(network)) is None:
            raise ValueError("A DifferentiableCircuit needs a network.")
        if target is not None:
            if not isinstance(target, str):
                raise TypeError(
                    f"target takes one name; got {target!r}. For several labels, leave it out and "
                    "pass them in X."
                )
            check_variables(stated, [], [target], [])
            _n_states(stated, target)
        if unknown := [n.name for n in stated if n.knowledge.per_row and not n.knowledge.given]:
            raise ValueError(
                f"{abridged(unknown)} have no table to pass, and no values yet. Give them, or fit "
                "the network and use network_."
            )
        self.network, self.target = stated, target
        self._inference, self._encoders = Inference(stated), dict[tuple[str, ...], Encoder]()

    @property
    def tables(self) -> Arrays:
        """A copy of each table that can be passed. A tie's goes by its first variable."""
        structure = self._inference.structure
        return {
            name: self._inference.tables[slot.span].reshape(slot.possible.shape).copy()
            for name, (slot, *others) in structure.slots.items()
            if structure.leaders[name] == name
            and not (others or slot.per_row or self.network[name].knowledge.is_decision)
        }

    def __call__(
        self,
        X: Any = None,
        *,
        tables: Mapping[str, Any] | None = None,
        log_likelihoods: Mapping[str, Any] | None = None,
    ) -> Any:
        """Compute the log-probabilities.

        Parameters
        ----------
        X : data frame, dict of columns or array-like, default=None
            The findings. Empty cells are summed out.
        tables : dict of str to array, default=None
            Tables in place of the network's, each with an axis for each parent and the variable's
            last. Every row is divided by its sum. The network's zeros must stay zero.
        log_likelihoods : dict of str to array of shape (n_rows, n_states), default=None
            For a variable, the log of a factor on each state in each row, such as the logits of a
            neural network. -inf rules a state out.

        Returns
        -------
        logs : ndarray of shape (n_rows, n_states), or (n_rows,) without a target
            States are in the order declared. An impossible row has NaN for each state, or -inf
            without a target.
        """
        tables, log_likelihoods = dict(tables or {}), dict(log_likelihoods or {})
        call = Call(self, X, list(tables), list(log_likelihoods))
        # A list may hold numbers that autograd follows.
        arrays = (*tables.values(), *log_likelihoods.values())
        return _traced(call, *(anp.array(a) if isinstance(a, list | tuple) else a for a in arrays))

    def vjp(
        self,
        X: Any = None,
        *,
        tables: Mapping[str, Any] | None = None,
        log_likelihoods: Mapping[str, Any] | None = None,
    ) -> tuple[np.ndarray, Callable[[Any], tuple[Arrays, Arrays]]]:
        """Compute the log-probabilities, and their vector-Jacobian product.

        Parameters
        ----------
        X, tables, log_likelihoods
            As for a call.

        Returns
        -------
        logs : ndarray
            The result of that call.
        pull : callable
            Takes weights of the shape of `logs`. Gives the gradient of the weighted sum by `tables`
            and by `log_likelihoods`, as two dicts like those. Logs that are not finite count for
            nothing, and a probability of zero has a gradient of zero.
        """
        given = {name: self._table(name, values) for name, values in (tables or {}).items()}
        soft = {name: self._logs(name, values) for name, values in (log_likelihoods or {}).items()}
        slots, flat = self._inference.structure.slots, self._inference.tables.copy()
        for name, (table, _) in given.items():
            flat[slots[name][0].span] = table.ravel()
        evidence, lines = self._evidence(X, soft)
        logs, pull_flat = log_probabilities(self._inference, flat, evidence, self.target)
        result = logs[0].copy() if self.target is None else logs.T.copy()

        def pull(weights: Any) -> tuple[Arrays, Arrays]:
            if np.shape(weights) != result.shape:
                raise ValueError(
                    f"The weights need the shape {result.shape}; got {np.shape(weights)}."
                )
            by_entry, by_line = pull_flat(np.asarray(weights, float).T.reshape(logs.shape))
            by_table = {}
            for name, (table, sums) in given.items():
                slope = np.where(table > 0, by_entry[slots[name][0].span].reshape(table.shape), 0)
                along = (slope * table).sum(axis=-1, keepdims=True)
                by_table[name] = (slope - along) * (table > 0) / sums
            return by_table, {name: by_line[lines[name]].T.copy() for name in soft}

        return result, pull

    def to_network(self, tables: Mapping[str, Any]) -> Network:
        """Give the network with these tables, each as a plain `Table`."""
        found = {name: Table(self._table(name, values)[0]) for name, values in tables.items()}
        leaders = self._inference.structure.leaders
        nodes = (node for node in self.network if leaders[node.name] in found)
        return self.network.with_nodes(
            *(n.replace(knowledge=found[leaders[n.name]]) for n in nodes)
        )

    def to_torch(self, learn: str | Iterable[str] = ()) -> Any:
        """Make a PyTorch module of the circuit. This needs torch.

        Parameters
        ----------
        learn : str or sequence of str, default=()
            The variables whose tables become the module's parameters, as logits. Each needs a
            plain `Table` that is not fixed. A known function may be named, and stays as it is.

        Returns
        -------
        module : torch.nn.Module
            It is called as the circuit is, with tensors. Its method `tables` gives the learned
            tables, and `to_network` the network that has them.
        """
        if not isinstance(learn, Iterable):
            raise TypeError(f"learn takes the names of variables; got {learn!r}.")
        for name in (names := as_names(learn)):
            self._slot(name)
            is_free = not (node := self.network[name]).fixed and node.knowledge.is_plain
            if not (is_free or node.knowledge.is_known_function):
                raise ValueError(
                    f"Free logits would not keep what the {'fixed ' * node.fixed}"
                    f"{type(node.knowledge).__name__} of {name!r} states. Leave it out of learn, "
                    "or give it a Table that is not fixed."
                )
        try:
            from skbk._estimators.torch_bridge import CircuitModule
        except ModuleNotFoundError as error:
            raise ImportError("to_torch needs PyTorch: pip install torch.") from error
        # In the network's order, so that a state_dict does not depend on that of `learn`.
        return CircuitModule(self, [name for name in self.network.names if name in names])

    def _slot(self, name: str) -> Any:
        """Find the one factor of a variable whose table can be passed."""
        structure, node = self._inference.structure, _node(self.network, name)
        slot, *others = structure.slots[name]
        if (leader := structure.leaders[name]) != name:
            raise ValueError(f"{name!r} is tied to {leader!r}. Give their table under that name.")
        if others or slot.per_row or node.knowledge.is_decision:
            raise ValueError(
                f"The {type(node.knowledge).__name__} of {name!r} is not compiled as one table, so "
                "none can be passed for it. Give it a Table in the network."
            )
        return slot

    def _table(self, name: str, values: Any) -> tuple[np.ndarray, np.ndarray]:
        """Check a table, and give it with rows that sum to one, and the sums that they had."""
        possible, table = self._slot(name).possible, _array(values, name)
        if table.shape != possible.shape:
            raise ValueError(
                f"The table of {name!r} needs the shape {possible.shape}; got {table.shape}."
            )
        sums = table.sum(axis=-1, keepdims=True)
        if not ((table >= 0).all() and np.isfinite(sums).all() and sums.all()):
            raise ValueError(
                f"The table of {name!r} takes finite probabilities, not logs, with some above zero "
                "in every row."
            )
        for index in np.argwhere(~possible & (table > 0)):
            raise ValueError(
                f"The network makes {self.network.family(name).describe_entry(index)} zero, and "
                f"the circuit leaves it out. Pass 0 there, or compile network.forget({name!r})."
            )
        return table / sums, sums

    def _logs(self, name: str, values: Any) -> np.ndarray:
        n_states, logs = _n_states(self.network, name), _array(values, name)
        if logs.ndim != 2 or logs.shape[1] != n_states:
            raise ValueError(
                f"The log-likelihoods of {name!r} need the shape (n_rows, {n_states}); got "
                f"{logs.shape}."
            )
        if not (logs < np.inf).all():
            raise ValueError(
                f"The log-likelihoods of {name!r} hold NaN or +inf. For a row that says nothing "
                "about it, give zeros."
            )
        return logs

    def _evidence(self, X: Any, soft: Arrays) -> tuple[Evidence, dict[str, slice]]:
        """Join the findings and the likelihoods, and locate each variable's among the latter."""
        lengths = {name: len(logs) for name, logs in soft.items()}
        evidence = Evidence.blank(max(lengths.values(), default=1))
        if X is not None:
            names = tuple(feature_names(table := as_table(X), self.network, None))
            if names not in self._encoders:
                check_variables(self.network, names, [], [])
                self._encoders[names] = Encoder(self.network, names)
            evidence, lengths = self._encoders[names](table), {"X": len(table)} | lengths
            if not all(name in self.network for name in evidence.names):
                raise ValueError("A DifferentiableCircuit takes no Range of a continuous variable.")
        if not evidence.n_rows or set(lengths.values()) - {evidence.n_rows}:
            raise ValueError(f"All inputs need the same rows, and at least one; got {lengths}.")
        names = tuple(dict.fromkeys([*evidence.soft, *soft]))
        lines = dict(zip(names, consecutive(_n_states(self.network, name) for name in names)))
        logs = np.zeros((lines[names[-1]].stop if names else 0, evidence.n_rows))
        logs[: len(evidence.log_likelihoods)] = evidence.log_likelihoods
        for name, more in soft.items():
            logs[lines[name]] += more.T
        return evidence._replace(soft=names, log_likelihoods=logs), lines


class Call:
    """One call with its arrays in a row, tables first, as automatic differentiation wants them."""

    def __init__(
        self, circuit: DifferentiableCircuit, X: Any, tables: list[str], soft: list[str]
    ) -> None:
        self.circuit, self.X, self.tables, self.soft = circuit, X, tables, soft

    def forward(self, *arrays: Any) -> np.ndarray:
        """Give the log-probabilities."""
        soft = dict(zip(self.soft, arrays[len(self.tables) :]))
        logs, self._pull = self.circuit.vjp(
            self.X, tables=dict(zip(self.tables, arrays)), log_likelihoods=soft
        )
        return logs

    def backward(self, weights: Any) -> list[np.ndarray]:
        """Give the gradient by each array."""
        return [gradient for found in self._pull(weights) for gradient in found.values()]


@primitive
def _traced(call: Call, *arrays: Any) -> np.ndarray:
    return call.forward(*arrays)


def _traced_vjp(positions: tuple[int, ...], _: Any, arguments: tuple, __: Any) -> Any:
    def vjp(weights: np.ndarray) -> list[np.ndarray]:
        if isbox(weights) or any(map(isbox, arguments)):
            raise NotImplementedError("A DifferentiableCircuit has no second derivatives.")
        gradients = arguments[0].backward(weights)
        return [gradients[i - 1].astype(np.result_type(arguments[i])) for i in positions]

    return vjp


defvjp_argnums(_traced, _traced_vjp)


def _node(network: Network, name: str) -> Any:
    if name not in network:
        raise ValueError(f"The network has no variable {name!r}. {closest(name, network.names)}")
    return network[name]


def _n_states(network: Network, name: str) -> int:
    if not (states := _node(network, name).states):
        raise ValueError(f"{name!r} needs a list of states to be a target or have likelihoods.")
    return len(states)


def _array(values: Any, name: str) -> np.ndarray:
    if hasattr(values, "axes") or hasattr(values, "columns") or isinstance(values, Mapping):
        raise TypeError(
            f"The labels of the {type(values).__name__} for {name!r} would be ignored. Pass an "
            "array, with the states in the order declared."
        )
    if getattr(values, "requires_grad", False):
        raise TypeError(f"The gradient by the tensor for {name!r} would be lost. Call to_torch().")
    return np.asarray(values, dtype=float)
