"""The YAML header of a SKILL.md, as people write it. Whatever cannot be read is a `SkillError`."""

import re
from textwrap import dedent
from typing import Any

import yaml

from .._errors import SkillError

_MAX_HEADER = 2**16
_MAX_DEPTH = 20
_MAX_EVENTS = 4000  # Of YAML's parser, over all tries: about one for each key and each value.
_TOO_DEEP = f"the front matter is nested more than {_MAX_DEPTH} levels deep; flatten it"

_OPENING = re.compile(r"[\s\ufeff]*+---+[ \t]*+(?:#.*)?\n")
_CLOSING = re.compile(r"^---++[ \t]*+$", re.MULTILINE)
_MISPLACED = re.compile(r"^---++[ \t]*+\n(?:name|description):", re.MULTILINE)
_FIELD = re.compile(r"""^["']?(\w[\w.-]*+)["']?[ \t]*+[:\uff1a](?!//)""", re.MULTILINE)
_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?")
_PLAIN_DESCRIPTION = re.compile(
    r"""^description:(?:[ \t]*+\n)?[ \t]++([^\s"'|>#].*(?:\n[ \t]++[^\s#].*)*)""", re.MULTILINE
)


def split(text: str) -> tuple[str, str]:
    """The header, and the Markdown below it."""
    opening = _OPENING.match(text)
    if not opening:
        if _MISPLACED.search(text, 0, _MAX_HEADER):
            raise SkillError(
                "no front matter at the top, and so no description; move the text that is above "
                "the first --- line to below the second --- line"
            )
        raise SkillError(
            "no front matter, and so no description; start the file with a line of ---, "
            "then name: and description:, then another line of ---"
        )
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise SkillError("the front matter is not closed; end it with a line of ---")
    if closing.start() - opening.end() > _MAX_HEADER:
        raise SkillError(
            f"the front matter is too large, over {_MAX_HEADER:,} characters; "
            "move long text below it, into the Markdown body"
        )
    return text[opening.end() : closing.start()], text[closing.end() :]


def parse(header: str, warnings: list[str]) -> dict[str, Any]:
    """The fields, as JSON data. Each mistake that was tolerated is added to ``warnings``."""
    reader = _FrontMatterReader(warnings)
    fields = reader.mapping(header) or reader.field_by_field(header)
    # YAML takes the rest of `review PR #12` for a comment, which its author did not mean.
    plain = _PLAIN_DESCRIPTION.match(header, header.rfind("\ndescription:") + 1)
    if plain and re.search(r"\s#\S", plain[1]):
        fields["description"] = " ".join(plain[1].split())
        warnings.append("the description has a # that YAML takes for a comment; kept as text")
    return fields


class _FrontMatterReader:
    """Builds data from YAML's nodes: no tag makes an object, and aliases have a size limit."""

    def __init__(self, warnings: list[str]) -> None:
        self.warnings = warnings
        self.size_left = 2 * _MAX_HEADER
        self.events = 0

    def mapping(self, text: str, depth: int = 0) -> dict[str, Any] | None:
        """The text as a YAML mapping, if it is one."""
        try:
            # Composing recurses, so the depth is first checked on the flat stream of events.
            level = depth
            for event in yaml.parse(text, yaml.SafeLoader):
                level += isinstance(event, yaml.CollectionStartEvent)
                level -= isinstance(event, yaml.CollectionEndEvent)
                if level > _MAX_DEPTH:
                    raise SkillError(_TOO_DEEP)
                self.events += 1
                if self.events > _MAX_EVENTS:
                    raise SkillError("the front matter has too many values; move data to a file")
            node = yaml.compose(text, yaml.SafeLoader)
        except (yaml.YAMLError, ValueError, OverflowError):  # A bad escape raises these too.
            return None
        return self._fields(node, depth) if isinstance(node, yaml.MappingNode) else None

    def field_by_field(self, text: str, depth: int = 0) -> dict[str, Any]:
        """Read each field alone, so that a mistake in one does not affect the others."""
        if depth > _MAX_DEPTH:
            raise SkillError(_TOO_DEEP)
        text = dedent(text)
        starts = list(_FIELD.finditer(text))
        if not starts:
            return {}
        if re.search(r"(?m)^[ \t]*+[^#\s]", text[: starts[0].start()]):
            self.warnings.append(f"the text above {starts[0][1]!r} is not a field; ignored")
        fields: dict[str, Any] = {}
        for start, end in zip(starts, [*(s.start() for s in starts[1:]), len(text)], strict=True):
            key = start[1]
            read = self.mapping(text[start.start() : end], depth)
            if read is None or key not in read:
                read = {key: self._read_invalid(key, text[start.end() : end], depth)}
            for name, value in read.items():
                self._set_field(fields, name, value)
        return fields

    def _read_invalid(self, key: str, text: str, depth: int) -> Any:
        first, _, rest = text.partition("\n")
        rest = dedent(rest.expandtabs(2))
        if not first.strip() and not _is_text_field(key, depth):
            if _FIELD.match(rest):
                return self.field_by_field(rest, depth + 1)
            items = [line for line in rest.split("\n") if line.strip()]
            if items and all(item.startswith("- ") for item in items):
                self.warnings.append(f"{key!r} is not valid YAML; its items were read as text")
                return [_unquote(item[2:].strip()) for item in items]
        self.warnings.append(f"{key!r} is not valid YAML; read as text")
        if block := re.fullmatch(r"([|>])[+-]?", first.strip()):
            return rest.strip() if block[1] == "|" else " ".join(rest.split())
        lines = (line.strip() for line in text.split("\n") if not line.startswith("#"))
        return _unquote(" ".join(filter(None, lines)))

    def _set_field(self, fields: dict[str, Any], key: str, value: object) -> None:
        if key in fields:
            self.warnings.append(f"{key!r} is given twice; the last one counts")
        fields[key] = value

    def _fields(self, node: Any, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        fields: dict[str, Any] = {}
        for key, child in node.value:
            name = key.value if key.id == "scalar" else _source_text(key)
            self._count_size(len(name))
            value = self._value(child, depth + 1)
            if key.tag.endswith(":merge") and isinstance(value, dict):
                merged |= value
                continue
            if _is_text_field(name, depth) and value is not None and not isinstance(value, str):
                # `name: 2048` and `description: [TODO]` are text to those who wrote them.
                value = (
                    child.value if child.id == "scalar" else " ".join(_source_text(child).split())
                )
                self.warnings.append(f"{name!r} is not text in YAML; read as text")
            self._set_field(fields, name, value)
        return merged | fields

    def _value(self, node: Any, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise SkillError(f"{_TOO_DEEP}, aliases included")
        self._count_size(1 + len(node.value))
        if node.id == "mapping":
            return self._fields(node, depth)
        if node.id == "sequence":
            return [self._value(item, depth + 1) for item in node.value]
        return _scalar(node.tag.rpartition(":")[2], node.value)

    def _count_size(self, size: int) -> None:
        self.size_left -= size
        if self.size_left < 0:
            raise SkillError("the front matter's aliases expand too far; write the values out")


def _is_text_field(key: str, depth: int) -> bool:
    return depth == 0 and key in ("name", "description")


def _source_text(node: Any) -> str:
    return str(node.start_mark.buffer[node.start_mark.pointer : node.end_mark.pointer])


def _scalar(kind: str, text: str) -> object:
    if kind == "null":
        return None
    if kind == "bool":
        return text.lower() in ("true", "yes", "on")
    if kind in ("int", "float") and (match := _NUMBER.fullmatch(text)):
        number = float(text) if match[1] else int(text)
        # Version 1.10 is not 1.1, and 007 is not 7.
        return number if str(number) == text else text
    # A header written by a JSON library spells an emoji as two escapes, which YAML leaves apart.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
