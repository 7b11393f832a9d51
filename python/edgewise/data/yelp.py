"""Reviewers and their friends."""

from edgewise.data._graphsaint import GraphSaintDataset

__all__ = ["YelpDataset"]


class YelpDataset(GraphSaintDataset):
    """One graph of reviewers with "feat", three masks, and as "label" 100 zeros and ones.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.
        reorder: Whether to renumber the nodes by reverse Cuthill-McKee, and sort the edges by
            destination. Default: False.

    >>> dataset = dgl.data.YelpDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _num_classes = "yelp", 100
