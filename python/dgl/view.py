from edgewise.graph.dgl_pickles import HeteroEdgeDataView, HeteroNodeDataView

__all__ = ["HeteroEdgeDataView", "HeteroNodeDataView"]
