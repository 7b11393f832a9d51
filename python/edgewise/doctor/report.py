"""The doctor's answer, as objects, as text and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

from edgewise._nvidia import format_version
from edgewise.doctor.facts import Driver, Library, Machine, Program

Level = Literal["error", "warning", "note", "explanation"]


@dataclass(frozen=True)
class Finding:
    """An error is broken; a warning works, but slowly or at risk; a note needs no action."""

    level: Level
    code: str
    cause: str
    fix: str


@dataclass(frozen=True, repr=False)
class Report:
    findings: list[Finding]
    facts: Machine | Program | None = None

    @property
    def ok(self) -> bool:
        return all(finding.level != "error" for finding in self.findings)

    @property
    def verdict(self) -> str:
        if self.facts is None:
            return "The error is a known one." if self.ok else "The error is not a known one."
        if not self.ok:
            return "Broken. Start with the first error above."
        if any(finding.level == "warning" for finding in self.findings):
            return "Working, with the warnings above."
        return "No problems found."

    def to_json(self) -> str:
        return json.dumps({"ok": self.ok, "verdict": self.verdict, **asdict(self)}, indent=2)

    def __repr__(self) -> str:
        blocks = [f"{f.level} [{f.code}]: {f.cause}\n  Fix: {f.fix}" for f in self.findings]
        if self.facts is not None:
            rows = "\n".join(f"{label:<10} {text}" for label, text in _rows(self.facts))
            blocks = [rows, *blocks, f"Verdict: {self.verdict}"]
        return "\n\n".join(blocks)


def _rows(facts: Machine | Program) -> Iterator[tuple[str, str]]:
    if "loads" in facts:
        yield "Program", facts["path"]
        for name, path in facts["loads"].items():
            if name.startswith(("libtorch", "libc10", "libcu")):
                yield "Loads", f"{name}: {path or 'not found'}"
    else:
        yield from _software_rows(facts)
    yield from _driver_rows(facts["driver"])
    yield from _library_rows(facts["libraries"])


def _software_rows(facts: Machine) -> Iterator[tuple[str, str]]:
    torch, build = facts["torch"], facts["build"]
    yield "Edgewise", f"{facts['edgewise']}, Python {facts['python']}, {facts['platform']}"
    if torch is None:
        yield "torch", "does not import"
    else:
        gpu = (
            f"ROCm {torch['hip']}" if torch["hip"] else _cuda(torch["cuda"], torch["architectures"])
        )
        yield "torch", f"{torch['version']}, {gpu}"
    if build is None:
        yield "Build", "does not load"
    else:
        threads = "OpenMP" if build["openmp"] else "no OpenMP"
        gpu = _cuda(build["cuda"], build["cuda_architectures"])
        yield "Build", f"{build['compiler']}, {threads}, {gpu}"
        yield "CPU", f"uses {build['isa']} (can run {', '.join(build['supported_isas'])})"
    for device, check in facts["checks"].items():
        difference = "not finite" if check["difference"] is None else f"{check['difference']:.0e}"
        kernels = " and ".join(check["kernels"])
        yield "Test", f"{device}: {kernels} kernels, difference from plain torch {difference}"


def _cuda(version: int, architectures: list[str]) -> str:
    if not version:
        return "no CUDA"
    return " ".join([f"CUDA {format_version(version)}", *architectures])


def _driver_rows(driver: Driver) -> Iterator[tuple[str, str]]:
    supports = f"{driver['release'] or 'NVIDIA'}, for CUDA up to {format_version(driver['cuda'])}"
    yield "Driver", supports if driver["cuda"] else "no NVIDIA driver"
    for index, gpu in enumerate(driver["visible"]):
        memory = f"{gpu['memory'] / 2**30:.0f} GiB"
        yield "GPU", f"cuda:{index}: {gpu['name']}, sm_{gpu['capability']}, {memory}"
    if hidden := len(driver["gpus"]) - len(driver["visible"]):
        yield "GPU", f"{hidden} hidden by CUDA_VISIBLE_DEVICES={driver['mask']!r}"
    elif not driver["gpus"]:
        yield "GPU", f"{driver['cards']} on the PCI bus, none usable" if driver["cards"] else "none"


def _library_rows(libraries: list[Library]) -> Iterator[tuple[str, str]]:
    texts = (f"{lib['name']} {lib['version']} ({lib['source']})" for lib in libraries)
    if libraries:
        yield "Libraries", ", ".join(dict.fromkeys(texts))
