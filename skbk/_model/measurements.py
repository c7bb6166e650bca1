"""The mean and sd of a measurement along sequences: a mixture over its discrete parents' states."""

import numpy as np

from skbk._inference.evidence import Evidence
from skbk._model.sequences import Asking
from skbk._network import DynamicNetwork
from skbk._network.dynamic import present, previous


def discrete_parents(template: DynamicNetwork, name: str) -> tuple[str, ...]:
    """Name those of a continuous variable, if their posterior is all that `moments` needs."""
    slices, forms = template.slices, _forms(template, name)
    later, first = (tuple(p for p in slices[f].parents if not slices[p].continuous) for f in forms)
    # A child in the next step is checked row by row, when the step is read.
    told = any(p in forms and (p == name or child != present(child)) for p, child in slices.edges)
    normal = all(slices[form].knowledge.lines(slices.family(form)) for form in forms)
    if told or not normal or tuple(map(present, first)) != later:
        raise ValueError(
            f"The continuous variable {name!r} can be asked for only as a Gaussian or "
            "LinearGaussian without children in its own step, whose discrete parents are the same "
            "in every step. Give it Bins([...]), or ask inspection.posterior about the network "
            "that unroll gives."
        )
    return later


def moments(
    asking: Asking, name: str, causal: bool, places: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the mean and sd at some steps, from the posterior of the `discrete_parents` there."""
    template, rows = asking.template, _known(asking, causal).take(places)
    mean, sd = rows.family_values(template.slices.family(name))[:, -1], np.zeros(len(places))
    is_first, empty = np.isin(places, asking.timeline.bounds), np.isnan(mean)
    for form, some in zip(_forms(template, name), (empty & ~is_first, empty & is_first)):
        if not some.any():
            continue
        family = template.slices.family(form)._replace(inputs=())
        values, knowledge = rows.family_values(family)[some], template[form].knowledge
        if len(gaps := np.argwhere(np.isnan(values[:, :-1]))):
            raise ValueError(
                f"{name!r} depends on the number {family.read[gaps[0, 1]].name!r}, which is "
                f"unknown. {asking.timeline.describe(places[some][gaps[0, 0]])} is at or before "
                "that step. Fill the number in; for later steps, append rows with planned values "
                "and ask smoothed."
            )
        means, sds = np.broadcast_arrays(*knowledge.normal(family, values))
        means, variances = (
            np.broadcast_to(each, (len(values), *family.shape)).reshape(len(values), -1)
            for each in knowledge.warps(family)[-1].moments(means, sds)
        )
        mean[some] = (shares[some] * means).sum(axis=1)
        sd[some] = np.sqrt((shares[some] * (variances + (means - mean[some, None]) ** 2)).sum(1))
    return mean, sd


def _forms(template: DynamicNetwork, name: str) -> tuple[str, str]:
    """Name the node of a variable in later steps, and in the first."""
    return name, previous(name) if name in template.repeating else name


def _known(asking: Asking, causal: bool) -> Evidence:
    """Give every step beside the one before. If `causal`, a static number counts from its row."""
    template, timeline = asking.template, asking.timeline
    steps = timeline.steps(asking.rows, template.static)
    for name, given, placed in zip(
        asking.rows.continuous, asking.rows.values, steps.evidence.values
    ):
        if causal and name in template.static:
            firsts, filled = timeline.bounds[1:].copy(), ~np.isnan(given)
            np.minimum.at(firsts, timeline.sequences[filled], timeline.places[filled])
            placed[np.arange(len(placed)) < firsts.repeat(steps.lengths)] = np.nan
    return steps.paired(template)
