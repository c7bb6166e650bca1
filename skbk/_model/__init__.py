"""The fitted model: fitting it, asking it and saving it."""

from skbk._model.fitting import fit_model, update_model
from skbk._model.model import Model
from skbk._model.settings import read_settings
from skbk._model.source import InMemory

__all__ = ["InMemory", "Model", "fit_model", "read_settings", "update_model"]
