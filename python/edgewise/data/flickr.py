"""Images with common properties."""

from edgewise.data._graphsaint import GraphSaintDataset

__all__ = ["FlickrDataset"]


class FlickrDataset(GraphSaintDataset):
    """One graph of images with "feat", three masks, and as "label" one of 7 classes.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.
        reorder: Whether to renumber the nodes by reverse Cuthill-McKee, and sort the edges by
            destination. Default: False.

    >>> dataset = dgl.data.FlickrDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _num_classes = "flickr", 7
