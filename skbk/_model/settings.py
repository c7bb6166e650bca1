"""The choices that fitting takes, checked once and named as the estimators name them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from skbk._base.estimator import check_number, check_option
from skbk._training.fit import Options

#: What stands for each parameter that an estimator does not have.
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(["classes", "monotonic_cst", "class_weight", "n_jobs", "random_state"]),
    **dict.fromkeys(["soft_likelihoods", "soft_probabilities", "soft_priors"]),
    **dict.fromkeys(["required_edges", "forbidden_edges"]),
    **dict.fromkeys(["attach_columns", "add_edges", "verbose", "measured"], False),
    **dict.fromkeys(["handle_unknown", "on_impossible"], "error"),
    **dict.fromkeys(["structure", "n_components", "n_draws", "n_init"], "auto"),
    **dict.fromkeys(["hidden_alpha", "generative_weight", "sharpness"], "auto"),
    "prior_strength": 10.0,
    "alpha": 0.5,
    "solver": "auto",
    "max_iter": 300,
    "tol": 0.05,
    "batch_size": "auto",
    "learning_rate_init": 0.05,
    "validation_fraction": 0.2,
    "n_iter_no_change": 10,
}


class Settings(NamedTuple):
    """How to read the rows and complete the network; `training` says how to optimise."""

    classes: Sequence[Any] | None
    monotonic_cst: Any
    structure: str
    n_components: int | str
    class_weight: Any
    soft_likelihoods: Mapping[str, Mapping[Any, str]] | None
    soft_probabilities: Mapping[str, Mapping[Any, str]] | None
    soft_priors: Mapping[str, Mapping[Any, float]] | None
    attach_columns: bool
    add_edges: bool
    required_edges: Sequence[tuple[str, str]] | None
    forbidden_edges: Sequence[tuple[str, str]] | None
    handle_unknown: str
    on_impossible: str
    random_state: Any
    #: Whether the targets are continuous.
    measured: bool
    training: Options

    @property
    def additive(self) -> bool:
        """Whether the user asked for the additive model of all the columns."""
        return self.structure == "additive" or self.monotonic_cst is not None


def read_settings(parameters: Mapping[str, Any]) -> Settings:
    """Check an estimator's parameters. It need not have them all."""
    parameters = {**_DEFAULTS, **parameters}

    def check(*names: str, **bounds: Any) -> None:
        for name in names:
            check_number(parameters[name], name, **bounds)

    check("prior_strength", "alpha", "tol", min_val=0)
    check("max_iter", "n_iter_no_change", integer=True, min_val=1)
    check("learning_rate_init", min_val=0, include_boundaries="neither")
    check("validation_fraction", min_val=0, max_val=1, include_boundaries="left")
    for name in ("n_components", "n_init", "batch_size"):
        if parameters[name] != "auto":
            check(name, integer=True, min_val=1)
    if parameters["generative_weight"] != "auto":
        check("generative_weight", min_val=0, max_val=1)
    if parameters["sharpness"] != "auto":
        check("sharpness", min_val=0, include_boundaries="neither")
    if parameters["hidden_alpha"] != "auto":
        check("hidden_alpha", min_val=0)
    if parameters["n_draws"] != "auto":
        check("n_draws", integer=True, min_val=0)
        if parameters["n_draws"] and parameters["class_weight"] is not None:
            raise ValueError(
                "class_weight counts a row as several, so intervals from n_draws would be too "
                "narrow. State the classes' shares with prevalence= instead: equal shares shift "
                "the predictions as class_weight='balanced' does."
            )
    check_option(parameters["structure"], "structure", ["auto", "additive", "tree"])
    if parameters["structure"] == "tree" and parameters["monotonic_cst"] is not None:
        raise ValueError("A tree cannot keep the signs of monotonic_cst. Leave structure='auto'.")
    check_option(parameters["solver"], "solver", ["auto", "lbfgs", "adam"])
    check_option(parameters["handle_unknown"], "handle_unknown", ["error", "ignore"])
    check_option(parameters["on_impossible"], "on_impossible", ["error", "drop"])
    values = {**parameters, "training": Options(*(parameters[name] for name in Options._fields))}
    return Settings(*(values[name] for name in Settings._fields))
