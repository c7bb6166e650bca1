"""Exact answers from a network whose tables have values, on arrays."""
