"""Run tools on a fleet of Temporal workers. It needs the ``temporal`` extra."""

from ..extend import require as _require

_require("temporalio", "temporal")

from ._caller import connect  # noqa: E402
from ._worker import serve  # noqa: E402

__all__ = ["connect", "serve"]
