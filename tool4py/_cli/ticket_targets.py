"""Reading a TARGET that has tickets: a toolkit, a function of the scope, or a store."""

import contextlib
import getpass
import inspect
import os
import re
from argparse import Namespace
from collections.abc import Callable
from types import ModuleType

import attrs

from .._errors import DefinitionError
from .._extras import require
from .._store.ledger import Ledger
from .._tool.skill import Skill
from .._tool.tool import Tool
from .._toolkit.hooks import resolved
from .._toolkit.internals import options_of, set_backend
from .._toolkit.queue import TicketQueue
from .._toolkit.state import LazyLedger
from .._toolkit.toolkit import Toolkit, state_of
from .target_toolkits import as_toolkit
from .targets import (
    NoSuchModule,
    UsageError,
    candidates,
    find_object,
    import_source,
    require_python,
    split_target,
)

_FUNCTION = "toolkit_for"
_URLS = ("postgresql://", "postgres://")


@attrs.frozen(kw_only=True)
class TicketTarget:
    """A store, and the way to the toolkit that settles each of its tickets.

    Attributes:
        base: A toolkit on the store, which may have no tools.
        function: The user's function of the scope. Without one, `base` is forked.
        has_tools: `False` if only a store was named, so that nothing can be approved.
        overrides_store: Whether the function's toolkits are to use this store, and not their own.
    """

    base: Toolkit
    function: Callable[[str], object] | None = None
    has_tools: bool = True
    overrides_store: bool = False

    @property
    def queue(self) -> TicketQueue:
        return TicketQueue(self.base)

    @property
    def ledger(self) -> Ledger:
        return state_of(self.base).ledger

    @property
    def store_name(self) -> str:
        """The store's path, or its URL without the user and the password."""
        return self.ledger.store.database.name

    @property
    def backend(self) -> str:
        return options_of(self.base).backend

    async def toolkit_for(self, scope: str) -> Toolkit:
        """The toolkit of a ticket's scope.

        Raises:
            UsageError: The user's function failed, or gave a toolkit that cannot have the ticket.
        """
        if self.function is None:
            return self.base.fork(scope=scope)
        called = f"{getattr(self.function, '__name__', _FUNCTION)}({scope!r})"
        try:
            toolkit = await resolved(self.function(scope))
        except Exception as error:
            raise UsageError(
                f"{called} raised {error!r}; it must take a ticket's scope and return its toolkit"
            ) from error
        if not isinstance(toolkit, Toolkit):
            raise UsageError(f"{called} returned {type(toolkit).__name__}, and not a Toolkit")
        if toolkit.scope != scope:
            raise UsageError(
                f"{called} returned a toolkit of the scope {toolkit.scope!r}; "
                "return toolkit.fork(scope=scope)"
            )
        if self.overrides_store:
            return _on_ledger(toolkit, self.ledger)
        if not state_of(toolkit).ledger.shares_store_with(self.ledger):
            raise UsageError(
                f"{called} returned a toolkit that does not use {self.store_name}; "
                "name the store with --store"
            )
        return toolkit


def load_ticket_target(
    target: str, store: str | None = None, backend: str | None = None, *, to_run: bool = True
) -> TicketTarget:
    """Find what a TARGET names. A store that the command line names is never created.

    Args:
        store: The value of ``--store``.
        backend: The value of ``--backend``.
        to_run: `False` if no ticket will be settled, which needs no secrets.
    """
    found = _find(target, to_run)
    if found is None:
        if store is not None:
            raise UsageError("TARGET is a store already; leave out --store, or give a toolkit")
        loaded = TicketTarget(base=_open(target), has_tools=False)
    elif _is_function(found) and callable(found):
        base = _toolkit_used_by(found) if store is None else _open(store)
        loaded = TicketTarget(base=base, function=found, overrides_store=store is not None)
    elif store is not None:
        ledger = state_of(_open(store)).ledger
        loaded = TicketTarget(base=_on_ledger(as_toolkit(found, to_run=to_run), ledger))
    elif isinstance(found, Toolkit) and has_shared_store(found):
        loaded = TicketTarget(base=found)
    else:
        raise UsageError(
            f"{target} keeps its tickets in memory, where no other process can see them; "
            'make it a Toolkit(store="tickets.db"), or name its store with --store'
        )
    if backend:
        set_backend(loaded.base, backend)
    return loaded


def has_shared_store(toolkit: Toolkit) -> bool:
    """Whether another process can reach the toolkit's tickets."""
    ledger = state_of(toolkit).ledger
    return not ledger.is_default and ledger.store.database.name != ":memory:"


def _find(target: str, to_run: bool) -> object:
    """The object that a target names, or `None` if it can only be a store."""
    require_python(target)
    source, attribute = split_target(target)
    is_module = re.fullmatch(r"\w[\w.-]*(:[\w.]+)?", target) and not os.path.isfile(target)
    if "://" in target or not (source.endswith(".py") or is_module):
        return None
    try:
        module = import_source(source)
    except NoSuchModule:
        if attribute:
            raise
        raise UsageError(f"there is no store or module named {target!r}") from None
    except DefinitionError as error:
        if "tickets migrate" not in str(error):
            raise
        raise UsageError(
            f"{error}. Until then {source} cannot be loaded, so give the store itself as TARGET: "
            "tool4py tickets migrate PATH_OR_URL"
        ) from None
    return find_object(module, source, attribute or _default_attribute(module, source, to_run))


def decider(options: Namespace) -> str:
    """Whose name goes into the record of a decision."""
    try:
        return str(options.by or getpass.getuser())
    except (KeyError, OSError):
        raise UsageError("the OS user has no name; say who decides with --by NAME") from None


def _default_attribute(module: ModuleType, source: str, to_run: bool) -> str:
    if not _is_function(getattr(module, _FUNCTION, None)):
        return ""
    toolkits = candidates(module, Toolkit)
    if toolkits and to_run:
        # The plain toolkit would settle a ticket without its user's hooks and context.
        names = ", ".join([*toolkits, _FUNCTION])
        raise UsageError(f"{source} has {names}; name one, as in {source}:{_FUNCTION}")
    return "" if any(map(has_shared_store, _toolkits_among(toolkits))) else _FUNCTION


def _is_function(found: object) -> bool:
    return callable(found) and not isinstance(found, Toolkit | Skill | Tool | type)


def _toolkits_among(variables: dict[str, object]) -> list[Toolkit]:
    return [each for each in variables.values() if isinstance(each, Toolkit)]


def _toolkit_used_by(function: Callable[..., object]) -> Toolkit:
    """The toolkit that a function refers to. Calling it would take a scope that is made up."""
    variables: dict[str, object] = {}
    with contextlib.suppress(TypeError, ValueError):
        used = inspect.getclosurevars(inspect.unwrap(function))
        variables = {**used.globals, **used.nonlocals}
    toolkits = list(filter(has_shared_store, _toolkits_among(variables)))
    ledgers = [state_of(each).ledger for each in toolkits]
    if not ledgers or not all(ledgers[0].shares_store_with(each) for each in ledgers):
        raise UsageError(
            "the store cannot be found from this function; name it with --store PATH_OR_URL"
        )
    return toolkits[0]


def _on_ledger(toolkit: Toolkit, ledger: Ledger) -> Toolkit:
    fork: Toolkit = state_of(toolkit).fork(store=LazyLedger.of(ledger)).toolkit
    return fork


def _open(location: str) -> Toolkit:
    """A toolkit without tools, on a store that exists."""
    if location == ":memory:":
        raise UsageError("a store in memory belongs to one process; give a file's path or a URL")
    path = os.path.expanduser(location)
    if location.startswith(_URLS):
        _require_tables(location)
    elif not os.path.isfile(path) or not os.path.getsize(path):
        if re.search("[@=]|:/", location):
            # It is not quoted, since it may hold a password.
            raise UsageError("a store is a SQLite file, or a URL that starts with postgresql://")
        raise UsageError(f"there is no store at {os.path.abspath(path)}")
    return Toolkit(store=location)


def _require_tables(url: str) -> None:
    """Refuse a database that is no store. Any other fault is left for the store to put in words."""
    psycopg = require("psycopg", "postgres")
    with contextlib.suppress(psycopg.Error, ValueError):
        settings = {"connect_timeout": 5, **psycopg.conninfo.conninfo_to_dict(url)}
        if any("@" in str(settings.get(key)) for key in ("host", "port", "dbname")):
            return  # A part of the password would be looked up as a host.
        with psycopg.connect(**settings, autocommit=True) as connection:
            if connection.execute("SELECT to_regclass('tool4py_calls')").fetchone()[0] is None:
                raise UsageError(
                    f"the database {connection.info.dbname!r} has no tool4py store; "
                    "check the URL, and its search_path"
                )
