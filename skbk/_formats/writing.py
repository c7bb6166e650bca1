"""What other programs' formats cannot hold, and how their writers say so."""

import warnings
from collections.abc import Mapping, Sequence

from skbk._network import Network
from skbk._network.variables import abridged

_USE_JSON = "A .json file keeps everything."


def check_tables(network: Network, target: str) -> None:
    """Refuse a network whose distribution is not the product of known tables."""
    faults = {
        "constraints": [constraint.name for constraint in network.constraints],
        "continuous variables": [node.name for node in network if node.continuous],
        "tables that are still to be learned": [n.name for n in network if not n.knowledge.given],
    }
    if found := _listed(faults):
        raise ValueError(f"{target} cannot hold {found}. {_USE_JSON}")


def warn_of_losses(target: str, losses: Mapping[str, Sequence[str]], stacklevel: int) -> None:
    """Warn of what is dropped, if anything is; `losses` lists the variables for each thing."""
    if found := _listed(losses):
        message = f"{target} keeps the distribution, but not {found}. {_USE_JSON}"
        warnings.warn(message, stacklevel=stacklevel + 1)


def _listed(things: Mapping[str, Sequence[str]]) -> str:
    return "; ".join(f"{thing} {abridged(names, 4)}" for thing, names in things.items() if names)
