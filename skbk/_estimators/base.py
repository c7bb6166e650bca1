"""What the estimators of a network share: reading X, fitting, showing the model, and its file."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skbk._base.messages import abridged
from skbk._data.arguments import (
    as_network,
    feature_names,
    name_targets,
    read_batch,
    read_table,
    text_names,
)
from skbk._data.columns import Column, Table, as_table, column_names, is_dask
from skbk._data.labels import read_labels
from skbk._estimators.exporting import ExportMixin
from skbk._formats import read_document, write_document
from skbk._model import InMemory, Model, fit_model, read_settings, update_model
from skbk._model.edges import added_edges
from skbk._model.model import DrawnNetworks
from skbk._model.saving import Saved, describe, estimator_of, restore
from skbk._model.settings import Settings
from skbk._model.source import Source
from skbk._model.task import Unrecorded
from skbk._network import Network


class NetworkEstimator(BaseEstimator):
    """A shell over a `Model`.

    A subclass has the parameters `network` and `features`, and any of those that `read_settings`
    knows. Its `fit` and `partial_fit` adopt what `_fit_model` and `_update_model` give.
    """

    #: The class that a file names as the one to open it with.
    _saved_as: ClassVar[str]
    network: Any
    features: Any

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to a .json or .json.gz file, which holds no training row."""
        check_is_fitted(self)
        parameters = self.get_params(deep=False)
        del parameters["network"]
        saved = Saved(self.model_, parameters, getattr(self, "feature_names_in_", None))
        write_document(path, self.model_.network, describe(saved, self._saved_as))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. It answers, clones and trains on as the original does."""
        (network, section), file = read_document(path), repr(os.fspath(path))
        what = cls._saved_as.removeprefix("AC").lower()
        if not section:
            raise ValueError(f"{file} holds no {what}. Open it with Network.read.")
        if (found := estimator_of(section)) != cls._saved_as:
            raise ValueError(f"{file} holds no {cls._saved_as}. Open it with {found}.load.")
        try:
            model, parameters, names = restore(network, section)
            estimator = cls(**parameters, network=model.task.stated)._adopt(model)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise ValueError(f"The {what} in {file} is malformed: {error}") from error
        estimator.n_features_in_ = len(estimator.features_)
        if names is not None:
            estimator.feature_names_in_ = names
        return estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit_model(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        side: Any = None,
        X_unlabeled: Any = None,
        **overrides: Any,
    ) -> Model:
        """Fit a first batch, with `overrides` in place of some parameters."""
        stated = as_network(self.network)
        if isinstance(stated, Unrecorded):
            raise ValueError(
                "This classifier is from a file of skbk 0.1.0, which does not tell what was "
                "stated from what was learned. State the network, or None, with set_params."
            )
        if X_unlabeled is not None and (X is None or (isinstance(X, list) and not X)):
            raise ValueError(
                "X needs its columns even if no row has a label. Write fit(rows[:0], [], "
                "X_unlabeled=rows)."
            )

        def read(X: Any, y: Any, rowless: bool) -> tuple[Table, list[str], list[Column]]:
            table = read_table(
                self, X, reset=True, network=stated, features=self.features, rowless=rowless
            )
            names = feature_names(table, stated, self.features)
            return table, names, self._first_labels(y, stated, names)

        parameters = self.get_params(deep=False) | overrides
        settings, arguments = read_settings(parameters), (X, y, sample_weight, side)
        last = getattr(self, "model_", None) if parameters.get("warm_start") else None
        start = last and (last.of_sample or last).network
        with self._source(read, arguments, X_unlabeled, stated, settings) as source:
            return fit_model(stated, source, settings, start)

    def _update_model(
        self, X: Any, y: Any, sample_weight: Any, side: Any = None, X_unlabeled: Any = None
    ) -> Model:
        """Learn from a later batch."""
        if as_network(self.network) != self.model_.task.stated:
            raise ValueError("The network has changed since the first batch. Call fit, or clone.")

        def read(X: Any, y: Any, rowless: bool) -> tuple[Table, list[str], list[Column]]:
            return self._read(X, rowless), self.features_, self._later_labels(y)

        model = self.model_.of_sample or self.model_
        settings, arguments = (
            read_settings(self.get_params(deep=False)),
            (X, y, sample_weight, side),
        )
        with self._source(read, arguments, X_unlabeled, model.task.stated, settings) as source:
            return update_model(model, source, settings)

    @contextlib.contextmanager
    def _source(
        self,
        read: Callable[[Any, Any, bool], tuple[Table, list[str], list[Column]]],
        arguments: tuple[Any, Any, Any, Any],
        unlabeled: Any,
        stated: Network | None,
        settings: Settings,
    ) -> Iterator[Source]:
        """Open X, y, the weights and the side values. `read` names the first two."""
        if not any(map(is_dask, (*arguments, unlabeled))):
            table, names, labels = read(*arguments[:2], unlabeled is not None)
            yield InMemory(read_batch(table, names, labels, *arguments[2:], unlabeled), table)
            return
        from skbk._data.partitioned import Part, Reader, blank_part
        from skbk._model.partitions import Partitions, check_options

        check_options(stated, settings)
        X, y, _, _ = blank_part(part := Part(*arguments))
        _, names, labels = read(X, y, True)
        target = getattr(self, "target", None)
        reader = Reader(column_names(as_table(X)), names, [c.name for c in labels], target)
        with Partitions(part, unlabeled, reader) as source:
            yield source

    def _first_labels(self, y: Any, stated: Network | None, features: list[str]) -> list[Column]:
        """Read y in `fit`, as a named column for each target."""
        return []

    def _later_labels(self, y: Any) -> list[Column]:
        """Read y once the targets are settled."""
        return []

    def _adopt(self, model: Model) -> Self:
        """Show a model's parts as scikit-learn's fitted attributes."""
        self.model_, self.network_, self.plan_ = model, model.network, model.plan
        task, history = model.task, model.history
        self.features_, self.unanchored_ = list(task.encoder.names), list(model.unanchored)
        self.unused_columns_ = dict(task.unused)
        required = getattr(self, "required_edges", None)
        self.added_edges_ = added_edges(task.stated, model.network, required)
        self.hidden_alpha_ = history.hidden_alpha
        self.loss_curve_, self.n_iter_ = history.loss_curve, len(history.loss_curve)
        self.draws_ = DrawnNetworks(model)
        self.n_draws_ = len(self.draws_)
        self.r_hat_ = model.draws.r_hat if model.draws else None
        self.effective_draws_ = model.draws.n_effective if model.draws else None
        self.dropped_rows_ = np.array(history.dropped_rows, dtype=int)
        return self

    def _read(self, X: Any, rowless: bool = False) -> Table:
        """Give X as a table, checked against the columns of `fit`."""
        if "network_" not in vars(self):
            check_is_fitted(self)
        table = read_table(self, X, reset=False, features=self.features_, rowless=rowless)
        names = text_names(table)
        if names and names != self.features_ and not set(names).isdisjoint(self.network_.names):
            raise ValueError(f"X must have the columns {abridged(self.features_)}, in order.")
        return table


class SupervisedEstimator(ExportMixin, NetworkEstimator):
    """One that predicts the variable, or the several, that its parameter `target` names."""

    __metadata_request__fit = __metadata_request__partial_fit = {  # noqa: RUF012
        "side": True,
        "X_unlabeled": True,
    }
    target: Any

    def _first_labels(self, y: Any, stated: Network | None, features: list[str]) -> list[Column]:
        return name_targets(y, self.target, stated, features)

    def _later_labels(self, y: Any) -> list[Column]:
        return read_labels(y, self.target_)

    def _adopt(self, model: Model) -> Self:
        names, history = [target.name for target in model.task.targets], model.history
        self.target_ = names[0] if len(names) == 1 else names
        self.generative_weight_, self.sharpness_ = history.generative_weight, history.sharpness
        self.validation_loss_curve_ = history.validation_loss_curve
        return super()._adopt(model)
