raise ImportError(
    "Edgewise has no dgl.graphbolt. dgl.dataloading does the same work: "
    'see "GraphBolt" in docs/migrating.md of the Edgewise repository.',
    name=__name__,
)
