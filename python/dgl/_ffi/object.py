from edgewise.graph.dgl_pickles import new_object as _new_object

__all__ = ["_new_object"]
