"""Supervised learning with background knowledge."""

from skbk._network import Bins, Constraint, Function, Network, Never, Node, Table

__version__ = "0.1.0"

__all__ = [
    "Bins",
    "Constraint",
    "Function",
    "Network",
    "Never",
    "Node",
    "Table",
]
