"""Stopping a fit where training would begin."""

import pytest

from skbk._model import fitting, sequences


def objective_of_fit(estimator, *arguments, **options):
    """Give the objective that a fit would train."""

    class Caught(Exception):
        pass

    def catch(objective, *_):
        raise Caught(objective)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Caught) as caught:
        for module in (fitting, sequences):
            patch.setattr(module, "train", catch)
        estimator.fit(*arguments, **options)
    return caught.value.args[0]
