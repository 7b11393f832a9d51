"""Calling an LSTM safely."""

from typing import Any

import torch
from torch import Tensor, nn


def run_lstm(lstm: nn.LSTM, x: Tensor, state: Any = None) -> tuple[Tensor, Any]:
    """`lstm(x, state)`. CPU autocast is kept from it: oneDNN's half LSTM needs a recent CPU."""
    if not (x.is_cpu and torch.is_autocast_enabled("cpu")):
        return lstm(x, state)
    with torch.autocast("cpu", enabled=False):
        return lstm(x.to(lstm.get_parameter("weight_ih_l0").dtype), state)
