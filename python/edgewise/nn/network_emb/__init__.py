"""Node embeddings that are learnt from random walks."""

from edgewise.nn.network_emb.deepwalk import DeepWalk
from edgewise.nn.network_emb.metapath2vec import MetaPath2Vec

__all__ = ["DeepWalk", "MetaPath2Vec"]
