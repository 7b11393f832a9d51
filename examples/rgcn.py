"""Link prediction on FB15k-237 with an R-GCN encoder and a DistMult decoder, after Schlichtkrull
et al. (2018), but small enough for a CPU."""

import argparse

import torch
from torch.nn import functional as F

import dgl
from dgl.nn import RelGraphConv

WIDTH, BLOCKS = 100, 10
EDGES, QUERIES, NEGATIVES = 10_000, 2_500, 700  # triples and entities in a training step
PENALTY = 0.03  # on the cubes of the decoder's vectors (Lacroix et al., 2018)


class Model(torch.nn.Module):
    def __init__(self, num_nodes: int, num_rels: int) -> None:
        super().__init__()
        self.num_rels = num_rels
        self.entities = torch.nn.Parameter(0.03 * torch.randn(num_nodes, WIDTH))
        self.relations = torch.nn.Parameter(0.5 * torch.randn(2 * num_rels, WIDTH))
        self.conv = RelGraphConv(WIDTH, WIDTH, 2 * num_rels, "bdd", BLOCKS)
        # An entity starts as its own vector, and the layer learns what its neighbours add.
        torch.nn.init.eye_(self.conv.loop_weight)
        torch.nn.init.uniform_(self.conv.linear_r.W, -0.03, 0.03)

    def with_inverses(self, triples: torch.Tensor) -> torch.Tensor:
        """Heads, relations and tails, where each triple also stands reversed."""
        inverses = triples.flip(1) + triples.new_tensor([0, self.num_rels, 0])
        return torch.cat([triples, inverses]).T

    def forward(self, triples: torch.Tensor) -> torch.Tensor:
        """Every entity's vector, given the graph of these triples."""
        heads, relations, tails = self.with_inverses(triples)
        g = dgl.graph((heads, tails), num_nodes=len(self.entities))
        return self.conv(g, self.entities, relations, 1 / g.in_degrees()[tails, None])

    def queries(
        self, h: torch.Tensor, heads: torch.Tensor, relations: torch.Tensor
    ) -> torch.Tensor:
        """A candidate tail's score is its dot product with these."""
        return F.embedding(heads, h) * F.embedding(relations, self.relations)


def loss(model: Model, train: torch.Tensor) -> torch.Tensor:
    """The triples to predict are left out of the graph, as the test's will be."""
    order = torch.randperm(len(train))
    h = model(train[order[:EDGES]])
    heads, relations, tails = model.with_inverses(train[order[-QUERIES:]])
    queries = model.queries(h, heads, relations)
    right = (queries * F.embedding(tails, h)).sum(1)
    # Common entities are the rivals that matter, so they are drawn more often, and count for less.
    degrees = train[:, ::2].flatten().bincount(minlength=len(h))
    chances = (NEGATIVES * degrees / degrees.sum()).clamp(max=1)
    drawn = torch.rand_like(chances) < chances
    wrong = torch.addmm(-chances[drawn].log(), queries, h[drawn].T)
    # Each head is also the tail of an inverse, so its cubes count twice.
    cubes = 2 * F.embedding(heads, h).abs().pow(3).sum(1)
    cubes = cubes + F.embedding(relations, model.relations).abs().pow(3).sum(1)
    return (F.softplus(wrong.logsumexp(1) - right) + PENALTY * cubes).mean()


@torch.no_grad()
def filtered_ranks(
    model: Model, train: torch.Tensor, known: torch.Tensor, test: torch.Tensor
) -> torch.Tensor:
    """The rank of each test triple's tail and head among entities that make no known triple."""
    h, count = model.eval()(train), len(model.relations)
    heads, relations, tails = model.with_inverses(known)
    answers = dgl.graph((heads * count + relations, tails), num_nodes=len(h) * count)
    ranks = []
    for heads, relations, tails in model.with_inverses(test).split(200, dim=1):
        scores = model.queries(h, heads, relations) @ h.T
        right, questions = scores.gather(1, tails[:, None]), heads * count + relations
        rows = torch.repeat_interleave(answers.out_degrees(questions))
        scores[rows, answers.out_edges(questions)[1]] = -torch.inf
        ranks.append(1 + len(h) - (scores < right).sum(1))  # ties count against us
    return torch.cat(ranks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", help="where the files are, or are downloaded to")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--test-triples", type=int, help="score only the first so many")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.manual_seed(0)
    dataset = dgl.data.FB15k237Dataset(reverse=False, raw_dir=args.data_dir, verbose=False)
    g = dataset[0].to(args.device)
    known = torch.stack([g.edges()[0], g.edata["etype"], g.edges()[1]], 1)
    train, test = (known[g.edata[f"{split}_mask"].bool()] for split in ("train", "test"))

    model = Model(g.num_nodes(), dataset.num_rels).to(args.device)
    # The layer's weights are shared by all entities, and so take smaller steps than the vectors.
    vectors = {"params": [model.entities, model.relations], "lr": 0.2}
    optimizer = torch.optim.Adagrad([vectors, {"params": model.conv.parameters()}], lr=0.02)
    for step in range(1, args.steps + 1):
        optimizer.zero_grad()
        value = loss(model, train)
        value.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step}: loss {value.item():.3f}", flush=True)
    ranks = filtered_ranks(model, train, known, test[: args.test_triples])
    print(f"MRR {(1 / ranks).mean():.3f}, hits at 10 {(ranks <= 10).float().mean():.3f}")


if __name__ == "__main__":
    main()
