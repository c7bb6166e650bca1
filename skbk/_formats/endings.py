"""Choose a file's format by its ending."""

from pathlib import Path
from types import ModuleType

from skbk._formats import bif
from skbk._formats.files import FilePath, load, store
from skbk._network import Network

#: Each module has ``parse(bytes) -> Network`` and ``render(Network) -> str``.
FORMATS = {".bif": bif}


def read_network(path: FilePath) -> Network:
    """Read a network in the format that the ending of `path` names."""
    return load(path, _format(path).parse)


def write_network(network: Network, path: FilePath) -> None:
    """Write a network in the format that the ending of `path` names."""
    store(path, _format(path).render(network))


def _format(path: FilePath) -> ModuleType:
    name = Path(path).name
    ending = Path(name.lower().removesuffix(".gz")).suffix
    if ending not in FORMATS:
        raise ValueError(
            f"The ending of {name!r} names no format. "
            f"Use one of {', '.join(FORMATS)}, perhaps followed by .gz."
        )
    return FORMATS[ending]
