"""Sphinx's settings for `make docs`. The sources are the Markdown files and the docstrings."""

import shutil
import sys
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "scripts"))

from reference_pages import write_reference  # noqa: E402

project = html_title = "Edgewise"
root_doc = "README"
include_patterns = ["*.md", "docs/**", "examples/README.md"]
exclude_patterns = [".*", "build"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autosummary_generate = False
napoleon_use_ivar = True
toc_object_entries = (
    False  # Each page starts with a table of them, and they would slow the sidebar.
)

html_theme = "furo"
html_math_renderer = "mathml"
html_show_copyright = html_copy_source = False

# The sidebar. A page that is missing here fails the build.
CONTENTS = {
    "Tutorials": """tutorials/first-model tutorials/own-layer tutorials/link-prediction
        tutorials/graph-classification tutorials/typed-graphs tutorials/large-graphs
        tutorials/serving""",
    "Coming from DGL": "migrating doctor performance glossary ../CHANGELOG",
    "Models": "graphs fusion ops layers modules transforms sparse ../examples/README",
    "Large graphs": "sampling minibatch graphbolt distributed gpu limits",
    "Data": "data csv pyg formats",
    "Without code": "cli cli-links cli-graphs",
    "Production": "serving force-fields cpp",
    "Reference": " ".join(f"reference/{page}" for page in write_reference(ROOT / "docs/reference")),
    "Development": "architecture ../CONTRIBUTING",
}


def add_sidebar(app, name, source):
    if name == root_doc:
        for caption, pages in CONTENTS.items():
            listed = "\n".join(f"docs/{page}" for page in pages.split())
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{listed}\n```\n"


def render_formulas(writer, node):
    """As MathML, which browsers draw themselves, so that the site loads nothing from elsewhere."""
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    for formula in node.astext().strip().split("\n\n"):
        writer.body.append(f"<p>{convert(formula, display=display)}</p>")
    raise nodes.SkipNode


def write_index(app, error):
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.add_html_math_renderer("mathml", (render_formulas, None), (render_formulas, None))
    app.connect("source-read", add_sidebar)
    app.connect("build-finished", write_index)
