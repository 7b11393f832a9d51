"""Chooses a data set by a command-line option, as DGL's early examples do."""

from argparse import ArgumentParser, Namespace

from edgewise.data.citation_graph import CitationGraphDataset
from edgewise.data.dgl_dataset import DGLDataset
from edgewise.data.reddit import RedditDataset
from edgewise.errors import DGLError

_CHOICES = "cora, citeseer, pubmed, reddit or reddit-self-loop"


def register_data_args(parser: ArgumentParser) -> None:
    """Add the option --dataset.

    Args:
        parser: A program's parser of arguments.

    >>> import argparse
    >>> parser = argparse.ArgumentParser()
    >>> dgl.data.register_data_args(parser)
    >>> parser.parse_args(["--dataset", "cora"]).dataset
    'cora'
    """
    parser.add_argument("--dataset", type=str, help=_CHOICES)


def load_data(args: Namespace) -> DGLDataset:
    """The data set that `args.dataset` names.

    Args:
        args: Parsed arguments, whose `dataset` is "cora", "citeseer", "pubmed", or starts with
            "reddit".

    Returns:
        The data set.

    >>> import argparse
    >>> dataset = dgl.data.load_data(argparse.Namespace(dataset="cora"))  # doctest: +SKIP
    """
    if args.dataset in ("cora", "citeseer", "pubmed"):
        return CitationGraphDataset(args.dataset)
    if str(args.dataset).startswith("reddit"):
        return RedditDataset(self_loop="self-loop" in args.dataset)
    raise DGLError(f"load_data: the data set {args.dataset!r} is not {_CHOICES}.")
