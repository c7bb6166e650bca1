"""Flat arrays and the kernels that run them."""
