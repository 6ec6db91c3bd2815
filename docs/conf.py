"""Sphinx's settings for `make docs`. The source folder is the repository, so all links hold."""

import tomllib
from importlib import import_module
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging

PUBLIC_MODULES = ("hmmjoint", "hmmjoint.bounds", "sims", "entropy")
HERE = Path(__file__).parent

project = "hmmjoint"
release = tomllib.loads((HERE.parent / "pyproject.toml").read_text("utf-8"))["project"]["version"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "examples/README.md"]
exclude_patterns = [".*", "site"]
myst_heading_anchors = 3
highlight_language = "none"
smartquotes = False  # it would turn --option into a dash

default_role = "literal"
add_module_names = False
autodoc_typehints = "none"  # the docstrings give shapes, which say more
autodoc_preserve_defaults = True
autodoc_member_order = "groupwise"
autodoc_default_options = {
    "members": True,
    "inherited-members": "float, tuple, BaseException",
    "special-members": "__call__",
}
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_theme_options = {"light_css_variables": {"code-font-size": "74%"}}  # 100 columns fit
html_title = f"{project} {release}"
html_show_copyright = False
html_copy_source = False


def add_site_markup(app: Sphinx, page: str, source: list[str]) -> None:
    """It is kept out of the pages themselves, which must read well as plain Markdown."""
    if page == root_doc:
        source[0] += "\n" + (HERE / "navigation.txt").read_text("utf-8")
    elif page == "examples/README":
        source[0] = "(examples)=\n" + source[0]  # where the README's link to the folder leads


def skip_tuple_fields(app: Sphinx, what: str, name: str, member: object, *_: object) -> bool | None:
    """The class's docstring describes them. None leaves the choice to autodoc."""
    return str(member.__doc__).startswith("Alias for field number") or None


def require_every_public_name(app: Sphinx, env: BuildEnvironment) -> None:
    """Autodoc passes over a name that has no docstring."""
    public = {f"{m}.{name}" for m in PUBLIC_MODULES for name in import_module(m).__all__}
    for name in sorted(public - env.domains.python_domain.objects.keys()):
        logging.getLogger(__name__).warning("%s has no entry in the reference", name)


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_site_markup)
    app.connect("autodoc-skip-member", skip_tuple_fields)
    app.connect("env-check-consistency", require_every_public_name)
