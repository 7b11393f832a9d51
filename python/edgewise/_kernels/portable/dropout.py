"""The attention kernels' dropout mask (src/ops/dropout.h), in int64 arithmetic."""

import torch
from torch import Tensor

_LOW_BITS = 0xFFFFFFFF


def _mix(bits: Tensor) -> Tensor:
    bits = bits & _LOW_BITS
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B & _LOW_BITS
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35 & _LOW_BITS
    return bits ^ (bits >> 16)


def drop(weights: Tensor, probability: float, seed: Tensor) -> Tensor:
    """Dropout on weights of shape (edges, heads)."""
    edges, heads = (torch.arange(size, device=weights.device) for size in weights.shape)
    keyed = edges ^ seed
    keys = _mix(_mix(keyed) + (keyed >> 32))
    kept = _mix(heads * 0x9E3779B9 + keys.unsqueeze(1)) >= min(int(probability * 2**32), _LOW_BITS)
    return weights * kept * (1 / (1 - probability) if probability < 1 else 0)
