"""Runs work on edges without storing a row for each edge, where that gives the same result.

- `expression`: what a value on the edges is made of, and the kernels that compute it
- `deferred`: the tensor that stands for an expression
- `stand_in`: its base class, for torch's compiler
- `receiving`, `rewriting`: the way of a call from that tensor to the rules
- `in_place`: the same for a call that writes to it
- `calls`, `rowwise`: torch's calls, and which of them treat each row on its own
- `indexing`: the calls that pick rows
- `site`, `rules`: a row-wise call, and what it makes of expressions
- `linear_maps`: the rule for a linear map of a concatenation, which the stock layers share
- `starts`: catches a network that starts from a feature of the edges
- `tiling`, `tiles`, `steps`, `sweeps`: large work on the edges, which runs again in backward
- `lowering`: the same for built-in messages and reductions
- `followed`, `second_order`, `recipes`: leaner derivatives for what is stored after all
- `ends`: catches `x[src]`, with `src` from `g.edges()`
- `input_nodes`: catches `x[ids]`, with the ids of a block or from a loader
- `frozen`: the private copy of the ids that all of this reads
- `checkpoints`: what it takes to fuse a function that runs again in backward
- `routes`: how gradients get back
- `switch`: when any of this happens
"""

from edgewise.fusion.switch import is_enabled as is_enabled
from edgewise.fusion.switch import set_enabled as set_enabled
