"""Turns facts into findings. Nothing here looks at the machine."""

from collections.abc import Iterable

from edgewise.doctor.facts import Machine, Program
from edgewise.doctor.judge import conflicts, gpus, installation, linking
from edgewise.doctor.report import Finding


def machine(facts: Machine, device: str | None = None) -> list[Finding]:
    """`device` is one that the user means to use."""
    torch = facts["torch"]
    findings = [*installation.imports(facts), *installation.dgl(facts["dgl"])]
    findings += gpus.judge(facts, device)
    if torch is None or torch["cuda"]:
        findings += conflicts.judge(facts["libraries"], torch["loaded"] if torch else [])
    findings += installation.kernels(facts)
    return _worst_first(findings)


def program(facts: Program) -> list[Finding]:
    return _worst_first(linking.judge(facts))


def _worst_first(findings: Iterable[Finding]) -> list[Finding]:
    # Eight GPUs of one kind give one finding, not eight.
    return sorted(
        dict.fromkeys(findings), key=lambda f: ("error", "warning", "note").index(f.level)
    )
