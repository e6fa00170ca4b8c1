"""HTML from templates. Everything is escaped, so users' text stays text; it never passes through Markdown."""

from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from solvi_engine.public import CAUSES, counted, in_words, percent, slow_path_name
from solvi_workbench.presentation import watching, wording

_FOLDERS = {"html": "templates", "js": "js", "css": "css", "svg": "images"}


@cache
def asset(name: str) -> str:
    """The text of a file in `assets/`. Its suffix says which folder holds it."""
    return (files("solvi_workbench") / "assets" / _FOLDERS[name.rpartition(".")[2]] / name).read_text(encoding="utf-8")


def link(page: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"/{page}?{urlencode(given)}" if given else f"/{page}"


def cell(value: object) -> str:
    return "" if value is None else str(value)


_TEMPLATES = Environment(
    loader=FunctionLoader(asset), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {"percent": percent, "counted": counted, "in_words": in_words, "cell": cell}
_TEMPLATES.filters |= {"number": "{:,}".format, "moment": wording.moment, "age": wording.age}
_TEMPLATES.globals |= {"asset": asset, "link": link, "wording": wording, "watching": watching, "CAUSES": CAUSES}
_TEMPLATES.globals["slow_path_name"] = slow_path_name


def render(macro: str, *arguments: Any, **options: Any) -> Markup:
    """`macro` is "file.name", for the macro `name` in assets/templates/file.html."""
    template, _, name = macro.partition(".")
    return Markup(getattr(_TEMPLATES.get_template(f"{template}.html").module, name)(*arguments, **options))
