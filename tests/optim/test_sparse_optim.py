import pytest
import torch
from torch.testing import assert_close

import dgl
from dgl.nn import NodeEmbedding
from dgl.optim import SparseAdagrad, SparseAdam

OPTIMIZERS = [(SparseAdagrad, torch.optim.Adagrad), (SparseAdam, torch.optim.Adam)]


def table(name="nodes"):
    return NodeEmbedding(6, 3, name, init_func=lambda w: torch.arange(18.0).view(6, 3) / 9 + 1)


def train(embedding, optimizer, batches):
    for ids in batches:
        optimizer.zero_grad()
        embedding(torch.tensor(ids)).square().sum().backward()
        optimizer.step()


@pytest.mark.parametrize(("ours", "dense"), OPTIMIZERS)
def test_each_row_follows_its_own_dense_optimizer(ours, dense):
    embedding = table()
    rows = [row.clone().requires_grad_() for row in embedding.weight]
    references = [dense([row], lr=0.1) for row in rows]
    optimizer = ours([embedding], lr=0.1)
    for ids in ([0, 1, 1], [[1, 4], [4, 4]], [0], [1, 2]):
        ids = torch.tensor(ids)
        scales = torch.randn(*ids.shape, 3)
        loss = (embedding(ids).square() * scales).sum()
        optimizer.zero_grad()  # between the forward and backward passes, as many programs have it
        loss.backward()
        optimizer.step()
        for i in ids.unique():
            rows[i].grad = 2 * rows[i].detach() * scales[ids == i].mean(0)
            references[i].step()
    assert_close(embedding.weight, torch.stack(rows).detach())


def test_zero_grad_discards_gradients_and_a_step_uses_them_once():
    embedding = table()
    optimizer = SparseAdagrad([embedding], lr=0.5)
    embedding(torch.tensor([0])).sum().backward()
    optimizer.zero_grad()
    embedding(torch.tensor([1])).sum().backward()
    embedding(torch.tensor([2]))
    optimizer.step()
    optimizer.step()
    assert_close((table().weight - embedding.weight)[:, 0], torch.tensor([0, 0.5, 0, 0, 0, 0]))
    with torch.no_grad():
        embedding(torch.tensor([3]))
    assert embedding.trace == []


@pytest.mark.parametrize("kind", [SparseAdagrad, SparseAdam])
def test_training_resumes_from_a_checkpoint(kind, tmp_path):
    first, second = table(), table()
    optimizer, resumed = kind([first], lr=0.1), kind([second], lr=7.0)
    train(first, optimizer, [[0, 1], [1, 2]])
    torch.save((first.all_get_embedding(), optimizer.state_dict()), tmp_path / "state.pt")
    weight, state = torch.load(tmp_path / "state.pt", weights_only=True)
    second.all_set_embedding(weight)
    resumed.load_state_dict(state)
    train(first, optimizer, [[1, 3]])
    train(second, resumed, [[1, 3]])
    assert torch.equal(first.weight, second.weight)

    other = kind([table("other")], lr=7.0)
    with pytest.raises(dgl.DGLError, match="'other' needs a state"):
        other.load_state_dict(state)
    assert other.param_groups[0]["lr"] == 7.0


def test_half_precision_moments_track_float32():
    narrow, wide = table(), table()
    train(narrow, SparseAdam([narrow], 0.1, dtype=torch.float16), [[0, 1]] * 5)
    train(wide, SparseAdam([wide], 0.1), [[0, 1]] * 5)
    assert narrow.optm_state[1].dtype == torch.float16
    assert_close(narrow.weight, wide.weight, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: table()(torch.tensor([6])), "out of range"),
        (lambda: table()(torch.tensor([-1])), "negative"),
        (lambda: table()(torch.tensor([0.5])), "int32 or int64"),
        (lambda: table().all_set_embedding(torch.ones(3)), "shape"),
        (lambda: SparseAdam([torch.nn.Parameter(torch.ones(1))], 0.1), "NodeEmbedding"),
        (lambda: SparseAdam([table(), table()], 0.1), "distinct names"),
        (lambda: SparseAdam([table()], 0.1, betas=(0.9, 1.0)), "betas"),
        (lambda: SparseAdagrad([table()], float("nan")), "lr"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        call()


def test_moments_in_float16_take_small_gradients():
    embedding = table()
    before, optimizer = embedding.weight.clone(), SparseAdam([embedding], 0.01, dtype=torch.float16)
    for size in (1e-3, 0.0):
        optimizer.zero_grad()
        (embedding(torch.tensor([0])) * size).sum().backward()
        optimizer.step()
    assert 0 < (embedding.weight - before).abs().max() < 0.02
