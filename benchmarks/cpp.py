"""GCN on Cora in C++ (examples/cpp) and in Python (examples/gcn.py): accuracy and CPU time.

Both draw the same random numbers, so a seed runs the same epochs on either side.
"""

import argparse
import re
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

import dgl

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_program(*command: str) -> tuple[list[float], float]:
    """The accuracy of each seed, and the CPU seconds of the whole process."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = used()
    output = subprocess.check_output(command, text=True)
    return [float(found) for found in re.findall(r"accuracy ([\d.]+)", output)], used() - start


def in_cpp(program: str, g: dgl.DGLGraph, seeds: int) -> tuple[list[float], float]:
    with tempfile.TemporaryDirectory() as folder:
        dgl.save_graphs(path := f"{folder}/cora.bin", [g])
        start_up = run_program(program, "--epochs=1", path)[1]
        scores, seconds = run_program(program, f"--seeds={seeds}", path)
    return scores, seconds - start_up


def in_python(g: dgl.DGLGraph, classes: int, seeds: int) -> tuple[list[float], float]:
    sys.path.insert(0, str(EXAMPLES))
    example = runpy.run_path(str(EXAMPLES / "gcn.py"))
    example["train"](g, classes, 1)
    scores, start = [], time.process_time()
    for seed in range(seeds):
        torch.manual_seed(seed)
        logits = example["train"](g, classes, 200)
        scores.append(100 * example["citation"].accuracy(g, logits, "test"))
    return scores, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="a built train_gcn")
    parser.add_argument("--data-dir", help="where Cora's files are, or are downloaded to")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    dataset = dgl.data.CoraGraphDataset(raw_dir=args.data_dir)
    results = {
        "C++": in_cpp(args.program, dataset[0], args.seeds),
        "Python": in_python(dataset[0], dataset.num_classes, args.seeds),
    }
    for name, (scores, seconds) in results.items():
        mean = statistics.mean(scores)
        print(f"{name:6}  accuracy {mean:.2f}  {seconds / args.seeds:.2f} CPU seconds per run")
    met = results["C++"][1] <= results["Python"][1]
    print(f"The target, no slower than Python, is {'met' if met else 'missed'}.")


if __name__ == "__main__":
    main()
