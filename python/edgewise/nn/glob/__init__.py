"""Global pooling: one vector for each graph of a batch."""

from edgewise.nn.glob.global_attention import GlobalAttentionPooling
from edgewise.nn.glob.reductions import AvgPooling, MaxPooling, SumPooling
from edgewise.nn.glob.set2set import Set2Set
from edgewise.nn.glob.set_attention import InducedSetAttentionBlock as InducedSetAttentionBlock
from edgewise.nn.glob.set_attention import MultiHeadAttention as MultiHeadAttention
from edgewise.nn.glob.set_attention import PMALayer as PMALayer
from edgewise.nn.glob.set_attention import SetAttentionBlock as SetAttentionBlock
from edgewise.nn.glob.set_transformer import SetTransformerDecoder, SetTransformerEncoder
from edgewise.nn.glob.sort_pooling import SortPooling
from edgewise.nn.glob.weight_and_sum import WeightAndSum

__all__ = [
    "AvgPooling",
    "GlobalAttentionPooling",
    "MaxPooling",
    "Set2Set",
    "SetTransformerDecoder",
    "SetTransformerEncoder",
    "SortPooling",
    "SumPooling",
    "WeightAndSum",
]
