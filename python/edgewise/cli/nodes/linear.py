"""Linear models: logistic or ridge regression, with the penalty chosen on the validation nodes."""

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn import functional as F

from edgewise.cli.choice import Budget
from edgewise.cli.nodes.graph import Known, NodeGraph, Problem, to_torch
from edgewise.cli.nodes.model import NodeModel
from edgewise.cli.nodes.surroundings import surroundings, surroundings_for_training

Weights = dict[str, Tensor]
_PENALTIES = (30, 6, 1.2, 0.25, 0.05, 0.01)
_STEPS = 25  # of L-BFGS, for each penalty
_VECTORS, _ITERATIONS = 128, 8
_SHARPNESS = (0.7, 0.85, 1, 1.2, 1.5, 1.9, 2.4, 3)


class Linear(NodeModel):
    """On a node's features, and their sums and means around it.

    With "labels", each of its neighbours has a weight too.
    """

    def fit(self, problem: Problem, budget: Budget) -> None:
        graph, width = problem.graph, self.target.width
        project, inputs = _projection(graph, graph.degrees)
        # Means are shorter than what they average, and sums longer. They are stretched, so that
        # the penalty lets each kind of input count alike. Random weights show by how much.
        probe = project(torch.randn(inputs, 16, device=graph.device)) / 4
        kinds = [probe]
        for mean, totals in zip(graph.means, graph.totals, strict=True):
            kinds += [mean @ probe, totals * (mean @ probe), mean @ (graph.mean @ probe)]
        spread = [float(x[problem.nodes("train")].std(0, correction=0).norm()) for x in kinds]
        self.learnt.settings["stretch"] = [1 / max(s, 0.2) for s in spread]

        shapes = {"features": (inputs, width * len(spread))}
        if self.learnt.settings["labels"]:
            shapes["by_node"] = graph.size, width
        zeros = {"by_node": probe.new_zeros(graph.size, width)}
        weights = _regress(
            problem, lambda w: self._outputs(graph, project, zeros | w), shapes, budget
        )
        self.by_node = weights.pop("by_node", None)
        self.learnt.arrays = weights

    def predict(self, graph: NodeGraph, known: Known) -> np.ndarray:
        w = self.weights(graph, known)
        outputs = self._outputs(graph, _projection(graph, graph.degrees)[0], w) + w["bias"]
        return self.target.activate(outputs[: graph.predicted])

    def _outputs(self, graph: NodeGraph, project: Callable[[Tensor], Tensor], w: Weights) -> Tensor:
        # The weights are applied before the means are taken, when there are few columns left.
        parts = project(w["features"]).split(self.target.width, 1)
        own, *away = (x * s for x, s in zip(parts, self.learnt.settings["stretch"], strict=True))
        for i, mean in enumerate(graph.means):
            near, summed, next_ = away[3 * i : 3 * i + 3]
            sent = torch.cat([near + graph.mean @ next_, summed, w["by_node"]], 1)
            means, sums, nodes = (mean @ sent).chunk(3, 1)
            own = own + means + sums * graph.totals[i] + nodes * graph.neighbours[i].sqrt()
        return own


class Propagation(NodeModel):
    """On a node's features and the training labels around it."""

    def fit(self, problem: Problem, budget: Budget) -> None:
        graph = problem.graph
        around = surroundings_for_training(graph, problem.known, problem.settings.seed)
        project, inputs = _projection(graph, graph.degrees, around)
        shapes = {"features": (inputs, self.target.width)}
        self.learnt.arrays = _regress(problem, lambda w: project(w["features"]), shapes, budget)

    def predict(self, graph: NodeGraph, known: Known) -> np.ndarray:
        w = self.weights(graph, known)
        project, _ = _projection(graph, graph.degrees, surroundings(graph, known))
        return self.target.activate((project(w["features"]) + w["bias"])[: graph.predicted])


class Spectral(NodeModel):
    """On a node's features and its place in a spectral embedding, which shows its communities."""

    def fit(self, problem: Problem, budget: Budget) -> None:
        graph, width = problem.graph, self.target.width
        project, inputs = _projection(graph, graph.degrees)
        places = _spectral_embedding(graph)
        shapes = {"features": (inputs, width), "places": (places.shape[1], width)}
        weights = _regress(
            problem, lambda w: project(w["features"]) + places @ w["places"], shapes, budget
        )
        self.by_node = places.cpu().numpy() @ weights.pop("places")
        self.learnt.arrays = weights

    def predict(self, graph: NodeGraph, known: Known) -> np.ndarray:
        w, is_old = self.weights(graph, known), graph.tensor(known.places >= 0)[:, None]
        # A new node lies among the neighbours that it has in the training graph.
        between = (graph.mean @ w["by_node"]) / (graph.mean @ is_old).clamp(1e-9)
        own = _projection(graph, graph.degrees)[0](w["features"]) + w["bias"]
        outputs = own + w["by_node"] + (1 - is_old) * between
        return self.target.activate(outputs[: graph.predicted])


def _spectral_embedding(graph: NodeGraph) -> Tensor:
    """A row for each node, from the leading eigenvectors of the normalised adjacency."""
    both_ways = graph.merged + graph.merged.T
    degrees = both_ways.sum(1)
    # With the mean degree added, small components do not take up the leading vectors.
    scale = scipy.sparse.diags_array((degrees + (degrees.mean() or 1)) ** -0.5)
    adjacency = to_torch(scipy.sparse.csr_array(scale @ both_ways @ scale), graph.device)
    vectors = torch.randn(graph.size, min(_VECTORS, graph.size // 8 + 1), device=graph.device)
    for _ in range(_ITERATIONS):
        step = adjacency @ vectors  # Adding it again favours the positive eigenvalues.
        vectors = torch.linalg.qr(adjacency @ step + 0.6 * step)[0]
    return 2 * F.normalize(vectors * graph.tensor(degrees > 0)[:, None])


def _projection(graph: NodeGraph, *more: Tensor) -> tuple[Callable[[Tensor], Tensor], int]:
    """The product of the nodes' features and `more` with a matrix, and that matrix's rows."""
    # A row of words has length 1. A row of standardised numbers is brought near to that.
    blocks = [graph.tensor(graph.dense), *more]
    dense = torch.cat([block / math.sqrt(max(block.shape[1], 4)) for block in blocks], 1)
    words = to_torch(graph.words, graph.device)
    sizes = [dense.shape[1], words.shape[1]]

    def project(weight: Tensor) -> Tensor:
        for_dense, for_words = weight.split(sizes)
        return dense @ for_dense + words @ for_words

    return project, sum(sizes)


def _regress(
    problem: Problem,
    outputs: Callable[[Weights], Tensor],
    shapes: dict[str, tuple[int, int]],
    budget: Budget,
) -> dict[str, np.ndarray]:
    """Weights of the `shapes`, and a bias. The penalty is eased for as long as that helps."""
    target, train, val = problem.target, problem.nodes("train"), problem.nodes("val")
    device, labels = problem.graph.device, problem.y[train]
    w = {name: torch.zeros(shape, device=device) for name, shape in shapes.items()}
    w["bias"] = torch.zeros(target.width, device=device)
    terms = len(train) * (target.width if target.kind != "classes" else 1)  # that the loss averages
    least = math.inf
    best: dict[str, np.ndarray] = {}

    for penalty in _PENALTIES:
        parameters = [weight.requires_grad_() for weight in w.values()]
        optimizer = torch.optim.LBFGS(
            parameters, max_iter=_STEPS, history_size=8, line_search_fn="strong_wolfe"
        )

        def objective(penalty: float = penalty) -> Tensor:
            loss = terms * target.loss(outputs(w)[train] + w["bias"], labels)
            loss = loss + penalty / 2 * sum(w[name].square().sum() for name in shapes)
            for weight, gradient in zip(
                w.values(), torch.autograd.grad(loss, [*w.values()]), strict=True
            ):
                weight.grad = gradient.contiguous()
            return loss.detach()

        optimizer.step(objective)
        with torch.no_grad():
            # A penalty makes a model unsure, so its outputs are scaled about their mean.
            found = outputs(w)[val] + w["bias"]
            centre = found.mean(0)
            error, sharpness = min(
                (problem.validation_error(target.activate(centre + s * (found - centre))), s)
                for s in _SHARPNESS
            )
            if error < least or not best:
                best = {name: (sharpness * weight).cpu().numpy() for name, weight in w.items()}
                best["bias"] += ((1 - sharpness) * centre).cpu().numpy()
        if error >= least or not budget.left():
            break
        least = error
    return best
