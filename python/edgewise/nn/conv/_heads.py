"""What the layers with several attention heads have in common."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import apply_linear, linear
from edgewise._kernels.torch_private import is_onnx_exporting
from edgewise.nn._dropout import dropped
from edgewise.nn._precision import widened
from edgewise.nn._shapes import unflattened
from edgewise.nn._stock import is_stock
from edgewise.nn.conv._shared import (
    Activation,
    NeedsInEdges,
    Size,
    activate,
    check_input_size,
    size_taken,
)
from edgewise.ops.arguments import check_features
from edgewise.ops.softmax import edge_softmax
from edgewise.utils import expand_as_pair


class MultiHead(NeedsInEdges):
    """Constructors add their parts in DGL's order, which seeds and optimizers' states rely on."""

    def __init__(
        self, in_feats: Size, out_feats: int, num_heads: int, allow_zero_in_degree: bool
    ) -> None:
        super().__init__()
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats, self._num_heads = out_feats, num_heads
        self._allow_zero_in_degree = allow_zero_in_degree

    def _map(self, in_size: int, bias: bool = False) -> nn.Linear:
        return nn.Linear(in_size, self._num_heads * self._out_feats, bias=bias)

    def _vector(self) -> nn.Parameter:
        return nn.Parameter(torch.empty(1, self._num_heads, self._out_feats))

    def _add_maps(self, in_feats: Size) -> None:
        """`fc`, or for a pair of sizes `fc_src` and `fc_dst`."""
        if isinstance(in_feats, tuple):
            self.fc_src, self.fc_dst = self._map(in_feats[0]), self._map(in_feats[1])
        else:
            self.fc = self._map(in_feats)

    def _add_elementwise(self, feat_drop: float, attn_drop: float, negative_slope: float) -> None:
        self.feat_drop = nn.Dropout(feat_drop)
        self.attn_drop = nn.Dropout(attn_drop)
        self.leaky_relu = nn.LeakyReLU(negative_slope)

    def _maps(self) -> list[nn.Linear]:
        return [self.fc] if hasattr(self, "fc") else [self.fc_src, self.fc_dst]

    def _check_ends(
        self, relation: Layouts, src: Tensor, dst: Tensor, most_dims: float = math.inf
    ) -> None:
        maps = self._maps()
        check_features(relation, dst, "v", type(self).__name__)
        check_input_size(self, src, size_taken(maps[0]), most_dims)
        check_input_size(self, dst, size_taken(maps[-1]), most_dims)

    def _by_head(self, module: nn.Module, x: Tensor) -> Tensor:
        mapped = apply_linear(module, x)
        return unflattened(mapped, -1, (int(mapped.shape[-1]) // self._out_feats, self._out_feats))

    def _ends(
        self, maps: Sequence[nn.Module], src: Tensor, dst: Tensor, paired: bool
    ) -> tuple[Tensor, Tensor]:
        """Sources by the first map and destinations by the last, once if the two are the same."""
        z = self._by_head(maps[0], src)
        if paired or (len(maps) > 1 and is_stock(maps[-1], nn.Linear)):
            return z, self._by_head(maps[-1], dst)
        # As in DGL, a map of the user's sees all the nodes of a block.
        z_dst = self._by_head(maps[-1], src) if len(maps) > 1 else z
        return z, z_dst if dst is src else z_dst[: dst.shape[0]]

    def _can_fuse(self) -> bool:
        """Whether the fused attention may do the work of `leaky_relu` and `attn_drop`."""
        return is_stock(self.leaky_relu, nn.LeakyReLU) and is_stock(self.attn_drop, nn.Dropout)

    def _dropout_rate(self) -> float:
        return self.attn_drop.p if self.attn_drop.training else 0.0

    def _weights(self, relation: Layouts, scores: Tensor) -> Tensor:
        """`attn_drop(softmax(scores))`. At a hub, the weights are too small for float16."""
        weights = edge_softmax(relation, widened(scores))
        if not is_stock(self.attn_drop, nn.Dropout):
            weights = weights.to(scores.dtype)  # It may have parameters of that type.
        return dropped(self.attn_drop, weights)

    def _finish(
        self, out: Tensor, dst: Tensor, res_fc: nn.Module | None, activation: Activation
    ) -> Tensor:
        if res_fc is not None:
            out = out + self._by_head(res_fc, dst)
        return activate(activation, out)


def head_scores(z: Tensor, *vectors: Tensor) -> list[Tensor]:
    """Each head of z (rows, *, heads x size) times that head of each vector, as (rows, -1, 1).

    One product with a block-diagonal matrix reads z once, and makes no temporary of its size.
    """
    heads = vectors[0].shape[1]
    if is_onnx_exporting():  # The older exporter lacks diag_embed.
        ids = torch.arange(heads, device=z.device)
        blocks = (ids[:, None, None] == ids[:, None]).to(z.dtype) * torch.cat(vectors).unsqueeze(1)
    else:
        blocks = torch.diag_embed(torch.cat(vectors).mT, dim1=1, dim2=2)
    products = linear(z, blocks.reshape(len(vectors) * heads, -1))
    return [part.flatten(1).unsqueeze(2) for part in products.split(heads, -1)]


def scoring_matrix(weight: Tensor, vector: Tensor) -> Tensor:
    """The matrix (*, inputs, heads) that gives a node's `head_scores` without mapping it first.

    The map's `weight` is (*, heads x size, inputs), and the `vector` is (*, heads, size).
    """
    return torch.einsum("...hoi,...ho->...ih", weight.unflatten(-2, vector.shape[-2:]), vector)
