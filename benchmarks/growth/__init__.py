"""How the time and memory of every public call grow with each size of its input."""
