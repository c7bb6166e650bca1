"""Everything that users call, timed beside its peers. Run ``python -m benchmarks.speed``."""
