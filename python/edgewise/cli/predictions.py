"""The table of predictions."""

import csv
import io
import re
from collections.abc import Sequence

from torch import Tensor


def predictions_csv(
    ids: Sequence[str], classes: Sequence[str], logits: Tensor, **more: Sequence[str]
) -> bytes:
    """A row for each id, with its most probable class and the columns in `more`."""
    confidence = logits.softmax(1).amax(1)
    columns = {
        "id": ids,
        "prediction": [classes[i] for i in logits.argmax(1).tolist()],
        "confidence": [f"{p:.4f}" for p in confidence.tolist()],
        **more,
    }
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*(map(_as_text, column) for column in columns.values()), strict=True))
    text = out.getvalue()
    # Excel garbles UTF-8 without the mark, and some programs trip over it.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _as_text(cell: str) -> str:
    """A spreadsheet would run what starts like a formula."""
    if cell.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+]\d+(\.\d+)?", cell):
        return "'" + cell
    return cell
