"""What the pooling layers have in common."""

from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.readout import node_rows
from edgewise.ops.arguments import check_features
from edgewise.structure.membership import Membership


def node_members(
    layer: nn.Module,
    graph: DGLGraph,
    feat: Tensor,
    from_any_device: bool = False,
    may_be_complex: bool = False,
) -> Membership:
    """The graph of the batch that each row of `feat` belongs to."""
    caller = type(layer).__name__
    if not isinstance(graph, DGLGraph):
        raise DGLError(f"{caller}: expected a graph, but got {type(graph).__name__}.")
    _, members = node_rows(graph, None)
    if from_any_device and isinstance(feat, Tensor) and feat.device != graph.device:
        members = members.mapped(lambda ids: ids.to(feat.device))
    check_features(members.relation(), feat, "u", caller, may_be_complex=may_be_complex)
    return members
