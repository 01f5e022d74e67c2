"""A web page on which people approve, edit and deny waiting calls. It needs the ``inbox`` extra."""

from ._api import asgi_app
from ._approver import Approver

__all__ = ["Approver", "asgi_app"]
