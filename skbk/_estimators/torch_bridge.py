"""A `DifferentiableCircuit` as a PyTorch module. Only `to_torch` imports this."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from skbk._estimators.differentiable import Call, DifferentiableCircuit
from skbk._network import Network


class CircuitModule(torch.nn.Module):
    """Runs the circuit on the CPU in float64, and answers in its inputs' type and on their device.

    Attributes
    ----------
    logits : ParameterList
        One for each table in `learned`, in the network's order. Those of zeros are unused.
    """

    def __init__(self, circuit: DifferentiableCircuit, learned: Sequence[str]) -> None:
        super().__init__()
        self.circuit, self.learned, tables = circuit, tuple(learned), circuit.tables
        self._zeros = [torch.from_numpy(tables[name] == 0) for name in learned]
        logs = (np.log(np.where(tables[name] > 0, tables[name], 1)) for name in learned)
        dtype = torch.get_default_dtype()
        self.logits = torch.nn.ParameterList([torch.tensor(some, dtype=dtype) for some in logs])

    def tables(self) -> dict[str, torch.Tensor]:
        """Give the learned tables."""
        return {
            name: logits.masked_fill(zeros.to(logits.device), -torch.inf).softmax(-1)
            for name, logits, zeros in zip(self.learned, self.logits, self._zeros)
        }

    def to_network(self) -> Network:
        """Give the network with the learned tables."""
        return self.circuit.to_network({name: _numpy(t) for name, t in self.tables().items()})

    def forward(
        self,
        X: Any = None,
        *,
        tables: Mapping[str, Any] | None = None,
        log_likelihoods: Mapping[str, Any] | None = None,
    ) -> torch.Tensor:
        """Do what a call of the circuit does. `tables` take the place of learned ones too."""
        if isinstance(X, Mapping):
            X = {name: _findings(column) for name, column in X.items()}
        tables, soft = self.tables() | dict(tables or {}), dict(log_likelihoods or {})
        tensors = map(_tensor, (*tables.values(), *soft.values()))
        return _Function.apply(Call(self.circuit, _findings(X), [*tables], [*soft]), *tensors)


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(call: Call, *tensors: torch.Tensor) -> torch.Tensor:
        dtypes = [t.dtype for t in tensors if t.is_floating_point()] or [torch.get_default_dtype()]
        logs = torch.from_numpy(call.forward(*map(_numpy, tensors)))
        device = tensors[-1].device if tensors else "cpu"
        return logs.to(device, functools.reduce(torch.promote_types, dtypes))

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        context.inputs = inputs

    @staticmethod
    def backward(context: Any, weights: torch.Tensor) -> tuple[Any, ...]:
        return None, *_Gradient.apply(weights, *context.inputs)


class _Gradient(torch.autograd.Function):
    """The backward pass. It takes the inputs too, or torch would take its slope by them for 0."""

    @staticmethod
    def forward(weights: torch.Tensor, call: Call, *tensors: torch.Tensor) -> tuple[Any, ...]:
        pairs = zip(call.backward(_numpy(weights)), tensors)
        return tuple(torch.from_numpy(gradient).to(t.device, t.dtype) for gradient, t in pairs)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def backward(context: Any, *weights: torch.Tensor) -> tuple[Any, ...]:
        raise NotImplementedError("A DifferentiableCircuit has no second derivatives.")


def _tensor(values: Any) -> torch.Tensor:
    """Make a tensor. Of a list of tensors, `torch.as_tensor` would drop the gradients."""
    if isinstance(values, list | tuple) and values:
        return torch.stack([_tensor(part) for part in values])
    return torch.as_tensor(values)


def _numpy(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().double().numpy()


def _findings(values: Any) -> Any:
    if not isinstance(values, torch.Tensor):
        return values
    if values.requires_grad:
        raise ValueError("No gradient reaches the findings in X. Detach them, or give likelihoods.")
    return values.cpu().numpy()
