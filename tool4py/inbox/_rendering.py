"""The templates, through which no text passes unescaped or with an invisible character."""

import base64
import hashlib
from importlib import resources

import jinja2
from markupsafe import Markup

from . import _wording
from ._schemas import Schema, humanize
from ._text import highlighted, visible
from ._values import row, summary

_STYLE = resources.files(__package__).joinpath("templates/inbox.css").read_text("utf-8")
STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()


def _finalize(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    finalize=_finalize,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters.update(text=highlighted, humanize=humanize, summary=summary)
_environment.globals.update(
    style=Markup(_STYLE), wording=_wording, plain_row=lambda value: row(Schema(), value)
)


def render(template: str, **values: object) -> str:
    return _environment.get_template(f"{template}.html").render(values)
