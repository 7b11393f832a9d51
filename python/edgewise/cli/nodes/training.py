"""Training of a network, on the whole graph or on sampled blocks."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

import edgewise
from edgewise.cli.choice import Budget, train_until_stale
from edgewise.cli.model_file import Stored
from edgewise.cli.nodes.graph import Known, NodeGraph, Problem, to_torch
from edgewise.cli.nodes.model import NodeModel
from edgewise.cli.nodes.network import Network, message_graph
from edgewise.cli.nodes.surroundings import surroundings
from edgewise.dataloading import DataLoader, NeighborSampler
from edgewise.graph import DGLGraph
from edgewise.sparse import SparseMatrix

_BATCH_SIZE = 256


class Neural(NodeModel):
    """A `Network` of the setting "kind". With "labels", it also gets those around each node."""

    kernels: set[str]  # that ran in training

    def fit(self, problem: Problem, budget: Budget) -> None:
        graph, settings, kind = problem.graph, problem.settings, self.learnt.settings["kind"]
        dense = self.inputs(graph, problem.known)
        usual_dropout = 0.5 if graph.words.nnz else 0.2
        shape = {
            "kind": kind,
            "dense": dense.shape[1],
            "words": graph.words.shape[1],
            "outputs": self.target.width,
            "relations": len(graph.relations),
            "depth": settings.depth or 2,
            "width": settings.width or 64,
            "dropout": usual_dropout if settings.dropout is None else settings.dropout,
        }
        training = Training(self, Network(**shape), problem, dense)
        epochs, patience = settings.epochs or 1000, settings.patience or 50
        self.history = train_until_stale(
            training.network, training.run_epoch, training.validate, epochs, patience, budget, kind
        )
        with edgewise.trace() as trace, torch.no_grad():
            training.validate()
        self.kernels = {f"cpu ({r.isa})" if r.kernel == "cpu" else r.kernel for r in trace.records}
        self.learnt.put("network", Stored.of_module(training.network, **shape))

    def predict(self, graph: NodeGraph, known: Known) -> np.ndarray:
        return self.target.activate(self.apply(graph, known)[0][: graph.predicted])

    def apply(self, graph: NodeGraph, known: Known) -> tuple[Tensor, Tensor]:
        """The outputs and embeddings of all nodes of `graph`, given what is `known`, in float32."""
        stored = self.learnt.part("network")
        network = Network(**stored.settings)
        stored.load_into(network)
        graphs = [message_graph(graph, network.kind)] * len(network.layers)
        words = to_torch(graph.words, graph.device)
        with torch.no_grad():
            return network.to(graph.device).eval()(graphs, self.inputs(graph, known), words)

    def inputs(self, graph: NodeGraph, known: Known, shown: np.ndarray | None = None) -> Tensor:
        """The dense features of `graph`, with the `known` labels that are `shown`."""
        parts = [graph.tensor(graph.dense), graph.degrees]
        if self.learnt.settings["labels"]:
            parts.append(surroundings(graph, known, shown) / 4)
        return torch.cat(parts, 1)


class Training:
    """The epochs of a `model`'s `network` on a `problem`. Validation gets `dense`."""

    def __init__(self, model: Neural, network: Network, problem: Problem, dense: Tensor) -> None:
        graph, settings = problem.graph, problem.settings
        self._model, self._problem, self._dense, self._epoch = model, problem, dense, 0
        self._graphs = [message_graph(graph, network.kind)] * len(network.layers)
        self._dtype = getattr(torch, settings.dtype or "float32")
        self._words = to_torch(graph.words, graph.device).to(dtype=self._dtype)

        # The layers compute in `dtype`, but 16 bits cannot hold Adam's small steps, so the
        # weights are stored wider. Float16 gradients would underflow without scaling.
        self._wide = torch.promote_types(self._dtype, torch.float32)
        self.network = network.to(graph.device, self._wide)
        rate, decay = settings.rate or 0.01, 5e-4 if graph.words.nnz else 1e-5
        self._optimizer = torch.optim.Adam(network.parameters(), rate, weight_decay=decay)
        self._scaler = torch.GradScaler(
            graph.device.type, 2.0**10, enabled=self._dtype == torch.float16
        )

    def run_epoch(self) -> float:
        """Train for one epoch, and return the loss."""
        graph, known, nodes = self._problem.graph, self._problem.known, self._problem.nodes("train")
        dense, is_blind = self._dense, False
        self._epoch += 1
        if self._model.learnt.settings["labels"]:
            # Half of the labels are shown and the others learnt, so no node is told its answer.
            # If there are features, every fourth epoch shows none, as on another graph.
            is_blind = self._epoch % 4 == 0 and bool(graph.dense.size or graph.words.nnz)
            shuffled, half = nodes[torch.randperm(len(nodes)).numpy()], len(nodes) // 2
            shown, nodes = np.split(shuffled, [0 if is_blind else half])
            dense = self._model.inputs(graph, known, np.isin(np.arange(graph.size), shown))

        if fanout := self._problem.settings.fanout:
            sampler = NeighborSampler([fanout] * len(self._graphs))
            seeds = torch.tensor(nodes, device=graph.device)
            batches = DataLoader(
                self._graphs[0], seeds, sampler, batch_size=_BATCH_SIZE, shuffle=True
            )
            losses = []
            for inputs, outputs, blocks in batches:
                words = to_torch(graph.words[inputs.cpu().numpy()], graph.device)
                found = self._outputs(blocks, dense[inputs], words.to(dtype=self._dtype))
                losses.append(self._step(found, outputs.cpu().numpy()))
        else:
            losses = [self._step(self._outputs(self._graphs, dense, self._words)[nodes], nodes)]
        return math.nan if is_blind else sum(losses) / len(losses)  # A blind one's is not alike.

    def validate(self) -> dict[str, float]:
        """The loss on the validation nodes, and for classes the accuracy."""
        target, nodes = self._problem.target, self._problem.nodes("val")
        outputs = self._outputs(self._graphs, self._dense, self._words)[nodes]
        labels = self._problem.y[nodes]
        measured = {"val_loss": float(target.loss(outputs, labels))}
        if target.kind == "classes":
            right = outputs.argmax(1).cpu().numpy() == labels.argmax(1)
            measured["val_accuracy"] = float(right.mean())
        return measured

    def _outputs(self, graphs: Sequence[DGLGraph], dense: Tensor, words: SparseMatrix) -> Tensor:
        weights = {name: w.to(self._dtype) for name, w in self.network.named_parameters()}
        arguments = graphs, dense.to(self._dtype), words
        return torch.func.functional_call(self.network, weights, arguments)[0].to(self._wide)

    def _step(self, outputs: Tensor, nodes: np.ndarray) -> float:
        loss = self._problem.target.loss(outputs, self._problem.y[nodes])
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return loss.item()
