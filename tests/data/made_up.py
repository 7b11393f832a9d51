"""Small made-up raw files for every built-in data set, laid out as DGL unpacks them.

This also runs under the original DGL, for the differential suite.
"""

import gzip
import hashlib
import importlib
import json
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import io, sparse

import dgl

MIRROR = "https://data.dgl.ai/dataset/"  # only ever hashed, for DGL's folder names
N = 12


def home(name, url):
    return f"{name}_{hashlib.sha1(url.encode()).hexdigest()[:8]}"


def mirrored(name, archive=None):
    return home(name, MIRROR + (archive or f"{name}.zip"))


def dropbox(name, path):
    space = "\n" + " " * 12
    return home(name, f"{space}https://www.dropbox.com/s/{path}?dl=1{space}")


def lines(rows, separator=" "):
    rows = (row if isinstance(row, list | tuple | np.ndarray) else [row] for row in rows)
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def matrix(r, count=N, share=0.3):
    """Each node has an edge to the next, and some more."""
    dense = (r.rand(count, count) < share) | np.eye(count, k=1, dtype=bool)
    return sparse.csr_matrix(dense.astype(np.float32))


def numbers(r, *shape):
    return r.randn(*shape).round(3)


def tu(r, without=()):
    edges = [(2, 1), (1, 2), (1, 3), (3, 1), (5, 4), (4, 5), (8, 6), (6, 8), (7, 6), (6, 7)]
    parts = {
        "A": edges,
        "graph_indicator": [1, 1, 1, 2, 2, 3, 3, 3],
        "graph_labels": [1, -1, 1],
        "graph_attributes": [0.5, 1.5, -2.0],
        "node_labels": [1, 2, 4, 1, 1, 2, 2, 4],
        "node_attributes": numbers(r, 8, 2),
        "edge_labels": r.randint(1, 3, 10),
        "edge_attributes": numbers(r, 10, 3),
    }
    return {f"TOY_{k}.txt": lines(v, ", ") for k, v in parts.items() if k not in without}


def gin(r):
    return {"TOY.txt": "2\n3 2\n7 2 1 2\n40 1 0\n7 1 0\n2 0\n9 1 1\n7 1 0\n"}


def triples(r):
    files = {"entities.dict": [(i, f"/m/{i}") for i in range(N)]}
    files["relations.dict"] = [(i, f"r{i}") for i in range(3)]
    for part in ("train", "valid", "test"):
        files[f"{part}.txt"] = [
            (f"/m/{i}", f"r{r.randint(3)}", f"/m/{r.randint(N)}") for i in range(N)
        ]
    return {name: lines(rows, "\t") for name, rows in files.items()}


def geom_gcn(r, name):
    nodes = [
        (i, ",".join(map(str, r.randint(0, 2 + 3 * (name == "actor"), 4))), i % 5)
        for i in (r.permutation(N) if name == "actor" else range(N))
    ]
    files = {
        "out1_node_feature_label.txt": lines([("node_id", "feature", "label"), *nodes], "\t"),
        "out1_graph_edges.txt": lines([("node_id",) * 2, *np.transpose(matrix(r).nonzero())], "\t"),
    }
    for i in range(10):
        parts = r.randint(3, size=N)
        masks = {f"{p}_mask": np.uint8(parts == j) for j, p in enumerate(("train", "val", "test"))}
        files[f"{name}_split_0.6_0.2_{i}.npz"] = masks
    return files


def heterophilous(r, name):
    arrays = {f"{part}_masks": r.rand(10, N) < 0.5 for part in ("train", "val", "test")}
    arrays |= {"node_features": np.float32(numbers(r, N, 3)), "node_labels": np.arange(N) % 3}
    return {f"{name}.npz": {"edges": np.int64(matrix(r).nonzero()).T, **arrays}}


def gnn_benchmark(r, name):
    arrays = {"labels": np.arange(N) % 3, "idx_to_node": np.array({0: "a"})}
    for key in ("adj", "attr"):
        each = matrix(r)
        arrays |= {f"{key}_{p}": getattr(each, p) for p in ("data", "indices", "indptr", "shape")}
    return {f"{name}.npz": arrays}


def reddit(r, name):
    data = {"feature": numbers(r, N, 3), "label": np.arange(N), "node_types": r.randint(1, 4, N)}
    return {f"{name}_graph.npz": matrix(r).tocoo(), "reddit_data.npz": data}


def graphsaint(r, several):
    classes = {int(i): r.randint(2, size=4).tolist() if several else int(i % 3) for i in range(N)}
    return {
        "adj_full.npz": matrix(r),
        "feats.npy": numbers(r, N, 3),
        "class_map.json": classes,
        "role.json": {"tr": [5, 0, 1, 2], "va": [3, 4], "te": [*range(6, N)]},
    }


def wikics(r):
    data = {f"{p}_masks": (r.rand(20, N) < 0.5).tolist() for p in ("train", "val", "stopping")}
    data |= {"features": numbers(r, N, 3).tolist(), "labels": [i % 3 for i in range(N)]}
    data |= {"test_mask": (r.rand(N) < 0.5).tolist(), "links": matrix(r).tolil().rows.tolist()}
    return {"data.json": data}


def ppi(r):
    files = {}
    for mode, ids, directed in (("train", range(1, 21), True), ("valid", (21, 22), False)):
        count = 3 * len(ids)
        pairs = [(i + u, i + v) for i in range(0, count, 3) for u, v in ((2, 0), (0, 1), (1, 1))]
        links = [{"source": u, "target": v} for u, v in pairs]
        data = {"directed": directed, "multigraph": False, "graph": {}, "links": links}
        # Newer releases of networkx look for the links under another name.
        data |= {"nodes": [{"id": i} for i in range(count)], "edges": links}
        files[f"{mode}_graph.json"] = data
        files[f"{mode}_feats.npy"] = numbers(r, count, 2)
        files[f"{mode}_labels.npy"] = r.randint(2, size=(count, 4))
        files[f"{mode}_graph_id.npy"] = np.repeat(ids, 3)
    return files


def fraud(r, file, count, relations):
    variables = {
        "features": sparse.csc_matrix(numbers(r, count, 2)),
        "label": r.randint(2, size=count) * 1.0,
    }
    for name in relations:
        ends = np.c_[r.randint(count, size=(2, 20)), [count - 1, 0]]
        variables[f"net_{name}"] = sparse.csc_matrix((np.ones(21), ends), (count, count))
    return {file: variables}


def fake_news(r):
    return {
        "A.txt": lines([(0, 2), (0, 1), (3, 4), (5, 6), (6, 7)], ", "),
        "node_graph_id.npy": np.array([0, 0, 0, 1, 1, 2, 2, 2]),
        "graph_labels.npy": np.array([0.0, 1.0, 1.0]),
        "new_profile_feature.npz": sparse.csr_matrix(numbers(r, 8, 3)),
        **{f"{part}_idx.npy": np.array([i]) for i, part in enumerate(("val", "train", "test"))},
    }


def stored(r, file):
    graphs = [dgl.from_scipy(matrix(r, count)) for count in (3, 5)]
    for g in graphs:
        g.ndata["feat"] = torch.arange(g.num_nodes())
    return {file: (graphs, {"g_label": torch.tensor([0.5, 2.0])})}


def events(r, step):
    times = np.r_[-1, step * np.array([2, 2, 3, 5, 5]) + 1]
    return {"valid.txt": lines(np.c_[r.randint(N, size=(6, 3)), times, [0] * 6], "\t")}


def bitcoin(r):
    rows = [(1 + i, r.randint(1, N), r.randint(-10, 11), 1.3e9 + 5e5 * i + 0.5) for i in range(9)]
    return {"bitcoinotc.csv": lines(rows, ",")}


def qm7b(r):
    coulomb = np.zeros((2, 5, 5))
    coulomb[0, :3, :3], coulomb[1, :4, :4] = 1 + r.rand(3, 3), 1 + r.rand(4, 4)
    return {"qm7b.mat": {"X": coulomb, "T": numbers(r, 2, 14)}}


def qm9(r):
    atoms = {
        "N": np.array([3, 4]),
        "R": np.arange(7)[:, None] + numbers(r, 7, 3) / 10,
        "Z": r.randint(1, 9, 7),
    }
    return {"qm9_eV.npz": {**atoms, "mu": numbers(r, 2), "gap": numbers(r, 2)}}


def qm9_edge(r):
    sizes = {
        "n_node": [2, 3],
        "n_edge": [2, 4],
        "src": [0, 1, 0, 1, 1, 2],
        "dst": [1, 0, 1, 0, 2, 1],
    }
    shapes = {"node_attr": (5, 11), "node_pos": (5, 3), "edge_attr": (6, 4), "targets": (2, 19)}
    return {"qm9_edge.npz": sizes | {name: numbers(r, *shape) for name, shape in shapes.items()}}


def cora_binary(r):
    return {
        "graphs.txt": "graph 0\n0 1\n1 2\n2 0\ngraph 1\n1 0\n0 1\n",
        "labels.txt": "graph 0\n0\n1\n1\ngraph 1\n1\n0\n",
        "pmpds.pkl": [matrix(r, 3).tocoo(), matrix(r, 2).tocoo()],
    }


def ba2motif(r):
    matrices = np.stack([matrix(r, 5).toarray() for _ in range(2)])
    return {"BA-2motifs.pkl": (matrices, numbers(r, 2, 5, 3), np.eye(2))}


def sst(r):
    trees = "(3 (2 It) (4 (2 (2 is) (2 unheard-of)) (3 Good)))\n(1 (0 bad) (2 .))\n"
    return {"vocab.txt": "it\nis\ngood\nbad\n.\n", "train.txt": trees, "dev.txt": trees}


TYPE = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"


def rdf(file, statements, labelled, columns):
    def table(rows):
        return lines([("a", "b", "c"), *([(e, 1, y)[i] for i in columns] for e, y in rows)], "\t")

    return {
        file: lines((*statement, ".") for statement in statements),
        "trainingSet.tsv": table([(labelled[1], "x"), (labelled[0], "y")]),
        "testSet.tsv": table([(labelled[2], "x")]),
    }


def aifb(r):
    site, onto = "http://www.aifb.uni-karlsruhe.de/", "http://swrc.ontoware.org/ontology#"
    people = [f"{site}Personen/viewPersonOWL/id{i}instance" for i in (7, 10, 3, 5)]
    paper, group = f"<{site}Publikationen/view/id1>", f"<{site}Forschungsgruppen/view/id2>"
    statements = [(paper, f"<{onto}author>", f"<{person}>") for person in people]
    statements += [(f"<{person}>", f"<{onto}affiliation>", group) for person in people]
    statements += [(f"<{people[0]}>", TYPE, f"<{onto}Person>"), (paper, LABEL, '"A title"')]
    statements += [
        (group, f"<{onto}publishes>", paper),
        (group, f"<{onto}employs>", f"<{people[1]}>"),
    ]
    statements += [(group, f"<{onto}name>", '"A title"'), ("_:b", LABEL, '"x"')]
    return rdf("aifb.n3", statements, people, (0, 1, 2))


def mutag(r):
    base = "http://dl-learner.org/carcinogenesis#"
    rows = [f"d{i} hasBond bond{i}" for i in (2, 10, 1)]
    rows += ["bond1 inBond d1_1", "d1 hasAtom d1_1", "d2 hasStructure ring-1", "d1 isMutagenic d2"]
    statements = [[f"<{base}{word}>" for word in row.split()] for row in rows]
    statements += [(f"<{base}{name}>", TYPE, f"<{base}Thing>") for name in ("d1", "ring-1")]
    statements += [(f"<{base}d1_1>", f"<{base}charge>", '"0.5"'), (f"<{base}d2>", LABEL, '"two"')]
    return rdf("mutag.nt", statements, [f"{base}d{i}" for i in (1, 2, 10)], (0, 1, 2))


def bgs(r):
    site = "http://data.bgs.ac.uk/"
    rocks = [f"{site}id/Lexicon/NamedRockUnit/{name}" for name in "CAB"]
    theme, first = f"<{site}id/Lexicon/Theme/T>", f"<{rocks[0]}>"
    statements = [(f"<{rock}>", f"<{site}ref/Lexicon/hasTheme>", theme) for rock in rocks]
    statements += [(first, f"<{site}ref/Lexicon/hasLithogenesis>", theme), (first, LABEL, '"x"')]
    statements += [(first, TYPE, theme), (first, TYPE, f"<{site}ref/Lexicon/NamedRockUnit>")]
    statements += [
        (first, f"<{site}ref/short>", theme),
        (first, TYPE, f"<{site}ref/CurrentStatus/a/b>"),
    ]
    return rdf("bgs.nt", statements, rocks, (1, 0, 2))


def am(r):
    base = "http://purl.org/collections/nl/am/"
    rows = [f"proxy-{i} maker p-{i % 2}" for i in (2, 10, 1)]
    rows += ["proxy-1 material t-1", "proxy-2 objectCategory t-1", "proxy-2 unit a-b-c"]
    statements = [[f"<{base}{word}>" for word in row.split()] for row in rows]
    statements += [(f"<{base}p-1>", TYPE, f"<{base}Person>"), (f"<{base}p-1>", LABEL, '"x"')]
    statements += [(f"<{base}proxy-1>", f"<{base}dimension>", "_:b")]
    return rdf("am.nt", statements, [f"{base}proxy-{i}" for i in (1, 2, 10)], (0, 1, 2))


def superpixels(r, stem, channels):
    images = [(np.float32(r.rand(n, channels)), np.float32(28 * r.rand(n, 2))) for n in (14, 11, 5)]
    return {f"superpixels/{stem}_test.pkl": (np.int32([3, 1, 4]), images)}


def segmentation(r):
    def image(labels):
        ends = torch.tensor(np.int64(matrix(r, len(labels)).nonzero()))
        nodes, edges = torch.tensor(r.rand(len(labels), 14)), torch.tensor(r.rand(ends.shape[1], 2))
        return nodes, edges, ends, torch.tensor(labels)

    folder = "slic_compactness_30/edge_wt_region_boundary"
    return {f"{folder}/val.pickle": [image([0, 11, 13, 90]), image([27, 31, 2])]}


def chain(smiles):
    """In place of OGB's chemistry: each letter is an atom, bound to the next."""
    atoms = np.int64([[ord(letter)] for letter in smiles])
    bonds = np.int64([range(len(atoms) - 1), range(1, len(atoms))])
    return {"node_feat": atoms, "edge_index": bonds, "edge_feat": bonds.T, "num_nodes": len(atoms)}


def peptides(r, table, split):
    names = [f"{kind}_{x}" for kind in ("Inertia_mass", "Inertia_valence", "length") for x in "abc"]
    rows = [["smiles", "labels", *names, "Spherocity", "Plane_best_fit"]]
    rows += [
        [s, f'"{r.randint(2, size=10).tolist()}"', *numbers(r, 11)] for s in ("CC", "CNO", "NO")
    ]
    parts = {"train": np.array([2]), "val": np.array([0]), "test": np.array([1])}
    return {
        f"peptide_{table}_dataset.csv.gz": lines(rows, ","),
        f"splits_random_stratified_peptide{split}.pickle": parts,
    }


def movielens(r, name):
    """Film 3 has no rating."""
    ratings = [(u, m, r.randint(1, 6), 9) for m in (4, 1, 2, 5) for u in (1, 2, 3)]
    files = {"movie_feat.pkl": torch.tensor(np.float32(numbers(r, 4, 3)))}
    if name == "ml-100k":
        films = [(i, "A film (1995)", "01-Jan-1995", "", "", *[0] * 19) for i in range(1, 6)]
        users = [(i, 20 + i, "FM"[i % 2], "writer", 1) for i in (1, 2, 3)]
        files |= {"u.item": lines(films, "|"), "u.user": lines(users, "|")}
        return files | {"u1.base": lines(ratings[:8], "\t"), "u1.test": lines(ratings[8:], "\t")}
    films = [(i, "A film (1995)", "Drama|War") for i in range(1, 6)]
    users = [(i, "FM"[i % 2], 20 + i, (0, 1, 0, 0)[i], 1) for i in (1, 2, 3)]
    tables = {"movies.dat": films, "users.dat": users, "ratings.dat": ratings}
    return files | {file: lines(rows, "::") for file, rows in tables.items()}


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".gz":
            path.write_bytes(gzip.compress(content.encode()))
        elif isinstance(content, str):
            path.write_text(content)
        elif sparse.issparse(content):
            sparse.save_npz(path, content)
        else:
            _WRITERS[path.suffix](path, content)


_WRITERS = {
    ".npz": lambda path, arrays: np.savez(path, **arrays),
    ".npy": np.save,
    ".mat": io.savemat,
    ".json": lambda path, value: path.write_text(json.dumps(value)),
    ".bin": lambda path, content: dgl.save_graphs(str(path), *content),
    ".pkl": lambda path, value: path.write_bytes(pickle.dumps(value)),
    ".pickle": lambda path, value: path.write_bytes(pickle.dumps(value)),
}


class Case(NamedTuple):
    kind: str  # the class in dgl.data
    folder: str
    contents: tuple  # a function that gives the files, and its arguments
    options: dict

    def files(self):
        return self.contents[0](np.random.RandomState(0), *self.contents[1:])

    def write(self, root):
        write(Path(root, self.folder), self.files())
        return self

    def load(self, root, **options):
        kind = getattr(dgl.data, self.kind, None)
        kind = kind or getattr(importlib.import_module("dgl.data.lrgb"), self.kind)
        return kind(raw_dir=str(root), **self.options | options)


def _cases():
    def case(kind, folder, *contents, **options):
        return Case(kind if kind == "CoraBinary" else f"{kind}Dataset", folder, contents, options)

    toy = home("TOY", "https://www.chrsmrrs.com/graphkerneldatasets/TOY.zip") + "/TOY"
    yield case("TU", toy, tu, name="TOY")
    yield case("TU", toy, tu, ["graph_labels", "edge_attributes"], name="TOY")
    yield case("LegacyTU", toy, tu, name="TOY")
    yield case("LegacyTU", toy, tu, ["node_attributes"], name="TOY", max_allow_node=2)
    yield case("LegacyTU", toy, tu, ["node_attributes", "node_labels"], name="TOY", hidden_size=3)
    for flag in (False, True):
        options = {"name": "TOY", "self_loop": flag, "degree_as_nlabel": flag}
        yield case("GIN", "GINDataset/dataset/TOY", gin, **options)
        name = "reddit_self_loop" if flag else "reddit"
        yield case("Reddit", mirrored(name), reddit, name, self_loop=flag)
        yield case(
            "Yelp" if flag else "Flickr",
            mirrored("yelp" if flag else "flickr"),
            graphsaint,
            flag,
            reorder=flag,
        )
    for kind, name in (("FB15k237", "FB15k-237"), ("FB15k", "FB15k"), ("WN18", "wn18")):
        yield case(kind, mirrored(name, f"{name}.tgz"), triples, reverse=kind != "FB15k")
    for kind in ("Chameleon", "Squirrel", "Cornell", "Texas", "Wisconsin", "Actor"):
        yield case(kind, mirrored(kind.lower()), geom_gcn, kind.lower())
    yandex = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data/"
    for name in ("roman_empire", "amazon_ratings", "minesweeper", "tolokers", "questions"):
        kind = name.title().replace("_", "")
        yield case(kind, home(name, f"{yandex}{name}.npz"), heterophilous, name)
    for name in (
        "cora_full",
        "coauthor_cs",
        "coauthor_physics",
        "amazon_co_buy_computer",
        "amazon_co_buy_photo",
    ):
        kind = name.title().replace("_", "").replace("Cs", "CS")
        yield case(kind, mirrored(name), gnn_benchmark, name)
    yield case("WikiCS", mirrored("wiki_cs"), wikics)
    yield case("PPI", mirrored("ppi"), ppi)
    yield case("LegacyPPI", mirrored("ppi"), ppi, mode="valid")
    yield case(
        "FraudYelp",
        mirrored("yelp", "FraudYelp.zip"),
        fraud,
        "YelpChi.mat",
        30,
        ("rsr", "rtr", "rur"),
    )
    amazon = mirrored("amazon", "FraudAmazon.zip"), fraud, "Amazon.mat", 3330, ("upu", "usu", "uvu")
    yield case("FraudAmazon", *amazon, random_seed=1, train_size=0.5, val_size=0.3)
    news = mirrored("politifact", "FakeNewsPOL.zip")
    yield case("FakeNews", news, fake_news, name="politifact", feature_name="profile")
    yield case("ZINC", mirrored("zinc", "ZINC12k.zip"), stored, "ZincDGL_train.bin")
    yield case("PATTERN", mirrored("pattern", "SBM_PATTERN.zip"), stored, "SBM_PATTERN_train.bin")
    yield case("CLUSTER", mirrored("cluster", "SBM_CLUSTER.zip"), stored, "CLUSTER_train.bin")
    yield case("GDELT", mirrored("GDELT", "gdelt.zip"), events, 15, mode="valid")
    yield case("ICEWS18", mirrored("ICEWS18", "icews18.zip"), events, 24, mode="valid")
    snap = "https://snap.stanford.edu/data/soc-sign-bitcoinotc.csv.gz"
    yield case("BitcoinOTC", home("bitcoinotc", snap), bitcoin)
    yield case("QM7b", ".", qm7b)
    yield case("QM9", ".", qm9, label_keys=["gap", "mu"], cutoff=4.0)
    yield case("QM9Edge", ".", qm9_edge)
    yield case("QM9Edge", ".", qm9_edge, label_keys=["gap", "mu"])
    yield case("CoraBinary", mirrored("cora_binary"), cora_binary)
    yield case("BA2Motif", ".", ba2motif)
    yield case("SST", mirrored("sst"), sst, mode="dev")
    for files in (aifb, mutag, bgs, am):
        name = f"{files.__name__}-hetero"
        folder = mirrored(name, f"rdf/{name}.zip")
        yield case(files.__name__.upper(), folder, files, insert_reverse=files is not bgs)
    images = dropbox("Superpixel", "y2qwa77a0fxem47/superpixels.zip")
    yield case("MNISTSuperPixel", images, superpixels, "mnist_75sp", 1, split="test")
    yield case(
        "CIFAR10SuperPixel", images, superpixels, "cifar10_150sp", 3, split="test", use_feature=True
    )
    for kind, name, link in (
        ("VOC", "PascalVOC-SP", "8x722ai272wqwl4"),
        ("COCO", "COCO-SP", "r6ihg1f4pmyjjy0"),
    ):
        folder = dropbox(name, f"{link}/{kind.lower()}_superpixels_edge_wt_region_boundary.zip")
        yield case(f"{kind}Superpixels", folder, segmentation, split="val")
    for kind, name, link, table, split in (
        ("Structural", "struc", "464u3303eu2u4zp", "structure", "_structure"),
        ("Functional", "func", "ol2v01usvaxbsr8", "multi_class", ""),
    ):
        folder = dropbox(f"Peptides-{name}", f"{link}/peptide_{table}_dataset.csv.gz")
        yield case(f"Peptides{kind}", folder, peptides, table, split, smiles2graph=chain)
    yield case("MovieLens", "ml-100k", movielens, "ml-100k", name="ml-100k", valid_ratio=0.25)
    for name in ("ml-1m", "ml-10m"):
        yield case("MovieLens", name, movielens, name, name=name, valid_ratio=0.2, test_ratio=0.3)


CASES = {f"{i:02}-{case.kind}": case for i, case in enumerate(_cases())}


def first(kind):
    return next(case for case in CASES.values() if case.kind == kind)
