"""Writes the API reference, a page for each public package, to the folder that is named."""

import importlib
import inspect
import sys
from pathlib import Path

from pdoc import doc, render

PACKAGES = "data dataloading distributed function geometry nn ops optim sampling sparse utils"
PAGES = ["edgewise", *(f"edgewise.{name}" for name in PACKAGES.split())]


def is_listed(value):
    if inspect.ismodule(value):
        return value.__name__ in PAGES
    return not callable(value) or getattr(value, "__module__", "").startswith("edgewise")


def documented(name):
    """All that a package offers, whichever of our modules or base classes defines it."""
    package = importlib.import_module(name)
    names = getattr(package, "__all__", None) or [n for n in dir(package) if n[0] != "_"]
    package.__all__ = [n for n in names if is_listed(getattr(package, n))]
    page = doc.Module(package)
    for each in page.classes:
        each.own_members = [
            member
            for member in each.members.values()
            if member.taken_from[0].startswith("edgewise")
        ]
    return page


def main():
    folder = Path(sys.argv[1])
    render.configure(show_source=False)
    pages = {name: documented(name) for name in PAGES}
    files = {
        f"{name.replace('.', '/')}.html": render.html_module(pages[name], pages) for name in PAGES
    }
    files |= {"index.html": render.html_index(pages), "search.js": render.search_index(pages)}
    (folder / "edgewise").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
