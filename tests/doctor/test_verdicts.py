"""Each verdict, from facts alone."""

import json

import pytest

from edgewise.doctor import Report, judge

NO_DRIVER = {"cuda": 0, "release": None, "gpus": [], "visible": []}
NO_CARD = {**NO_DRIVER, "cards": 0}
CPU_TORCH = {"version": "2.13.0+cpu", "cuda": 0, "architectures": [], "devices": ["cpu"]}
BLIND_TORCH = {"architectures": [], "devices": ["cpu"]}
GPU = {"name": "NVIDIA A100", "capability": 80, "memory": 2**30}
NO_IMAGE = dict.fromkeys(["cuda:0", "cuda:1"], "cudaErrorNoKernelImageForDevice: no kernel image")


def cards(capability):
    both = [{**GPU, "capability": capability}] * 2
    return {"gpus": both, "visible": both}


def cudnn(*copies):
    own = ("9.13.0.50", "/env/nvidia/lib", "torch")
    return [
        {"name": "cudnn", "version": version, "path": f"{folder}/libcudnn.so.9", "source": source}
        for version, folder, source in (own, *copies)
    ]


# The facts that differ from a healthy machine's, the findings, and words that they must hold.
CASES = {
    "healthy": ({}, [], ""),
    "laptop": ({"driver": NO_CARD, "torch": CPU_TORCH}, ["note no-driver"], "None needed"),
    "laptop with pip's default torch": (
        {"driver": NO_CARD, "torch": BLIND_TORCH}, ["note no-driver"], "None needed"),
    "card without a driver": (
        {"driver": NO_DRIVER, "torch": BLIND_TORCH}, ["error no-driver"], "--gpus all"),
    "driver without a card": (
        {"driver": {**NO_CARD, "cuda": 13000, "error": "cuInit gave CUDA_ERROR_NO_DEVICE (100)"},
         "torch": BLIND_TORCH}, ["note no-gpu"], "nvidia-smi"),
    "driver updated without a reboot": (
        {"driver": {"gpus": [], "visible": [], "error": "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH (803)"},
         "torch": BLIND_TORCH}, ["error driver-failed"], "Reboot"),
    "driver 550 under CUDA 13": (
        {"driver": {"cuda": 12040}, "torch": BLIND_TORCH}, ["error driver-too-old"],
        "driver 580 or newer. Or keep the driver: Replace torch with its build for CUDA 12.6"),
    "driver 470 under CUDA 12": (
        {"driver": {"cuda": 11040}, "torch": {**BLIND_TORCH, "cuda": 12010}},
        ["error driver-too-old"], "driver 525"),
    "a newer minor release than the driver's": (
        {"torch": {"cuda": 13020}, "build": {"cuda": 13020}}, [], ""),
    "driver too old for our kernels only": (
        {"driver": {"cuda": 12040}, "torch": {"cuda": 12060}, "build": {"cuda_problems": NO_IMAGE}},
        ["warning driver-too-old-for-kernels"], "CUDA 12 toolkit"),
    "CPU torch beside a GPU": ({"torch": CPU_TORCH}, ["error cpu-only-torch"], "cu130"),
    "CPU torch beside a V100": (
        {"torch": CPU_TORCH, "driver": cards(70)}, ["error cpu-only-torch"], "cu126"),
    "torch cannot start CUDA": (
        {"torch": {**BLIND_TORCH, "cuda_error": "CUDA unknown error"}},
        ["error torch-cuda-failed"], "CUDA unknown error"),
    "torch too new for the GPU": ({"driver": cards(61)}, ["error torch-no-machine-code"], "cu126"),
    "torch too old for the GPU": (
        {"driver": {**cards(120), "cuda": 12080},
         "torch": {"cuda": 12040, "architectures": ["sm_80", "sm_90"]}},
        ["error torch-no-machine-code"], "cu129"),
    "machine code for an earlier minor version": ({"driver": cards(89)}, [], ""),
    "code for one version only": (
        {"driver": cards(103), "torch": {"architectures": ["sm_100a"]}},
        ["error torch-no-machine-code"], "sm_103"),
    "PTX that the driver can compile": (
        {"driver": cards(120), "torch": {"architectures": ["sm_90", "compute_90"]}}, [], ""),
    "built without nvcc": (
        {"build": {"cuda": 0, "cuda_architectures": []}}, ["warning built-without-cuda"], "nvcc"),
    "no machine code of ours": (
        {"driver": cards(100), "build": {"cuda_problems": NO_IMAGE}},
        ["warning no-machine-code"], "CUDAARCHS=100"),
    "our PTX is newer than the driver": (
        {"build": {"cuda": 13020, "cuda_architectures": ["75"], "cuda_problems": NO_IMAGE}},
        ["warning no-machine-code"], "PTX needs a driver for CUDA 13.2"),
    "kernels fail to load for another reason": (
        {"build": {"cuda_problems": {"cuda:1": "cudaErrorDevicesUnavailable: busy"}}},
        ["warning kernels-do-not-load"], "cuda:1: cudaErrorDevicesUnavailable"),
    "ROCm": (
        {"driver": NO_CARD, "torch": {"cuda": 0, "hip": "6.2"}}, ["note portable-device"], "ROCm"),
    "MPS": ({"torch": {"devices": ["cpu", "cuda:0", "mps"]}}, ["note portable-device"], "mps"),
    "one GPU chosen": ({"driver": {"mask": "1", "visible": [GPU]}}, [], ""),
    "the rest cut off on purpose": ({"driver": {"mask": "1,-1,0", "visible": [GPU]}}, [], ""),
    "all GPUs hidden": (
        {"driver": {"mask": "", "visible": []}, "torch": BLIND_TORCH},
        ["warning gpus-hidden"], "unset CUDA_VISIBLE_DEVICES"),
    "a mask past the last GPU": (
        {"driver": {"mask": "0,2", "visible": [GPU]}},
        ["error bad-visible-devices"], "this machine has 2"),
    "stale cuDNN loaded": (
        {"libraries": cudnn(("9.1.0", "/cuda/lib64", "LD_LIBRARY_PATH")),
         "torch": {"loaded": ["/cuda/lib64/libcudnn.so.9"]}},
        ["error stale-library"], "Take /cuda/lib64 out of LD_LIBRARY_PATH"),
    "stale cuDNN on the path": (
        {"libraries": cudnn(("8.9.7", "/cuda/lib64", "LD_LIBRARY_PATH"))},
        ["warning several-libraries"], "cudnn 8.9.7 in /cuda/lib64"),
    "another cuDNN in the system": (
        {"libraries": cudnn(("8.9.7", "/lib", "system"))}, ["note several-libraries"], "first"),
    "a second copy of the same cuDNN": (
        {"libraries": cudnn(("9.13.1", "/cuda/lib64", "LD_LIBRARY_PATH"))}, [], ""),
    "torch's own folder on the path": (
        {"libraries": cudnn(("9", "/env/nvidia/lib", "LD_LIBRARY_PATH"))}, [], ""),
    "torch refuses its cuDNN": (
        {"torch": {"cudnn_error": "cuDNN version incompatibility: PyTorch was compiled against"}},
        ["error cudnn"], "unset LD_LIBRARY_PATH"),
    "DGL installed over us": (
        {"dgl": {"ours": False, "distributions": ["dgl-cu118"]}},
        ["error dgl-shadowed"], "pip uninstall -y dgl-cu118"),
    "DGL installed under us": (
        {"dgl": {"distributions": ["dgl"]}}, ["warning dgl-also-installed"], "pip uninstall"),
    "no stand-in for pip": (
        {"dgl": {"has_stand_in": False}}, ["note no-stand-in"], "./packaging/dgl"),
    "a package pins an old torch": (
        {"dgl": {"pins": ["a requires torch<2.3"]}}, ["warning old-pin"], "--no-deps"),
    "the user's own dgl.py": (
        {"dgl": {"ours": False, "origin": "/project/dgl.py"}}, ["error dgl-shadowed"], "Rename"),
    "DGL uninstalled with our files": (
        {"dgl": {"ours": False, "origin": None}}, ["error dgl-missing"], "--force-reinstall"),
    "no torch": (
        {"torch": None, "build": None, "failures": {"torch": "No module named 'torch'"}},
        ["error torch-import"], "`pip install torch`"),
    "old torch": ({"torch": {"version": "2.3.1+cu121"}}, ["error torch-too-old"], "2.4"),
    "no extension": (
        {"build": None, "failures": {"build": "ImportError: bad ELF header"}},
        ["error extension-import"], "bad ELF header"),
    "a kernel crashes": (
        {"failures": {"cuda:1": "the process crashed"}}, ["error kernel-failed"], "cuda:1"),
    "a wrong result": (
        {"checks": {"cpu": {"kernels": ["cpu"], "difference": 0.1}}}, ["error wrong-result"], ""),
    "a result that is not finite": (
        {"checks": {"cpu": {"kernels": ["cpu"], "difference": None}}}, ["error wrong-result"], ""),
    "no OpenMP": ({"build": {"openmp": False}}, ["note no-openmp"], "a thread pool beside"),
    "a forced instruction set": ({"forced_isa": "baseline"}, ["note isa-forced"], "EDGEWISE_ISA"),
}  # fmt: skip


def change(facts, changes):
    return facts | {
        key: facts[key] | value if isinstance(value, dict) else value
        for key, value in changes.items()
    }


@pytest.mark.parametrize("case", CASES)
def test_verdict(healthy, case):
    changes, expected, words = CASES[case]
    facts = change(healthy, changes)
    report = Report(judge.machine(facts), facts)
    assert [f"{finding.level} {finding.code}" for finding in report.findings] == expected
    assert words in " ".join(f"{finding.cause} {finding.fix}" for finding in report.findings)
    assert report.ok == (not any(code.startswith("error") for code in expected))
    assert str(report).endswith(report.verdict)
    assert judge.machine(json.loads(report.to_json())["facts"]) == report.findings


@pytest.mark.parametrize(
    ("device", "changes", "expected"),
    [
        ("cuda", {}, []),
        ("cuda:1", {}, []),
        ("cuda:2", {}, ["no-such-device"]),
        ("mps", {}, ["no-such-device"]),
        ("cuda:0", {"torch": CPU_TORCH}, ["cpu-only-torch"]),
        ("cuda", {"driver": NO_CARD, "torch": CPU_TORCH}, ["no-driver", "no-such-device"]),
        (
            "cuda:1",
            {"driver": {"mask": "1", "visible": [GPU]}, "torch": {"devices": ["cpu", "cuda:0"]}},
            ["device-hidden"],
        ),
    ],
)
def test_a_device_that_is_asked_for_must_work(healthy, device, changes, expected):
    findings = judge.machine(change(healthy, changes), device)
    assert [(finding.level, finding.code) for finding in findings] == [
        ("error", code) for code in expected
    ]


def test_the_report_shows_driver_gpus_builds_and_instruction_set(healthy):
    text = str(Report([], healthy))
    for fact in ("580.65.06", "cuda:1: NVIDIA A100, sm_80", "2.13.0+cu130", "90-real", "uses avx2"):
        assert fact in text
