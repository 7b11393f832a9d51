"""What a model predicts: a class, several labels, or numbers.

Labels and predictions are alike arrays with a row for each thing and `Target.width` columns. A
class is a 1 in its column, and is predicted by a probability in each. NaN stands for no label.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from edgewise.cli.targets.classes import Classes
from edgewise.cli.targets.labels import Labels
from edgewise.cli.targets.numbers import Numbers
from edgewise.cli.targets.target import Target, has_label
from edgewise.data._tables import cells

if TYPE_CHECKING:
    from edgewise.cli.settings import Settings
    from edgewise.data._tables import Table

__all__ = ["Classes", "Labels", "Numbers", "Target", "has_label", "read_target"]


def read_target(
    table: "Table", values: pd.DataFrame, settings: "Settings"
) -> tuple[Target, np.ndarray]:
    """The kind of label that columns hold, and each row's.

    Args:
        table: The file.
        values: The columns of `--label`, read as text.
        settings: For `--regression`, `--multilabel` and `--unlabelled`.
    """
    nothing = [*cells.canonical(pd.Series(settings.unlabelled or [], dtype=object))]
    texts = values.apply(cells.texts).mask(values.apply(cells.canonical).isin(nothing), "")
    texts = texts.astype(object)
    if settings.regression:
        settings.refuse("multilabel", because="numbers are no lists")
        return Numbers.read(table, texts)
    if texts.shape[1] > 1:
        settings.refuse("multilabel", because="several columns are several labels already")
        return Labels.read_columns(table.source, texts)
    if settings.multilabel:
        return Labels.read_lists(table.source, texts.iloc[:, 0])
    return Classes.read(table.source, texts.iloc[:, 0])
