"""Sphinx's settings for scripts/build-site, which lays out the folders that they name."""

# Sphinx is not installed for the lint, so its objects have no types here.
# ruff: noqa: ANN401

import builtins
import re
from importlib import import_module
from typing import Any

project = "Plait"
copyright = "2026, the Plait authors"
root_doc = "README"
extensions = ["myst_parser", "breathe", "sphinx.ext.autodoc", "autoapi.extension"]

myst_heading_anchors = 4
smartquotes = False
default_role = "literal"

breathe_projects = {"plait": "../xml"}
breathe_default_project = "plait"
breathe_show_include = False
breathe_domain_by_extension = {"h": "c"}
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100

autoapi_dirs = ["../stubs"]
autoapi_generate_api_docs = False
autodoc_member_order = "bysource"
add_module_names = False
autoclass_content = "both"

html_theme = "furo"
html_title = "Plait"
html_static_path = html_css_files = ["site.css"]
html_search_scorer = "search.js"
html_copy_source = False
html_show_sphinx = False


def escape_docstring(*arguments: Any) -> None:
    """Docstrings are plain text, in which |x| is no markup."""
    lines = arguments[-1]
    lines[:] = [re.sub(r"[|*]", r"\\\g<0>", line) for line in lines]


def unlink_builtins(_: Any, tree: Any) -> None:
    """Otherwise the type `bytes` would link to a property of that name."""
    for link in list(tree.findall(import_module("sphinx.addnodes").pending_xref)):
        if link.get("refdomain") == "py" and hasattr(builtins, link["reftarget"]):
            link.replace_self(link.children)


def name_anonymous_enums(_: Any, tree: Any) -> None:
    """Otherwise a page's contents would list them under Doxygen's numbers."""
    for signature in tree.findall(import_module("sphinx.addnodes").desc_signature):
        if signature.get("_toc_name", "").startswith("@"):
            signature["_toc_name"] = "enum"


def setup(app: Any) -> None:
    app.add_lexer("slang", import_module("pygments.lexers.graphics").HLSLShaderLexer)
    app.connect("autodoc-process-docstring", escape_docstring)
    app.connect("doctree-read", unlink_builtins)
    app.connect("doctree-read", name_anonymous_enums, priority=100)
