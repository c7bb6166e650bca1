from skbk._jit import kernel

__all__ = ["kernel"]
