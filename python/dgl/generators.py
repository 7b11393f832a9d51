from edgewise.graph import rand_bipartite, rand_graph

__all__ = ["rand_bipartite", "rand_graph"]
