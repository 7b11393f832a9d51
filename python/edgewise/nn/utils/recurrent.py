"""Calling torch's recurrent modules safely."""

import torch
from torch import Tensor, nn

from edgewise._kernels.torch_private import is_onnx_exporting, runs_forward_alone

State = tuple[Tensor, Tensor]


def run_lstm(lstm: nn.Module, x: Tensor, state: State | None = None) -> tuple[Tensor, State]:
    """`lstm(x, state)`. CPU autocast is kept from it: oneDNN's half LSTM needs a recent CPU."""
    if not (x.is_cpu and torch.is_autocast_enabled("cpu")):
        return lstm(x) if state is None else lstm(x, state)
    dtype = next(lstm.parameters(), x).dtype
    if state is not None:
        state = state[0].to(dtype), state[1].to(dtype)
    with torch.autocast("cpu", enabled=False):
        return run_lstm(lstm, x.to(dtype), state)


def run_gru_cell(cell: nn.Module, x: Tensor, state: Tensor) -> Tensor:
    """`cell(x, state)`. The older ONNX exporter fails if it cannot infer the width of `x`."""
    if not (is_onnx_exporting() and type(cell) is nn.GRUCell and runs_forward_alone(cell)):
        return cell(x, state)
    size = cell.hidden_size
    given = nn.functional.linear(x, cell.weight_ih, cell.bias_ih)
    kept = nn.functional.linear(state, cell.weight_hh, cell.bias_hh)
    gates = (given + kept).sigmoid()
    new = (given[:, 2 * size :] + gates[:, :size] * kept[:, 2 * size :]).tanh()
    return new + gates[:, size : 2 * size] * (state - new)
