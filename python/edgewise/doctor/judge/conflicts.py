"""Verdicts on copies of cuDNN and CUDA's libraries that compete with each other."""

import os
from collections.abc import Collection, Iterator

from edgewise.doctor.facts import Library
from edgewise.doctor.report import Finding, Level


def judge(libraries: list[Library], loaded: Collection[str]) -> Iterator[Finding]:
    """`loaded` holds the paths that the loader really chose."""
    by_path: dict[str, Library] = {}
    for library in libraries:
        by_path.setdefault(library["path"], library)
    for name in dict.fromkeys(library["name"] for library in libraries):
        copies = [library for library in by_path.values() if library["name"] == name]
        own = next((copy for copy in copies if copy["source"] == "torch"), None)
        others = [copy for copy in copies if copy["source"] != "torch"]
        stale = [copy for copy in others if own and copy["path"] in loaded and _older(copy, own)]
        if own and stale:
            cause = f"{_where(stale[0])} is loaded in place of torch's own {own['version']}."
            yield Finding("error", "stale-library", cause, _remove(stale))
        elif others and any(_older(a, b) for a in copies for b in copies):
            # The system's folders come after torch's own; the two variables can come before.
            risky = others if own is None else [c for c in others if c["source"] != "system"]
            level: Level = "warning" if risky else "note"
            listed = "; ".join(dict.fromkeys(map(_where, copies)))
            cause = f"The loader can find several versions of {name}: {listed}."
            fix = _remove(risky) if risky else "None needed: torch's own copy comes first."
            if own is None:
                fix = "Keep the version that torch was built with, and remove the others."
            yield Finding(level, "several-libraries", cause, fix)


def _older(a: Library, b: Library) -> bool:
    """Compares major and minor version, as far as both are known."""
    pairs = list(zip(a["version"].split(".")[:2], b["version"].split("."), strict=False))
    return [int(x) for x, _ in pairs] < [int(y) for _, y in pairs]


def _where(library: Library) -> str:
    folder = os.path.dirname(library["path"])
    return f"{library['name']} {library['version']} in {folder} ({library['source']})"


def _remove(copies: list[Library]) -> str:
    steps = []
    for copy in copies:
        folder = os.path.dirname(copy["path"])
        if copy["source"] == "system":
            steps.append(f"Move lib{copy['name']}* out of {folder}, then run `sudo ldconfig`.")
        else:
            entry = copy["path"] if copy["source"] == "LD_PRELOAD" else folder
            steps.append(f"Take {entry} out of {copy['source']}.")
    return " ".join(dict.fromkeys(steps))
