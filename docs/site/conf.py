"""Sphinx's settings for `make docs`. `sources.py` writes what it reads."""

import logging
import os
import sys
from pathlib import Path

import actorrt

sys.path.insert(0, str(Path(__file__).parent))
_work = Path(os.environ["DOCS_DIR"])

project = "actorrt"
release = actorrt.__version__
root_doc = "README"
extensions = [
    "breathe",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "python_reference",
]
smartquotes = False

# The anchors that a git host gives to headings.
myst_heading_anchors = 6

breathe_projects = {it: str(_work / f"doxygen-{it}" / "xml") for it in ("c", "cpp")}
breathe_domain_by_extension = {"h": "c", "hpp": "cpp"}
breathe_show_include = False
breathe_show_define_initializer = True
# Breathe declares a namespace as a type, and does so again on the page of each header.
for _module in ("cpp", "cpp._symbol"):
    _logger = logging.getLogger(f"sphinx.sphinx.domains.{_module}")
    _logger.addFilter(lambda record: "'.. cpp:type:: " not in record.getMessage())

autodoc_preserve_defaults = True
add_module_names = False
python_use_unqualified_type_names = True
python_maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_css_files = ["site.css"]
html_static_path = ["site.css"]
html_copy_source = False
html_show_copyright = False
html_show_sphinx = False
