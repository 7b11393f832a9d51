"""Turns the columns of a table into features, in the same way for training and predicting."""

from edgewise.cli.columns.encoder import Columns, Encoded

__all__ = ["Columns", "Encoded"]
