"""Sphinx settings. The manual builds and displays without a network."""

import re
from importlib import metadata

from docutils import nodes
from latex2mathml.converter import convert
from numpy.typing import ArrayLike
from sphinx.util.typing import stringify_annotation

project = "fpdframe"
release = metadata.version("fpdframe")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = "fpdframe"
html_show_copyright = False
html_math_renderer = "mathml"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True, "imported-members": True}
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

# Other projects' names could only be linked through a network.
nitpick_ignore_regex = [
    ("py:.*", r"(abc|collections|concurrent|os|pathlib|types|typing)\..*"),
    ("py:.*", r"(matplotlib|networkx|np|numpy|nx|pandas|pd|scipy|sparse)\..*"),
    ("py:.*", r"(.*\.)?_(Fit|Problem)"),
    ("py:.*", r"ArrayLike|NDArray|Axes|TypeAliasForwardRef"),
    # Private arguments and results, which users never construct.
    ("py:class", r".*\.(Brief|Converted|Factor|RuleTable|Sample|Schedule|Transitions)"),
]

ARRAY_LIKE = stringify_annotation(ArrayLike, "smart")
ALIASES = {"float64": "Array", "bool": "Mask", "int64": "Positions"}


def inline_math(translator, node):
    translator.body.append(convert(node.astext()))
    raise nodes.SkipNode


def block_math(translator, node):
    formula = convert(node.astext(), display="block")
    translator.body.append(f'<div style="overflow-x: auto; padding: .5em 0">{formula}</div>')
    raise nodes.SkipNode


def avoid_colons(app, what, name, member, options, lines):
    """Napoleon would take whatever comes before an attribute's first colon for its type."""
    if what in ("attribute", "property") and lines:
        lines[0] = lines[0].replace(": ", " – ")


def name_arrays(app, what, name, member, options, *texts):
    """Show NumPy's long types under the names that the source gives them."""
    pattern = r"~?numpy\.ndarray\[tuple\[[^]]*\], ~?numpy\.dtype\[~?numpy\.(float64|bool|int64)\]\]"

    def named(text):
        text = text.replace(ARRAY_LIKE, "ArrayLike")
        return re.sub(pattern, lambda match: f"~fpdframe.{ALIASES[match[1]]}", text)

    return tuple(text and named(text) for text in texts)


def setup(app):
    # Browsers display MathML by themselves.
    app.add_html_math_renderer("mathml", (inline_math, None), (block_math, None))
    app.connect("autodoc-process-docstring", avoid_colons, priority=400)
    app.connect("autodoc-process-signature", name_arrays)
