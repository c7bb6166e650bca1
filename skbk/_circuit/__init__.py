"""Flat arrays and the kernels that run them."""

from skbk._circuit.cache import compiled
from skbk._circuit.circuit import Circuit, LoadedCircuit, Outputs, Rows

__all__ = ["Circuit", "LoadedCircuit", "Outputs", "Rows", "compiled"]
