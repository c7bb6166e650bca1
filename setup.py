"""A shim for tools that expect one; the package is described in pyproject.toml."""

from setuptools import setup

setup()
