"""The edit form: a control for each value. `_form_reading` reads it back."""

import json
import re
from typing import Any, Literal

import attrs

from ._schemas import Schema
from ._text import editable
from ._values import ABSENT, word_for

_MAX_ITEMS = 50
# An empty object gets controls too, which for a recursive schema would never end.
_MAX_EMPTY_DEPTH = 2
_ONE_LINE = 28  # What a phone shows of an input.
_WIDTH = 80
_MAX_LINES = 20
_TYPES = {"string": str, "integer": int, "number": int | float, "object": dict, "array": list}
_FORMATS = {
    "date": "Write it as 2030-01-31.",
    "date-time": "Write it as 2030-01-31T14:30:00Z.",
}

Kind = Literal["text", "number", "choice", "object", "list", "json", "dropped"]


@attrs.define(kw_only=True)
class Control:
    """One value in the form.

    Attributes:
        name: The name of its input. That of the input for its mode is `mode_name`.
        step: Its key in an object, or its index in a list.
        value: The value that it starts with, which may be `ABSENT`.
        initial: That value as the input holds it.
        fits: Whether the value has the type that the control is for.
        keypad: Whether a phone's keypad for numbers will do. It may have no minus sign.
        options: For a choice, the label and the value of each option, by what the browser sends.
        modes: The labels of ``value``, ``null`` and ``absent``, if there is a choice among them.
            A control that starts without a value also has ``auto``: it stays so unless filled in.
        is_spare: Whether it is the empty item by which a list can grow.
        typed: What the input holds now.
        mode: The mode that is chosen now.
    """

    name: str
    step: str | int
    label: str
    description: str
    value: Any
    kind: Kind = "json"
    hint: str = ""
    initial: str = ""
    fits: bool = True
    keypad: bool = False
    options: dict[str, tuple[str, Any]] = attrs.Factory(dict)
    modes: dict[str, str] = attrs.Factory(dict)
    children: list["Control"] = attrs.Factory(list)
    is_spare: bool = False
    typed: str = ""
    mode: str = "value"
    errors: list[str] = attrs.Factory(list)

    @property
    def id(self) -> str:
        return re.sub(r"[^A-Za-z0-9_.]", lambda found: f"-{ord(found[0]):x}-", self.name)

    @property
    def mode_name(self) -> str:
        return f"mode-{self.name}"

    @property
    def initial_mode(self) -> str:
        return "auto" if self.value is ABSENT or self.value is None else "value"

    @property
    def is_touched(self) -> bool:
        """Whether anything in it has been changed, apart from its own mode."""
        return self.typed != self.initial or any(
            child.is_touched or (bool(child.modes) and child.mode != child.initial_mode)
            for child in self.children
        )

    @property
    def lines(self) -> int:
        """The height of its text area, or 0 if one line will do."""
        text = max(self.initial, self.typed, key=len)
        if self.kind != "json" and len(text) <= _ONE_LINE and "\n" not in self.initial + self.typed:
            return 0
        return min(_MAX_LINES, 1 + sum(1 + len(line) // _WIDTH for line in text.split("\n")))

    @property
    def may_scroll(self) -> bool:
        """Whether some of its text may be out of sight, on a phone."""
        return sum(1 + len(line) // _ONE_LINE for line in self.typed.split("\n")) > _MAX_LINES

    @property
    def uses_crlf(self) -> bool:
        """Whether every line of its text ends as on Windows, so that an edited text's must too."""
        text = self.value if isinstance(self.value, str) else ""
        return text.count("\r\n") == text.count("\n") > 0

    def walk(self) -> list["Control"]:
        return [self, *(each for child in self.children for each in child.walk())]


def build_form(schema: Schema, arguments: Any) -> Control:
    """The form for a call's arguments. If the schema lists no fields, it is one JSON control."""
    root = Control(name="arg", step="", label="Arguments", description="", value=arguments)
    _fill(root, schema, may_be_absent=False, empty_depth=0)
    return root


def _fill(control: Control, schema: Schema, *, may_be_absent: bool, empty_depth: int) -> None:
    branches, value = list(schema.branches()), control.value
    others = [each for each in branches if each.type != "null"]
    is_empty = value is None or value is ABSENT
    only = others[0] if len(others) == 1 else Schema()
    control.fits = is_empty or _has_type(value, only.type)
    is_container = only.type in ("object", "array") and control.fits
    empty_depth += is_empty
    if all(each.choices is not None for each in branches):
        choices = [choice for each in branches for choice in each.choices or ()]
        _fill_choice(control, choices + [ABSENT] * may_be_absent)
        return
    if only.type in ("string", "integer", "number") and not isinstance(value, dict | list):
        _fill_scalar(control, only)
    elif is_container and empty_depth <= _MAX_EMPTY_DEPTH and _has_parts(only, value):
        (_fill_object if only.type == "object" else _fill_list)(control, only, empty_depth)
    else:
        control.fits = True
        control.hint = 'This is written as JSON, in which text has "double quotes".'
        if not is_empty:
            control.initial = editable(json.dumps(value, ensure_ascii=False, indent=2))
    control.typed, control.mode = control.initial, control.initial_mode
    modes = {"null": "No value"} if len(others) < len(branches) or value is None else {}
    if may_be_absent:
        modes["absent"] = "Remove this item" if isinstance(control.step, int) else "Leave it out"
    if modes and not control.is_spare:
        unless_filled = {"auto": f"{word_for(value)} if empty"} if is_empty else {}
        control.modes = {**unless_filled, "value": "Use this value", **modes}


def _has_type(value: object, name: str | None) -> bool:
    wanted: Any = _TYPES.get(name or "", object)
    return isinstance(value, wanted) and not isinstance(value, bool)


def _has_parts(schema: Schema, value: Any) -> bool:
    if schema.type == "object":
        return bool(schema.properties) or not schema.allows_key("")
    return not isinstance(value, list) or len(value) <= _MAX_ITEMS


def _fill_scalar(control: Control, schema: Schema) -> None:
    control.kind = "text" if schema.type == "string" else "number"
    lowest = schema.keywords.get("minimum", schema.keywords.get("exclusiveMinimum", -1))
    control.keypad = control.kind == "number" and lowest >= 0
    control.hint = _FORMATS.get(schema.keywords.get("format", ""), "")
    if isinstance(text := control.value, str):
        control.initial = editable(text.replace("\r\n", "\n") if control.uses_crlf else text)
    elif control.value is not None and control.value is not ABSENT:
        control.initial = json.dumps(control.value)


def _fill_choice(control: Control, choices: list[Any]) -> None:
    control.kind, control.fits = "choice", True
    control.options = {_option_key(each): (_option_label(each), each) for each in choices}
    control.typed = control.initial = _option_key(control.value)
    if control.initial not in control.options:
        label = "Choose…" if control.value is ABSENT else _option_label(control.value)
        control.options = {control.initial: (label, control.value), **control.options}


def _option_key(value: object) -> str:
    if value is ABSENT:
        return ""
    is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", value)
    return str(value) if is_word and value not in ("true", "false", "null") else json.dumps(value)


def _option_label(value: object) -> str:
    plain = value if isinstance(value, str) else None
    return word_for(value) or plain or json.dumps(value, ensure_ascii=False)


def _fill_object(control: Control, schema: Schema, empty_depth: int) -> None:
    control.kind = "object"
    members = control.value if isinstance(control.value, dict) else {}
    for key in schema.properties | members:
        member, value = schema.member(key), members.get(key, ABSENT)
        child = _add_child(control, key, schema.label(key), member, value)
        if not schema.allows_key(key):
            child.kind = "dropped"
            continue
        is_optional = key not in schema.keywords.get("required", ())
        # To leave out a field that has a default is only to choose that value.
        may_be_absent = is_optional and (value is ABSENT or "default" not in member.keywords)
        _fill(child, member, may_be_absent=may_be_absent, empty_depth=empty_depth)


def _fill_list(control: Control, schema: Schema, empty_depth: int) -> None:
    control.kind = "list"
    items = list(control.value) if isinstance(control.value, list) else []
    fixed = len(schema.keywords.get("prefixItems", ()))
    items += [ABSENT] * (fixed - len(items))
    items += [ABSENT] * (len(items) < schema.keywords.get("maxItems", len(items) + 1))
    for index, item in enumerate(items):
        is_spare = item is ABSENT and index >= fixed
        label = "New item" if is_spare else f"Item {index + 1}"
        child = _add_child(control, index, label, schema.item(index), item)
        child.is_spare = is_spare
        may_be_absent = index >= fixed and not is_spare
        _fill(child, schema.item(index), may_be_absent=may_be_absent, empty_depth=empty_depth)


def _add_child(
    parent: Control, step: str | int, label: str, schema: Schema, value: object
) -> Control:
    is_plain = isinstance(step, str) and re.fullmatch(r"[A-Za-z0-9_]+", step)
    name = f"{parent.name}.{step}" if is_plain else f"{parent.name}[{json.dumps(step)}]"
    description = next(filter(None, (each.description for each in schema.branches())), "")
    child = Control(name=name, step=step, label=label, description=description, value=value)
    parent.children.append(child)
    return child
