"""Supervised learning with background knowledge."""

from skbk._data.partial import Likelihoods, OneOf, Range
from skbk._estimators.ac import ACClassifier
from skbk._estimators.density import ACDensity
from skbk._estimators.differentiable import DifferentiableCircuit
from skbk._estimators.folds import SequenceKFold
from skbk._estimators.planning import plan_circuit
from skbk._estimators.regressor import ACRegressor
from skbk._estimators.sequences import SequenceClassifier, SequenceDensity
from skbk._network import (
    Additive,
    Bins,
    Coefficient,
    Constraint,
    Cost,
    Decision,
    DynamicNetwork,
    Entries,
    Formula,
    Function,
    Gaussian,
    Knowledge,
    LinearGaussian,
    Logistic,
    Monotone,
    Network,
    Neural,
    Never,
    Node,
    NoisyMAX,
    NoisyOR,
    OddsRatio,
    Table,
    Threshold,
    Utility,
)
from skbk._neural.cnn import SmallCNNClassifier
from skbk._neural.dbn import RelevanceDBNClassifier
from skbk._rules import RelevanceRuleAppender, Rule
from skbk.datasets._noise import ShapeNoiseGenerator

__version__ = "0.2.0"

__all__ = [
    "ACClassifier",
    "ACDensity",
    "ACRegressor",
    "Additive",
    "Bins",
    "Coefficient",
    "Constraint",
    "Cost",
    "Decision",
    "DifferentiableCircuit",
    "DynamicNetwork",
    "Entries",
    "Formula",
    "Function",
    "Gaussian",
    "Knowledge",
    "Likelihoods",
    "LinearGaussian",
    "Logistic",
    "Monotone",
    "Network",
    "Neural",
    "Never",
    "Node",
    "NoisyMAX",
    "NoisyOR",
    "OddsRatio",
    "OneOf",
    "Range",
    "RelevanceDBNClassifier",
    "RelevanceRuleAppender",
    "Rule",
    "SequenceClassifier",
    "SequenceDensity",
    "SequenceKFold",
    "ShapeNoiseGenerator",
    "SmallCNNClassifier",
    "Table",
    "Threshold",
    "Utility",
    "plan_circuit",
]
