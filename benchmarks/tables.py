"""CPU time and peak memory for reading a table of edges, with numbers and with text as ids."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

META = "dataset_name: d\nnode_data: [file_name: nodes.csv]\nedge_data: [file_name: edges.csv]\n"
IDS = {"numbers": str, "text": lambda i: f"user_{i * 2654435761 % 2**32:08x}"}


def write(folder: Path, kind: str, nodes: int, edges: int) -> None:
    ids = np.array([IDS[kind](i) for i in range(nodes)], dtype=object)
    (folder / "meta.yaml").write_text(META)
    (folder / "nodes.csv").write_text("\n".join(["node_id", *ids]))
    ends = ids[np.random.default_rng(0).integers(nodes, size=(2, edges))]
    with open(folder / "edges.csv", "w") as file:
        file.write("src_id,dst_id\n")
        file.writelines(f"{u},{v}\n" for u, v in zip(*ends, strict=True))


def measure(folder: Path, kind: str, reader: str) -> None:
    from edgewise.cli.edge_table import read_edges
    from edgewise.data._tables import Dialect
    from edgewise.data.csv_dataset import CSVDataset

    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024

    before, start = peak(), time.process_time()
    if reader == "CSVDataset":
        g = CSVDataset(folder, force_reload=True)[0]
    else:
        g = read_edges(folder / "edges.csv", Dialect(), None, None).g
    print(
        f"{reader}, {kind}: {g.num_edges():,} edges in {time.process_time() - start:.1f} CPU s; "
        f"peak {peak() - before} MiB above the imports' {before}; "
        f"graph {g.memory_usage().total // 2**20} MiB"
    )


def apart(function, *arguments) -> None:
    """A process has only one peak."""
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10**6)
    parser.add_argument("--edges", type=int, default=10**7)
    options = parser.parse_args()
    for kind in IDS:
        with tempfile.TemporaryDirectory() as folder:
            apart(write, Path(folder), kind, options.nodes, options.edges)
            for reader in ("commands", "CSVDataset"):
                apart(measure, Path(folder), kind, reader)
