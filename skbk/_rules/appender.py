"""The transformer that appends the outputs of rules to X."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skbk._base.estimator import check_number, check_option
from skbk._base.messages import repeated, warn
from skbk._data.arguments import as_network, feature_names, read_table, text_names
from skbk._data.columns import Column, as_table, column_names, read_columns
from skbk._data.rows import index_of
from skbk._data.side import read_side
from skbk._rules.build import Builder, RuleSettings
from skbk._rules.cases import Data
from skbk._rules.cells import is_numeric, join_array, join_frame
from skbk._rules.chain import Chain
from skbk._rules.learned import LearnedStep
from skbk._rules.relevance import select
from skbk._rules.rule import HoldsFunctions, Name, Rule, label, listed, read_rules, table_variables

MAX_DRAWS = 2**16


class RelevanceRuleAppender(OneToOneFeatureMixin, TransformerMixin, HoldsFunctions):
    """Append to X what rules say about variables that are relevant but not observed.

    A rule's output holds nothing that X lacks. It helps a learner that has few rows, or a simple
    form, by handing it a feature that it would otherwise have to find.

    The output is the columns of X, then one column for each numeric rule and one for each state
    of a discrete rule. It is an array of floats, or of objects if X holds text. After
    `set_output` it is a data frame, in which the columns of X keep their types.

    Parameters
    ----------
    rules : list of Rule, Node or pgmpy TabularCPD, default=None
        The rules, in any order. A `Node` without a table declares the states or the bins of a
        column. The parameters of a `Rule` are those of the appender too, after its name, as in
        ``income__model__alpha``.
    network : Network, pgmpy model, path, networkx.DiGraph or list of edges, default=None
        How the variables depend on each other. Its known tables become rules, and only variables
        that are d-connected to `target` given the columns of X are appended.
    target : str, default=None
        The variable of `network` that is to be predicted. No rule may take it as an input.
    features : sequence of str, default=None
        Names for the columns of an array, if the network's `inputs` do not give them.
    output : {"mean", "sample"}, default="mean"
        Whether to append each rule's probabilities or mean, or one random draw as in [1]_. A
        drawn state has a 1 in its column.
    n_draws : int, default=256
        The number of fixed quasi-random draws for a mean that cannot be computed exactly.
    cv : int, default=5
        The number of folds by which `fit_transform` keeps a row's side values out of its outputs.
    handle_unknown : {"error", "ignore"}, default="error"
        Whether a value that is none of a table's states is an error or counts as empty.
    random_state : int, RandomState or None, default=None
        Seeds the samples, and estimators in rules whose own `random_state` is None.

    Attributes
    ----------
    kept_ : dict of str to str
        The variables that are appended, in order, each with the reason.
    dropped_ : dict of str to str
        The other variables of the network and of `rules`, each with the reason.
    estimators_ : dict of str to estimator
        The estimator of each learned rule, trained on all its side values.
    n_features_in_ : int
        The number of columns of X. The appended columns are those after them.
    feature_names_in_ : ndarray of str
        The names of the columns of X, if it has names.

    References
    ----------
    .. [1] A. S. Nobandegani, J. Kabbara and I. N. Psaromiligkos, "Relevance Effect: Exploiting
       Bayesian Networks to Improve Supervised Learning".

    Examples
    --------
    >>> import pandas as pd
    >>> from skbk import Node, RelevanceRuleAppender, Rule
    >>> sat = Node("sat", ["low", "high"], ["gifted"], {0: [0.95, 0.05], 1: [0.2, 0.8]})
    >>> grant = Rule("grant", ["sat", "need"], lambda sat, need: (sat == "high") * need)
    >>> X = pd.DataFrame({"gifted": [0, 1], "need": [100, 500]})
    >>> RelevanceRuleAppender([sat, grant]).set_output(transform="pandas").fit_transform(X)
       gifted  need  sat_low  sat_high  grant
    0       0   100     0.95      0.05    5.0
    1       1   500     0.20      0.80  400.0
    """

    __metadata_request__fit: ClassVar = {"side": True}
    _container: str | None = None

    def __init__(
        self,
        rules: Any = None,
        *,
        network: Any = None,
        target: str | None = None,
        features: Any = None,
        output: str = "mean",
        n_draws: int = 256,
        cv: int = 5,
        handle_unknown: str = "error",
        random_state: Any = None,
    ) -> None:
        self.rules = rules
        self.network = network
        self.target = target
        self.features = features
        self.output = output
        self.n_draws = n_draws
        self.cv = cv
        self.handle_unknown = handle_unknown
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, side: Any = None) -> Self:
        """Choose the rules, check them on X, and train those that are learned.

        Parameters
        ----------
        X : data frame or array-like of shape (n_samples, n_features)
            The inputs. Cells may be empty.
        y : None
            The label never reaches a rule. Its index stands in for that of X, if X has none.
        side : data frame, dict, series or array-like, default=None
            The values of the learned rules' variables, by name, with one row for each row of X
            and NaN where they are unknown. Columns without names follow the order of the learned
            rules. Metadata routing sends it here by default.

        Returns
        -------
        self : RelevanceRuleAppender
            The fitted appender.
        """
        self._fit(X, y, side, cross_fit=False)
        return self

    def fit_transform(self, X: Any, y: Any = None, side: Any = None) -> Any:
        """Fit, and append outputs that no rule learned from the row's own side values.

        With learned rules this differs from ``fit(X, side=side).transform(X)``, whose outputs are
        better on these rows than on new ones and would mislead the next step.

        Parameters
        ----------
        X, y, side
            As in `fit`.

        Returns
        -------
        X_new : ndarray or data frame of shape (n_samples, n_features_out)
            X, then the appended columns.
        """
        return self._fit(X, y, side, cross_fit=True)

    def transform(self, X: Any) -> Any:
        """Append the outputs of the rules.

        Parameters
        ----------
        X : data frame or array-like of shape (n_samples, n_features)
            The inputs, with the columns of `fit`.

        Returns
        -------
        X_new : ndarray or data frame of shape (n_samples, n_features_out)
            X, then the appended columns.
        """
        check_is_fitted(self)
        table = read_table(self, X, reset=False, features=[*map(label, self._names)])
        by_name = dict(zip(self._names, columns := read_columns(table)))
        data = {key: read(by_name[name]) for key, (name, read) in self._readers.items()}
        rng = self._rng() if self._sample else None
        return self._join(table, columns, self._chain.run(data, np.arange(len(table)), rng))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of X, then the appended ones: ``rule`` or ``rule_state``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the columns of X; by default those of `fit`.

        Returns
        -------
        feature_names_out : ndarray of str
            The names.
        """
        names = super().get_feature_names_out(input_features)
        if input_features is None and isinstance(self._names[0], str):
            names = self._names
        return np.array([*names, *_appended_names(self._chain)], dtype=object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the parameters; if `deep`, also each `Rule` and its parameters, by its name."""
        params = super().get_params(deep)
        for name, rule in self._named_rules().items() if deep else ():
            params[name] = rule
            params |= {f"{name}__{key}": value for key, value in rule.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set any of the parameters that `get_params` lists."""
        self.rules = params.pop("rules", self.rules)
        for name, old in self._named_rules().items():
            if name in params:
                new = params.pop(name)
                self.rules = [new if rule is old else rule for rule in listed(self.rules)]
        return super().set_params(**params)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container of the output: "default", "pandas" or "polars"; None keeps it."""
        if transform is not None:
            self._container = transform
        return super().set_output(transform=transform)

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=self._container)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _named_rules(self) -> dict[str, Rule]:
        params = super().get_params(deep=False)
        rules = (r for r in listed(self.rules) if isinstance(r, Rule) and isinstance(r.name, str))
        return {
            rule.name: rule for rule in rules if rule.name not in params and "__" not in rule.name
        }

    def _fit(self, X: Any, y: object, side: Any, cross_fit: bool) -> Any:
        settings = self._settings()
        network = as_network(self.network)
        features = getattr(network, "inputs", None) if self.features is None else self.features
        labels = column_names(table := as_table(X)) or []
        # Labels that are not text are names too, unless they merely count the columns.
        known = table_variables(self.rules) if labels == [*range(len(labels))] else map(str, labels)
        if features is None and (text := text_names(table, [*known])) and text != labels:
            table = table.set_axis(text, axis=1)
        table = read_table(BaseEstimator(), table, reset=True, network=network, features=features)
        columns, named = read_columns(table), features is not None or text_names(table)
        names: list[Name] = [
            *(feature_names(table, None, features) if named else range(len(columns)))
        ]
        rules = read_rules(self.rules, names, labels)
        selection = select(rules, names, network, self.target)
        learned = [rule.name for rule in rules if rule.learned]
        side = {
            c.name: c for c in read_side(side if learned else None, table, learned, index_of(y))
        }
        builder = Builder(selection, dict(zip(names, columns)), side, settings, self._rng())
        chain = Chain(builder.steps, list(selection.kept), settings.n_draws)
        _check_names_out(names, chain)
        appended = builder.cross_fitted(chain) if cross_fit else None
        numeric = all(map(is_numeric, columns))
        if selection.dropped and not selection.kept:
            warn("No variable is appended; dropped_ says why.")

        # Nothing is assigned before this point, so that a failed fit changes nothing. That is
        # what `atomic` is for, but it cannot hand back the cross-fitted columns.
        read_table(self, table, reset=True)
        self._names, self._numeric, self._sample = names, numeric, settings.sample
        self._readers, self._chain = builder.readers, chain
        self.kept_, self.dropped_ = selection.kept, selection.dropped
        self.estimators_ = {
            name: step.estimator
            for name, step in builder.steps.items()
            if isinstance(step, LearnedStep)
        }
        return None if appended is None else self._join(table, columns, appended)

    def _settings(self) -> RuleSettings:
        check_option(self.output, "output", ("mean", "sample"))
        check_option(self.handle_unknown, "handle_unknown", ("error", "ignore"))
        check_number(self.n_draws, "n_draws", integer=True, min_val=2, max_val=MAX_DRAWS)
        check_number(self.cv, "cv", integer=True, min_val=2)
        return RuleSettings(self.output == "sample", self.n_draws, self.cv, self.handle_unknown)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

    def _join(self, table: Any, columns: list[Column], outputs: Data) -> Any:
        appended = np.hstack([np.empty((len(table), 0)), *outputs.values()])
        # Left to itself, set_output would give every column of a mixed table the type object.
        library = self._container or get_config()["transform_output"]
        if library == "default":
            return join_array(table, columns, appended, self._numeric)
        return join_frame(table, columns, appended, list(self.get_feature_names_out()), library)


def _appended_names(chain: Chain) -> list[str]:
    return [name for output in chain.outputs for name in chain.steps[output].column_names]


def _check_names_out(names: list[Name], chain: Chain) -> None:
    if twice := repeated([*map(label, names), *_appended_names(chain)]):
        raise ValueError(
            f"The output would have several columns named {twice}. Rename the rules, or name the "
            "columns of an array with features=[...]."
        )
