"""Reading the edit form back. A control that was not touched gives the very value that it had."""

import json
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, NoReturn

from .. import Problem
from ._controls import Control
from ._text import clip, from_editable
from ._values import ABSENT

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
_MAX_DIGITS = 4000
_MAX_DEPTH = 64


class EditForm:
    """A form as it was sent.

    Attributes:
        root: The controls, which now hold what was typed, and any errors.
        arguments: The edit. It means nothing if there are errors.
    """

    def __init__(self, root: Control, fields: Mapping[str, str]) -> None:
        self.root = root
        self._by_path: dict[str, Control] = {}
        for control in root.walk():
            control.typed = fields.get(control.name, control.typed)
            if fields.get(control.mode_name) in control.modes:
                control.mode = fields[control.mode_name]
        self.arguments = self._read(root, "")
        if not isinstance(self.arguments, dict) and not self.has_errors:
            root.errors.append("The arguments must be a JSON object, between { and }.")

    @property
    def has_errors(self) -> bool:
        return any(control.errors for control in self.root.walk())

    def add_problems(self, problems: Iterable[Problem]) -> None:
        """Put each problem beside its field, or else beside the nearest one that holds it."""
        for problem in problems:
            path = problem.path if problem.path[:1] in ("", "[") else f".{problem.path}"
            holders = [p for p in self._by_path if f"{path}.".startswith((f"{p}.", f"{p}["))]
            nearest = max(holders, key=len, default="")
            if nearest == path:
                text = str(Problem("", problem.message, problem.suggestion))
                text = text[:1].upper() + text[1:]
            else:
                text = str(problem)
            self._by_path[nearest].errors.append(text if text[-1:] in ".?!" else f"{text}.")

    def _read(self, control: Control, path: str) -> Any:
        self._by_path[path] = control
        if control.kind == "dropped":
            return ABSENT
        is_touched = control.is_touched
        if control.mode == "auto" and not is_touched:
            return control.value
        if control.mode in ("null", "absent"):
            return None if control.mode == "null" else ABSENT
        if control.kind == "object":
            members = {c.step: self._read(c, path + _step(c.step)) for c in control.children}
            return {key: value for key, value in members.items() if value is not ABSENT}
        if control.kind == "list":
            items: list[Any] = []
            for child in control.children:
                if (item := self._read(child, path + _step(len(items)))) is not ABSENT:
                    items.append(item)
            return items
        if not is_touched and control.fits and control.initial_mode == "value":
            return control.value
        try:
            return _parse(control)
        except ValueError as error:
            control.errors.append(str(error))
            return None


def _step(step: str | int) -> str:
    """One step of a path, as `Problem.path` writes it."""
    if isinstance(step, int):
        return f"[{step}]"
    if re.fullmatch(r"[\w$@-]{1,60}", step):
        return f".{step}"
    return f"[{json.dumps(clip(step, 60), ensure_ascii=False)}]"


def _parse(control: Control) -> Any:
    typed = control.typed
    if control.kind == "choice":
        if typed not in control.options:
            raise ValueError("Choose one of the options.")
        return control.options[typed][1]
    if control.kind == "text":
        return from_editable(typed.replace("\n", "\r\n") if control.uses_crlf else typed)
    if control.kind == "number":
        return _parse_number(typed.strip())
    return parse_json(from_editable(typed))


def _parse_number(text: str) -> int | float:
    if len(text) > _MAX_DIGITS:
        raise ValueError("This number has too many digits.")
    if not _NUMBER.fullmatch(text):
        raise ValueError("Enter a number, such as 12 or 12.5, without commas or spaces.")
    if text.lstrip("+-").isdigit():
        return int(text)
    if Decimal(repr(float(text))) != Decimal(text):
        raise ValueError(f"The number {clip(text, 40)} cannot be kept exactly. Use fewer digits.")
    return float(text)


def parse_json(text: str) -> Any:
    """Parse JSON that a person has typed.

    Raises:
        ValueError: It is not JSON, or something in it would be lost. The message is for them.
    """
    try:
        value = json.loads(
            text,
            parse_int=_parse_number,
            parse_float=_parse_number,
            parse_constant=_refuse_constant,
            object_pairs_hook=_without_repeats,
        )
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"This is not valid JSON. The mistake is at {where}.") from None
    except RecursionError:
        raise ValueError("This JSON is nested too deeply.") from None
    level = [value]
    for _ in range(_MAX_DEPTH):
        parents = [each for each in level if isinstance(each, dict | list)]
        level = [c for p in parents for c in (p.values() if isinstance(p, dict) else p)]
    if level:
        raise ValueError("This JSON is nested too deeply.")
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("This JSON has the same key twice in one object.")
    return members
