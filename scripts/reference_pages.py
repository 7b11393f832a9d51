"""Writes the pages of the API reference for Sphinx, under the `dgl.` names that people type."""

import inspect
import shutil
from pathlib import Path

from public_api import PACKAGES, Name, members, public_names

GRAPH = "dgl.DGLGraph"  # which has a page of its own


def write_reference(folder: Path) -> list[str]:
    """Write a page for each package into `folder`, and return the pages' names in order."""
    names = sorted(public_names(), key=lambda name: name.path.lower())
    pages: dict[str, list[Name]] = {page: [] for page in (GRAPH, *PACKAGES.split())}
    for name in names:
        pages[GRAPH if name.path == GRAPH else name.path.rpartition(".")[0]].append(name)
    classes = {name.value for name in names if inspect.isclass(name.value)}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for title, listed in pages.items():
        summed_up = list(members(listed[0])) if title == GRAPH else listed
        lines = [title, "=" * len(title), "", ".. autosummary::", "   :nosignatures:", ""]
        lines += [f"   ~{name.path}" for name in summed_up]
        lines += [f"\n{entry(name, classes)}" for name in listed]
        (folder / f"{title}.rst").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return list(pages)


def entry(name: Name, classes: set[type]) -> str:
    """A class leaves out what it inherits from another of the public `classes`."""
    if not inspect.isclass(name.value):
        return f".. autofunction:: {name.path}"
    bases = [base for base in name.value.__mro__[1:] if base in classes]
    lines = [f".. autoclass:: {name.path}"]
    for member in members(name):
        last = member.path.rpartition(".")[2]
        if last == "forward" or not any(is_inherited(name.value, last, base) for base in bases):
            kind = "autoproperty" if isinstance(member.value, property) else "automethod"
            lines.append(f"   .. {kind}:: {last}")
    return "\n\n".join(lines)


def is_inherited(owner: type, name: str, base: type) -> bool:
    return inspect.getattr_static(base, name, None) is inspect.getattr_static(owner, name)
