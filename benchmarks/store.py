"""What the accuracy benchmarks share: results that survive an interruption, and Markdown."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

RESULTS = Path(__file__).parent / "results"


class Store:
    """Results kept as one JSON file each, in benchmarks/results/<name>/.

    Several processes can fill one store. It does not notice changes to the code: delete the
    folder to measure again.
    """

    def __init__(self, name: str) -> None:
        self.folder = RESULTS / name
        self.folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Give the result stored under `key`, computing it first if there is none.

        The key holds every setting that the result depends on. Both are made of what JSON can
        hold, or NumPy numbers and arrays, and the result comes back as JSON reads it.
        """
        digest = hashlib.sha256(_dump(key, sort_keys=True).encode()).hexdigest()
        path = self.folder / f"{digest[:20]}.json"
        if not path.exists():
            text = _dump({"key": key, "result": compute()})
            with tempfile.NamedTemporaryFile("w", dir=self.folder, delete=False) as draft:
                draft.write(text)
            Path(draft.name).replace(path)
        return json.loads(path.read_text())["result"]


def mean_sd(values: Iterable[float], digits: int = 2) -> str:
    """Write the mean and the sample standard deviation, or a single value alone."""
    numbers = list(values)
    mean = f"{np.mean(numbers):.{digits}f}"
    return f"{mean} ± {sd(numbers):.{digits}f}" if len(numbers) > 1 else mean


def sd(values: Sequence[float]) -> float:
    """Compute the sample standard deviation, which is NaN for a single value."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else np.nan


def markdown_table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    """Write a table; None makes an empty cell."""
    return "\n".join(map(_line, [header, ["---"] * len(header), *rows]))


def _line(cells: Sequence[Any]) -> str:
    texts = ("" if cell is None else str(cell).replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(texts)} |"


def _dump(value: Any, sort_keys: bool = False) -> str:
    return json.dumps(value, sort_keys=sort_keys, default=lambda array: array.tolist())
