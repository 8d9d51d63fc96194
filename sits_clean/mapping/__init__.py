"""Applying a model to a cube."""
