"""`edgewise train`: its options and what it prints."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

import edgewise


class Dataset(str, Enum):
    karate = "karate"
    cora = "cora"
    citeseer = "citeseer"
    pubmed = "pubmed"


class Model(str, Enum):
    gcn = "gcn"
    sage = "sage"
    gat = "gat"


class Dtype(str, Enum):
    float32 = "float32"
    float64 = "float64"
    float16 = "float16"
    bfloat16 = "bfloat16"


def train(
    dataset: Annotated[Dataset, typer.Option(help="The graph to learn from.")] = Dataset.karate,
    data_dir: Annotated[
        Path | None,
        typer.Option(
            file_okay=False,
            show_default="~/.dgl",
            help="Where the data set's files are, or are downloaded to.",
        ),
    ] = None,
    model: Annotated[Model, typer.Option(help="The kind of network.")] = Model.gcn,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the graph.")] = 200,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="Seeds the weights, dropout and sampling.")
    ] = 0,
    device: Annotated[str, typer.Option(help="cpu, cuda, cuda:1 and so on.")] = "cpu",
    dtype: Annotated[Dtype, typer.Option(help="The type that it computes in.")] = Dtype.float32,
    fanout: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=2**31 - 1,
            show_default="the whole graph",
            help="Train on minibatches, with this many sampled neighbours per node and layer.",
        ),
    ] = None,
) -> None:
    """Train a node classifier, and print its test accuracy and the kernels that it ran on."""
    edgewise._import_api()
    import torch
    from rich.console import Console
    from rich.progress import track

    from edgewise._kernels.devices import require_device
    from edgewise.cli import tasks
    from edgewise.cli.training import Training

    where = require_device(device, "train")
    if where.type == "meta":
        raise typer.BadParameter("meta tensors hold no data to train on.", param_hint="'--device'")
    g = tasks.load(dataset.value, data_dir)
    print(f"Data: {dataset.value}, {g.num_nodes():,} nodes, {g.num_edges():,} edges")
    print(f"Model: {model.value}, {dtype.value} on {where}")

    torch.manual_seed(seed)
    edgewise.seed(seed)
    training = Training(g, model.value, where, getattr(torch, dtype.value), fanout)
    for _ in track(range(epochs), "Training", console=Console(stderr=True)):
        training.run_epoch()
    with edgewise.trace() as trace:
        accuracy = training.test_accuracy()

    paths = {f"cpu ({r.isa})" if r.kernel == "cpu" else r.kernel for r in trace.records}
    print(f"Kernel path: {', '.join(sorted(paths))}")
    print(f"Test accuracy: {accuracy:.1%}")
