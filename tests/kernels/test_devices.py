import warnings

import pytest
import torch

import dgl
from edgewise import _core, _nvidia
from edgewise._kernels import devices
from edgewise._kernels.devices import has_native_kernels, require_device
from edgewise.errors import DGLError, DGLWarning

NO_IMAGE = "cudaErrorNoKernelImageForDevice: no kernel image is available"


@pytest.fixture
def pretend(monkeypatch):
    """Stands in for torch's CUDA side, the driver and our build."""

    def refuse(*args, **kwargs):
        raise RuntimeError("CUDA error: busy\nand a page of advice")

    def machine(cuda="13.0", hip=None, driver=13000, gpus=2, mask=None, built=13000, problem=""):
        build = {"cuda": built, "cuda_architectures": ["90-real"]}
        monkeypatch.setattr(torch, "empty", refuse)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.version, "hip", hip)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 6))
        monkeypatch.setattr(_nvidia, "driver_cuda_version", lambda: driver)
        monkeypatch.setattr(_core, "build_info", lambda: build)
        monkeypatch.setattr(_core, "cuda_problem", lambda index: problem)
        monkeypatch.setattr(devices, "_native", {})
        monkeypatch.setattr(devices, "_warned", set())
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if mask is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", mask)

    return machine


@pytest.mark.parametrize("device", ["cpu", "cpu:0", torch.device("cpu"), "meta"])
def test_a_usable_device_comes_back_as_its_tensors_report_it(device):
    assert require_device(device, "to") == torch.zeros(1, device=device).device


@pytest.mark.parametrize("device", ["gpu", "cuda:x", "", -1, None, 1.5, 10**30])
def test_a_bad_name_is_quoted(device):
    with pytest.raises(DGLError, match=r"^to: .* is not a device.*edgewise doctor") as caught:
        require_device(device, "to")
    assert repr(device) in str(caught.value)


@pytest.mark.parametrize(
    ("machine", "device", "cause"),
    [
        ({"cuda": None}, "cuda", "built without CUDA"),
        ({"driver": 0}, "cuda", "no NVIDIA driver"),
        ({"driver": 12040}, "cuda", "too old.*12.4.*13.0.*driver 580"),
        ({}, "cuda:2", "finds only cuda:0 to cuda:1"),
        ({"gpus": 0}, 0, "finds no GPU"),
        ({"gpus": 1, "mask": "1"}, "cuda:1", "CUDA_VISIBLE_DEVICES='1' leaves only cuda:0"),
        ({"gpus": 0, "mask": ""}, "cuda", "CUDA_VISIBLE_DEVICES='' leaves no GPU"),
        ({}, "cuda:1", "CUDA error: busy. Run"),
    ],
)
def test_an_unusable_gpu_is_explained(pretend, machine, device, cause):
    pretend(**machine)
    with pytest.raises(DGLError, match=f"^to: .*{cause}.*edgewise doctor"):
        require_device(device, "to")


@pytest.mark.parametrize(
    ("machine", "kind", "cause"),
    [
        ({"built": 0}, "cuda", "without nvcc"),
        ({"driver": 12040, "problem": "cudaErrorInsufficientDriver"}, "cuda", "too old"),
        ({"problem": NO_IMAGE}, "cuda", "no machine code for sm_86"),
        ({"problem": "cudaErrorUnknown"}, "cuda", "cudaErrorUnknown"),
        ({"cuda": None, "hip": "6.2"}, "cuda", "ROCm"),
        ({}, "mps", "mps"),
    ],
)
def test_each_reason_for_the_portable_path_is_given_once(pretend, machine, kind, cause):
    pretend(**machine)
    with pytest.warns(DGLWarning, match=cause) as said:
        answers = [has_native_kernels(torch.device(kind, index)) for index in (0, 0, 1)]
    assert answers == [False] * 3
    assert len(said) == 1


def test_native_kernels_come_without_a_warning(pretend):
    pretend()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert has_native_kernels(torch.device("cpu"))
        assert has_native_kernels(torch.device("cuda:1"))


def test_require_device_is_traced_whole():
    def move(x):
        return x.to(require_device("cpu", "to")) + 1

    assert torch.compile(move, fullgraph=True, backend="eager")(torch.ones(1)).item() == 2


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("use_gpu", [lambda g: g.to("cuda"), lambda g: g.pin_memory_()])
def test_a_missing_gpu_is_explained_and_leaves_the_graph_usable(use_gpu):
    g = dgl.graph(([0, 0, 1], [1, 2, 2]))
    g.ndata["x"] = torch.ones(3)
    with pytest.raises(dgl.DGLError, match=r"(driver|without CUDA).*edgewise doctor"):
        use_gpu(g)
    assert g.in_degrees().tolist() == [0, 1, 2]
