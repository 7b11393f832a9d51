"""Every kind of draw, under each way to seed, save, borrow and inherit the generators."""

import io
import multiprocessing
from types import SimpleNamespace

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import dgl
from dgl import dataloading, sampling
from dgl.dataloading.negative_sampler import GlobalUniform, Uniform
from edgewise import _keys

NODES = torch.arange(30)
FULL = dgl.graph(tuple(torch.cartesian_prod(NODES, NODES).T))
SPARSE = dgl.graph((NODES, NODES.roll(1)))
UNSEEDED = torch.zeros(0, dtype=torch.int64)


def batches(sampler, **options):
    loader = dataloading.DataLoader(FULL, NODES, sampler, batch_size=15, **options)
    return torch.cat([blocks[0].edata[dgl.EID] for *_, blocks in loader])


# DGL makes these with torch's or numpy's generator, and the others with its own.
LIKE_TORCH = {
    "shuffle": lambda: batches(dataloading.NeighborSampler([-1]), shuffle=True),
    "loader": lambda: batches(dataloading.NeighborSampler([2]), use_prefetch_thread=True),
    "uniform": lambda: Uniform(1)(FULL, NODES)[1],
    "saint": lambda: dataloading.SAINTSampler("node", 15).sample(FULL, 0).ndata[dgl.NID],
}
DRAWS = LIKE_TORCH | {
    "neighbors": lambda: sampling.sample_neighbors(FULL, NODES, 2).edata[dgl.EID],
    "labor": lambda: sampling.sample_labors(FULL, [0], 15)[0].edata[dgl.EID],
    "walk": lambda: sampling.random_walk(FULL, [0], length=20)[0][0],
    "node2vec": lambda: sampling.node2vec_random_walk(FULL, [0], 2, 1, 20)[0],
    "global": lambda: GlobalUniform(1)(SPARSE, NODES)[1],
    "graph": lambda: dgl.rand_graph(30, 20).edges()[0],
}


@pytest.fixture(params=DRAWS)
def draw(request):
    return lambda: tuple(DRAWS[request.param]().tolist())


@pytest.fixture(params=["torch alone", "both"])
def seed(request):
    def seed_all():
        torch.manual_seed(0)
        dgl.seed(0) if request.param == "both" else dgl.random.set_rng_state(UNSEEDED)

    seed_all()
    return seed_all


def test_seeding_again_repeats_a_run(draw, seed):
    run = [draw(), draw()]
    seed()
    assert [draw(), draw()] == run and run[0] != run[1]


def test_dgl_seed_alone_repeats_a_run_whatever_torch_does(draw):
    dgl.seed(5)
    run = [draw(), draw()]
    dgl.seed(5)
    torch.seed()
    assert [draw(), draw()] == run
    dgl.seed(6)
    assert draw() != run[0]


def test_a_borrowed_seed_does_not_rewind_the_training_draws(draw, seed):
    epochs = set()
    for _ in range(3):
        epochs.add(draw())
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(123)
            draw()
    assert len(epochs) == 3


def test_saved_states_resume_a_run(draw, seed):
    def epoch():
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(123)
            evaluation = draw()
        return evaluation, draw()

    epoch()
    torch.save([torch.get_rng_state(), dgl.random.get_rng_state()], file := io.BytesIO())
    rest = [epoch(), epoch()]
    dgl.seed(9)
    states = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    torch.set_rng_state(states[0])
    dgl.random.set_rng_state(states[1])
    assert [epoch(), epoch()] == rest


@pytest.mark.parametrize("name", DRAWS)
def test_after_dgl_seed_torch_rewinds_the_draws_that_it_does_in_dgl(name):
    state = torch.get_rng_state()
    first = DRAWS[name]().tolist()
    assert torch.get_rng_state().equal(state) == (name not in LIKE_TORCH)
    torch.set_rng_state(state)
    assert (DRAWS[name]().tolist() == first) == (name in LIKE_TORCH)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_recomputes_its_own_draws(draw, seed, reentrant):
    seen = []

    def loss(x):
        seen.append(draw())
        return (x * x).sum()

    x = torch.ones(2, requires_grad=True)
    sum(checkpoint(loss, x, use_reentrant=reentrant) for _ in range(2)).backward()
    assert seen[0] != seen[1] and seen[2:] == [seen[1], seen[0]]


def in_child(function):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(False)
    process = context.Process(target=lambda: sender.send(function()))
    process.start()
    assert receiver.poll(30)
    process.join()
    return receiver.recv()


@pytest.mark.parametrize("name", ["uniform", "walk"])
def test_forked_children_draw_their_own_and_repeatably(name, seed):
    def draw():
        return tuple(DRAWS[name]().tolist())

    def run():
        seed()
        draws = [in_child(draw), in_child(draw), draw()]
        return [*draws, in_child(draw), in_child(lambda: in_child(draw))]

    # Forks in a row from one state count as siblings, and an earlier test's may have been the last.
    torch.rand(1)
    in_child(int)
    first = run()
    assert len(set(first)) == 5 and run() == first


@pytest.mark.parametrize("number", [0, 1])
def test_a_child_that_seeds_torch_gets_the_draws_of_that_seed(number):
    def seeded():
        torch.manual_seed(number)
        return [dgl.random.next_key() for _ in range(2)]

    dgl.random.set_rng_state(UNSEEDED)
    torch.rand(1)
    assert in_child(seeded) == in_child(seeded) == seeded()


def test_spawned_workers_that_ran_the_main_modules_seeding_differ(monkeypatch):
    def first_key(worker_seed):
        with monkeypatch.context() as patch:
            dgl.seed(0)
            patch.setattr(_keys, "get_worker_info", lambda: SimpleNamespace(seed=worker_seed))
            return dgl.random.next_key()

    assert first_key(1) == first_key(1) != first_key(2)


def test_one_loader_repeats_an_epoch_when_torch_is_seeded_again(seed):
    sampler = dataloading.LaborSampler([5], batch_dependency=4)
    loader = dataloading.DataLoader(FULL, NODES, sampler, batch_size=10, shuffle=True)

    def epoch():
        return [inputs.tolist() for inputs, _, _ in loader]

    first, second = epoch(), epoch()
    torch.manual_seed(0)
    assert epoch() == first != second


def test_dependent_batches_are_new_in_a_new_loader(seed):
    sampler = dataloading.LaborSampler([5], batch_dependency=4)
    assert batches(sampler).tolist() != batches(sampler).tolist()


def test_a_wrong_state_is_refused():
    with pytest.raises(dgl.DGLError, match="get_rng_state"):
        dgl.random.set_rng_state(torch.get_rng_state())
