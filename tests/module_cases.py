"""Each layer outside `nn.conv` under each option, with inputs. It also runs on the original DGL."""

import itertools

import torch
from torch.nn import Linear

import dgl
from dgl import nn

# A case is (a function that makes the layer, a function from graph sizes to its arguments).
CASES = {}


def case(layer, inputs, *args, **options):
    """Adds one case for each combination of the listed options."""
    for values in itertools.product(*options.values()):
        chosen = dict(zip(options, values, strict=True))
        name = "-".join([layer.__name__, inputs.__name__, *map(str, (*args, *values))])
        CASES[name] = (lambda chosen=chosen: layer(*args, **chosen), inputs)


def paths(sizes):
    ends = [(torch.arange(n)[:-1], torch.arange(n)[1:]) for n in sizes]
    return dgl.batch([dgl.graph(pair, num_nodes=n) for pair, n in zip(ends, sizes, strict=True)])


def nodes(sizes):
    return paths(sizes), torch.randn(sum(sizes), 4)


def heads(sizes):
    return paths(sizes), torch.randn(sum(sizes), 3, 4)


def nodes_and_weights(sizes):
    return *nodes(sizes), True


def nothing(sizes):
    return ()


def layers(sizes):
    return ([torch.randn(sum(sizes), 4) for _ in range(3)],)


def classes(sizes):
    count = sum(sizes)
    return dgl.add_self_loop(paths(sizes)), torch.arange(count) % 3, torch.arange(count) % 2 == 0


def scores(sizes):
    return paths(sizes), torch.randint(2, (sum(sizes), 3))


def pairs(sizes):
    return torch.randn(sum(sizes), 4), torch.randn(sum(sizes), 4)


def triples(sizes):
    return *pairs(sizes), torch.randint(3, (sum(sizes),))


def square(sizes):
    return len(sizes), max(sizes), max(sizes)


def padding(sizes):
    """True for the keys beyond each graph's nodes."""
    beyond = torch.arange(max(sizes)) >= torch.tensor(sizes).clamp(min=1)[:, None, None]
    return beyond.expand(square(sizes))


def padded(sizes):
    return (torch.randn(len(sizes), max(sizes), 4),)


def biased(sizes):
    return *padded(sizes), torch.randn(*square(sizes), 2), padding(sizes)


def with_pairs(sizes):
    return 4 * padded(sizes)[0], torch.randn(*square(sizes), 3)


def with_masked_pairs(sizes):
    return *with_pairs(sizes), torch.where(padding(sizes), -torch.inf, 0.0)


def degrees(sizes):
    return (torch.randint(6, (2, len(sizes), max(sizes))),)


def one_degree(sizes):
    return (degrees(sizes)[0][0],)


def distances(sizes):
    return (torch.randint(-1, 6, square(sizes)),)


def path_features(sizes):
    return *distances(sizes), torch.randn(*square(sizes), 3, 4)


def points(sizes):
    return (torch.randn(len(sizes), max(sizes), 3),)


def atoms(sizes):
    return *points(sizes), torch.randint(5, (len(sizes), max(sizes)))


def eigenpairs(sizes):
    values, vectors = pairs(sizes)
    values[:2, -1] = torch.nan
    return values, vectors


def gated(transform):
    return nn.GlobalAttentionPooling(Linear(4, 1), Linear(4, 2) if transform else None)


def chained():
    return nn.Sequential(nn.SAGEConv(4, 3, "mean"), nn.WeightAndSum(3))


BOTH = [False, True]
for pool in (nn.SumPooling, nn.AvgPooling, nn.MaxPooling):
    case(pool, nodes)
    case(pool, heads)
case(nn.SortPooling, nodes, k=[1, 4, 9])
case(gated, nodes_and_weights, transform=BOTH)
case(gated, heads, False)
case(nn.WeightAndSum, nodes, 4)
case(nn.Set2Set, nodes, 4, 3, n_layers=[1, 2])
case(nn.SetTransformerEncoder, nodes, 4, 2, 3, 5, 2, block_type=["sab", "isab"], m=[2])
case(nn.SetTransformerDecoder, nodes, 4, 2, 3, 5, n_layers=[0, 2], k=[3])
case(chained, nodes)
case(nn.WeightBasis, nothing, (2, 3), 2, 5)
case(nn.JumpingKnowledge, layers, mode=["cat", "max", "lstm"], in_feats=[4], num_layers=[3])
case(nn.LabelPropagation, classes, 3, 0.8, norm_type=["sym", "row"], normalize=BOTH, reset=BOTH)
case(nn.LabelPropagation, scores, 2, 1.5, clamp=BOTH)
case(nn.EdgePredictor, pairs, op=["dot", "cos", "ele", "cat"], in_feats=[4], out_feats=[None, 2])
case(nn.EdgePredictor, pairs, "cat", 4, 2, True)
case(nn.TransE, triples, 3, 4, p=[1, 2])
case(nn.TransR, triples, 3, 2, 4, p=[1, 2])
case(nn.BiasedMHA, padded, 4, 2)
case(nn.BiasedMHA, biased, 4, 2, bias=BOTH, attn_bias_type=["add", "mul"])
case(nn.GraphormerLayer, biased, 4, 5, 2, attn_bias_type=["add", "mul"], norm_first=BOTH)
case(nn.EGTLayer, with_pairs, 4, 3, 2, 0)
case(nn.EGTLayer, with_masked_pairs, 4, 3, 2, 1, edge_update=BOTH)
case(nn.DegreeEncoder, degrees, 3, 4)
case(nn.DegreeEncoder, one_degree, 3, 4, direction=["in", "out"])
case(nn.SpatialEncoder, distances, 3, 2)
case(nn.PathEncoder, path_features, 3, 4, 2)
case(nn.SpatialEncoder3d, points, 4, 2, 5)
case(nn.SpatialEncoder3d, atoms, 4, 2, 5)
case(nn.LapPosEncoder, eigenpairs, "Transformer", 2, 4, 6, 2, True, 2)
case(nn.LapPosEncoder, eigenpairs, "DeepSet", num_layer=[1, 2, 3], k=[4], dim=[6])
case(nn.LapPosEncoder, eigenpairs, "DeepSet", 2, 4, 6, batch_norm=BOTH, num_post_layer=[1, 3])
