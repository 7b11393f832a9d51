"""An LSTM over the messages of each node, for programs that cannot group the nodes by degree."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from edgewise._kernels.layouts import Layouts
from edgewise._kernels.plain import stable_order
from edgewise._kernels.refusals import refuse
from edgewise._kernels.torch_private import is_jit_tracing, while_loop
from edgewise.structure.padding import Padding

_PARAMETERS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def last_states(lstm: nn.LSTM, relation: Layouts, messages: Tensor) -> Tensor:
    """The LSTM's state after each node's `messages`, in the order of their edges; else zeros."""
    is_stock = isinstance(lstm, nn.LSTM) and type(lstm).forward is nn.LSTM.forward
    options = ("num_layers", "bias", "batch_first", "bidirectional", "proj_size")
    if not is_stock or [getattr(lstm, name) for name in options] != [1, True, True, False, 0]:
        refuse("Leave its `lstm` as the layer made it.")
    degrees = relation.degrees("v").long()
    ordered = messages.index_select(0, stable_order(relation.coo()[1]))
    if is_jit_tracing():  # It has no loops, but follows the length of an LSTM's input.
        states = lstm(Padding(degrees, relation.num_edges).pad(ordered))[0]
        nodes = torch.arange(relation.num_dst, device=degrees.device)
        return states[nodes, (degrees - 1).clamp(min=0)] * (degrees > 0).to(states.dtype)[:, None]

    # A last row serves the nodes that have run out of messages.
    ordered = torch.cat([ordered, ordered.new_zeros(1, ordered.shape[1])])
    for_input, for_state, *biases = (getattr(lstm, f"{name}_l0") for name in _PARAMETERS)
    inputs = linear(ordered, for_input, biases[0] + biases[1])
    weight, starts = for_state.clone(), degrees.cumsum(0) - degrees
    longest = torch.cat([degrees, degrees.new_zeros(1)]).amax(0)

    def step(i: Tensor, state: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gates = inputs.index_select(0, starts + torch.minimum(i, degrees)) + linear(state, weight)
        take, keep, new, show = gates.chunk(4, 1)
        cell = keep.sigmoid() * cell + take.sigmoid() * new.tanh()
        return i + 1, torch.where((i < degrees)[:, None], show.sigmoid() * cell.tanh(), state), cell

    state, cell = (inputs.new_zeros(relation.num_dst, lstm.hidden_size) for _ in range(2))
    return while_loop(lambda i, *_: i < longest, step, (degrees.new_zeros(()), state, cell))[1]
