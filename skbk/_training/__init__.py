"""Objectives, optimisers and the stopping rule."""
