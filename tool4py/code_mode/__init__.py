"""Tools called from a script that the model writes. It needs the ``code-mode`` extra.

`_functions` names each tool in Python, `_stubs` gives it types, and `_checking` holds a script to
those. `_script` runs its `_source` in a `_sandbox`, makes its calls, and keeps a `_journal`.
"""

from ._tool import RunCode

__all__ = ["RunCode"]
