"""Fills the templates. Every value is escaped unless it is marked as markup."""

from __future__ import annotations

import html
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def framed(page: str, height: int) -> str:
    """A page as a notebook's output, in a frame that keeps its styles and scripts apart from the notebook's."""
    style = f"width:100%;height:{height}px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leaktrace.report.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["breakable"] = _breakable
    return environment


def _breakable(text: str) -> Markup:
    """In a narrow window, a path then breaks after a slash and not inside its line's number."""
    return Markup("/<wbr>").join(text.split("/"))
