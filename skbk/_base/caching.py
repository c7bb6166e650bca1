"""A `cached_property` that holds no lock, as from Python 3.12 on.

That of 3.11 has one lock for all the instances of a class. So a property that waits for other
threads to work out the same property of its shards would wait for ever.
"""

import functools
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
