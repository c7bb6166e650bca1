"""Long tables of a few discrete columns, whose rows can only repeat a few patterns of cells."""

import math
from collections.abc import Collection

import numpy as np

from skbk._base.jit import exact_kernel
from skbk._inference.evidence import Evidence
from skbk._network import Network

#: From this many rows for each pattern on, it pays to answer the patterns and look the rows up.
_REPEATS = 4
#: With fewer rows, the further calls cost more than a small circuit does.
_MIN_ROWS = 4096
_MAX_PATTERNS = np.iinfo(np.int16).max


def patterns(
    network: Network, evidence: Evidence, complete: Collection[str]
) -> tuple[Evidence, np.ndarray | None]:
    """Give every row that there could be and the place of each real one, or the real ones alone.

    The columns `complete` get no gaps. The evidence has no continuous values.
    """
    n_rows, names = evidence.n_rows, evidence.columns
    if n_rows < _MIN_ROWS or evidence.soft or not 0 < len(names) < math.log2(n_rows):
        return evidence, None
    gappy = [name not in complete for name in names]
    shape = [len(network[name].variable.states) + gap for name, gap in zip(names, gappy)]
    if math.prod(shape) > min(n_rows // _REPEATS, _MAX_PATTERNS):
        return evidence, None
    places = np.zeros(n_rows, np.int16)
    for codes, size in zip(evidence.codes, shape):
        places *= size
        places += codes
    places += int(np.ravel_multi_index(gappy, shape))
    every = np.indices(shape).reshape(len(names), -1) - np.array(gappy)[:, None]
    return Evidence.of_codes(names, every), places


def look_up(answers: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Give ``answers[:, places]``, in a third of NumPy's time."""
    found = np.empty((len(answers), len(places)))
    # Positions without a sign need no test for counting from the end.
    _look_up(np.ascontiguousarray(answers), places.view(np.uint16), found)
    return found


@exact_kernel
def _look_up(answers: np.ndarray, places: np.ndarray, found: np.ndarray) -> None:
    for line in range(len(answers)):
        for row in range(len(places)):
            found[line, row] = answers[line, places[row]]
