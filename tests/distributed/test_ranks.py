import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rank_programs as programs
from dgl.distributed import partition_graph
from rank_programs import launch


def partition(folder, parts, **options):
    partition_graph(programs.plain_graph(), "plain", parts, folder, **options)
    partition_graph(programs.typed_graph(), "typed", parts, folder, part_method="random")
    return folder


@pytest.mark.parametrize(("parts", "ranks"), [(1, 1), (2, 2), (4, 4), (2, 4)])
def test_ranks_agree_with_a_single_process(tmp_path, parts, ranks):
    folder = partition(tmp_path, parts, num_trainers_per_machine=ranks // parts)
    for result in launch(programs.everything, ranks, folder):
        assert result == "passed", result


def test_too_few_ranks_are_refused(tmp_path):
    (result,) = launch(programs.everything, 1, partition(tmp_path, 2))
    assert "has 2 parts, but the number of ranks is 1" in result


def test_training_resumes_from_a_checkpoint_after_a_kill(tmp_path):
    folder = partition(tmp_path, 2)
    (_, want), _ = launch(programs.train_with_checkpoints, 2, folder, None)
    survivor, killed = launch(programs.train_with_checkpoints, 2, folder, 1)
    assert "Rank 0 lost contact with rank 1" in survivor
    assert killed is None
    assert launch(programs.train_with_checkpoints, 2, folder, None) == [(2, want)] * 2


def test_an_optimizer_loads_what_another_number_of_ranks_saved(tmp_path):
    for steps, (parts, ranks) in enumerate([(3, 3), (1, 2), (2, 2)], 1):
        config = partition(tmp_path / str(steps), parts) / "plain.json"
        for rows in launch(programs.adagrad_step, ranks, config, tmp_path / "state"):
            assert rows == pytest.approx([-(steps**-0.5)] * 42), rows


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("raises", "lost contact with rank 0. It ended with an error"),
        ("returns", "Rank 0 has exited while rank 1 waits"),
        ("frozen", "lost contact with rank 0. Nothing came from it for 3 s"),
    ],
)
def test_the_others_learn_why_a_rank_does_not_come(how, message):
    assert message in launch(programs.one_rank_stops, 2, how, timeout=3)[1]


def test_a_rank_may_work_for_longer_than_the_timeout():
    assert launch(programs.one_rank_is_slow, 2, 4, timeout=3) == ["passed"] * 2


def test_a_finished_rank_leaves_none_waiting_in_the_default_group():
    assert "RuntimeError" in launch(programs.one_rank_skips_a_collective, 2)[1]


def test_the_example_learns_under_torchrun():
    script = Path(__file__).parents[2] / "examples" / "distributed" / "train_sage.py"
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    command += ["--local-addr=127.0.0.1", "--nproc-per-node=2", script]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": programs.LOOPBACK}
    printed = subprocess.check_output(command, env=environment, text=True, timeout=600)
    assert float(re.search(r"accuracy ([\d.]+)% on 2 ranks", printed)[1]) > 70
