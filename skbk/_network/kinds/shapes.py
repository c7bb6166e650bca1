"""The shapes that an additive model allows a parent or a pair under the claims, with priors."""

from typing import NamedTuple

import numpy as np

from skbk._network.kinds.curves import Knots
from skbk._network.kinds.effects import Form

#: What can be said of a curve, as the arguments and files spell it: its sign, and its bend.
CLAIMS = {
    None: (0, 0),
    "increasing": (1, 0),
    "decreasing": (-1, 0),
    "u_shaped": (0, 1),
    "peaked": (0, -1),
}
#: Prior sds for one parent alone, on the log-odds. With d parents each has 1 / sqrt(d) of these.
SPREADS = {"claimed": 1.4, "line": 0.6, "ramp": 0.25, "level": 0.8, "pair": 0.6}
#: Where some effects have claims, the others are those about which people know less, and weaker.
UNCLAIMED = 0.65


class Side(NamedTuple):
    """A parent's knots or states from low to high, and their direction among the rows of values."""

    knots: Knots
    direction: int
    discrete: bool
    claim: str | None

    @property
    def hats(self) -> np.ndarray:
        """Each knot's or state's shares in the points of a pair's grid, which has few."""
        shares = self.knots.shares
        if self.discrete or len(shares) <= 2:
            return np.eye(len(shares))
        ranks = np.cumsum(shares) - shares / 2
        return np.transpose([np.interp(ranks, [0.1, 0.5, 0.9], hat) for hat in np.eye(3)])


def main_shapes(parent: Side) -> tuple[np.ndarray, Form, np.ndarray | float]:
    """Give the shapes of one parent's effect, the form of their coefficients, and its sd."""
    (knots, direction, discrete, _), (sign, bend) = parent, CLAIMS[parent.claim]
    if (n := len(knots.values)) == 1:
        return np.zeros((1, 0)), Form.FREE, 0.0
    if bend:
        return bend * knots.hinges()[::direction], Form.MIXTURE, 2 * SPREADS["claimed"]
    if discrete and n > 2 and not sign:
        return (np.eye(n) - 1 / n) * np.sqrt(n / (n - 1)), Form.FREE, SPREADS["level"]
    lines, ramps = knots.lines(), knots.ramps()
    shapes = (np.hstack([lines, ramps]) - knots.shares @ np.hstack([lines, ramps]))[::direction]
    if sign:
        return sign * shapes, Form.MIXTURE, SPREADS["claimed"]
    line = SPREADS["line"] * (2 / lines.shape[1]) ** 0.5
    return shapes, Form.FREE, np.repeat([line, SPREADS["ramp"]], [len(lines.T), len(ramps.T)])


def pair_shapes(*pair: Side) -> tuple[np.ndarray, Form, float]:
    """Give shapes on a pair's grid that keep the signs of both, whatever the other's value."""
    sides, typical = [], []
    for parent in pair:
        n, sign = parent.hats.shape[1], CLAIMS[parent.claim][0]
        typical.append(parent.knots.shares @ parent.hats)
        sides.append(np.tri(n, n - 1, -1)[:: sign * parent.direction] if sign else np.eye(n))
    signed = [bool(parent.claim) for parent in pair]
    if not any(signed):
        centred = [side - mean @ side for side, mean in zip(sides, typical)]
        return 2 * np.kron(*centred), Form.FREE, SPREADS["pair"]
    shapes = np.kron(*sides)
    if all(signed):
        # Either only both together raise the odds, or any one of them suffices.
        shapes = np.hstack([shapes, 1 - np.kron(1 - sides[0], 1 - sides[1])])
    return 4 * (shapes - np.kron(*typical) @ shapes), Form.MIXTURE, 2 * SPREADS["pair"]
