from edgewise.graph.udf import EdgeBatch, NodeBatch

__all__ = ["EdgeBatch", "NodeBatch"]
