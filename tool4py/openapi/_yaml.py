"""Reading YAML as OpenAPI means it: version 1.2, with JSON's types and text for keys.

PyYAML's own loaders follow 1.1, which would turn the enum ``[on, NO, 12:30]`` into
``[True, False, 750]``, and they have no limit on nesting or on merges.
"""

import re
from typing import Any

import attrs
import yaml

MAX_DEPTH = 200
_MAX_MERGED_KEYS = 1_000_000
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NUMBER = re.compile(
    r"(?P<integer>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"
)
_STANDARD = "tag:yaml.org,2002:"
_TYPED = {f"{_STANDARD}{name}" for name in ("null", "bool", "int", "float")}
_TAGS = {None, "!", *_TYPED, *(f"{_STANDARD}{name}" for name in ("str", "seq", "map"))}


@attrs.define
class _Open:
    """A list or a mapping that is being read. A mapping's next value belongs to `key`."""

    value: Any
    anchor: str | None
    key: str | None = None


def load_yaml(text: str) -> Any:
    """Read one document. An alias gives the same object as its anchor, and not a copy.

    Raises:
        ValueError: The text is not such YAML, or passes a limit.
    """
    builder = _Builder()
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            builder.read(event)
    except yaml.YAMLError as error:
        raise ValueError(
            " ".join(str(error).replace('in "<unicode string>", ', "").split())
        ) from None
    if len(builder.documents) > 1:
        raise ValueError("it holds several YAML documents")
    return next(iter(builder.documents), None)


class _Builder:
    def __init__(self) -> None:
        self.documents: list[Any] = []
        self._open = [_Open(self.documents, None)]
        self._anchors: dict[str | None, Any] = {}
        self._merged_keys = 0

    def read(self, event: Any) -> None:
        parent = self._open[-1]
        if getattr(event, "tag", None) not in _TAGS:
            raise _at(event, f"the tag {event.tag} is not part of OpenAPI")
        if isinstance(event, yaml.ScalarEvent):
            is_key = parent.key is None and type(parent.value) is dict
            self._add(event.value if is_key else _scalar(event), event.anchor, event)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) > MAX_DEPTH:
                raise _at(event, f"it is nested more than {MAX_DEPTH} levels deep")
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            self._open.append(_Open({} if is_mapping else [], event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._add(self._open.pop().value, parent.anchor, event)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _at(event, f"the alias *{event.anchor} is not defined, or is inside itself")
            self._add(self._anchors[event.anchor], None, event)

    def _add(self, value: Any, anchor: str | None, event: Any) -> None:
        if anchor:
            self._anchors[anchor] = value
        parent = self._open[-1]
        if type(parent.value) is list:
            parent.value.append(value)
        elif parent.key is None:
            if not isinstance(value, str):
                raise _at(event, "a key must be text")
            parent.key = value
        else:
            if parent.key == "<<":
                self._merge(parent.value, value if isinstance(value, list) else [value], event)
            else:
                parent.value[parent.key] = value
            parent.key = None

    def _merge(self, mapping: dict[str, Any], sources: list[Any], event: Any) -> None:
        for source in sources:
            if not isinstance(source, dict):
                raise _at(event, "only a mapping can be merged with <<")
            self._merged_keys += len(source) + 1
            if self._merged_keys > _MAX_MERGED_KEYS:
                raise _at(event, f"its aliases merge more than {_MAX_MERGED_KEYS:,} keys")
            for key, value in source.items():
                mapping.setdefault(key, value)


def _scalar(event: Any) -> Any:
    text = event.value
    if event.tag not in _TYPED and (event.style or event.tag):
        return text
    if number := _NUMBER.fullmatch(text):
        return int(text) if number["integer"] else int(text, 0) if number["based"] else float(text)
    return _WORDS.get(text, text)


def _at(event: Any, problem: str) -> ValueError:
    return ValueError(f"{problem}, at line {event.start_mark.line + 1}")
