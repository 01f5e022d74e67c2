"""Writing a skill as a SKILL.md that the reference validator accepts, with nothing lost.

What the format has no place for goes into one entry of ``metadata``, as JSON:

- ``fields``: the true value of each field that was changed or left out;
- ``added``: the fields that the skill did not have;
- ``margins``: the white space around the guide;
- ``appendix``: whether a generated section follows the guide.
"""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

import yaml

from .._errors import SkillError
from .._tool.skill import Skill
from . import front_matter
from .spec import MAX_COMPATIBILITY, MAX_DESCRIPTION, shorten, valid_name

MAX_FILE = 8 * 2**20

ORIGINAL_KEY = "tool4py-original"
APPENDIX_START = "<!-- tool4py: start of the generated section -->"
APPENDIX_END = "<!-- tool4py: end of the generated section -->"

_KEY = re.compile(r"[\w.-]{1,100}")
_PLAIN = re.compile(r"(?!(?i:true|false|yes|no|on|off|null)$)[A-Za-z][\w.,()/ -]*(?<! )")


def skill_md(skill: Skill, *, appendix: str = "", compatibility: str | None = None) -> str:
    """The text of the skill's SKILL.md.

    Args:
        skill: What to write.
        appendix: A generated section to follow the guide. Loading leaves it out.
        compatibility: What the environment must provide, besides what the skill itself says.

    Raises:
        SkillError: It has no description, or front matter that could not be loaded again.
    """
    try:
        text = _text(skill, appendix.strip(), compatibility)
        if len(text.encode()) > MAX_FILE:
            raise SkillError("it would be over 8 MiB; move text to other files")
        front_matter.parse(front_matter.split(text)[0], [])
    except (SkillError, TypeError, ValueError, RecursionError) as error:
        raise SkillError(f"cannot write the SKILL.md of {skill.name!r}: {error}") from None
    return text


def _text(skill: Skill, appendix: str, compatibility: str | None) -> str:
    if not skill.description.strip():
        raise SkillError(
            "it has no description; give one that says what it does and when to use it"
        )
    if clash := sorted({"name", "description"} & skill.front_matter.keys()):
        raise SkillError(
            f"{clash[0]!r} is in front_matter; pass it to Skill() as an argument instead"
        )
    fields = {"name": skill.name, "description": skill.description, **skill.front_matter}
    fields = json.loads(json.dumps(fields, default=_jsonable))
    written = _allowed_fields(fields, compatibility)
    guide = skill.guide.strip()
    before, _, after = skill.guide.partition(guide) if guide else (skill.guide, "", "")
    original = {
        "fields": {k: v for k, v in fields.items() if k not in written or written[k] != v},
        "added": [key for key in written if key not in fields],
        "margins": [before, after] if before or after else None,
        "appendix": bool(appendix),
    }
    if original := {key: value for key, value in original.items() if value}:
        encoded = json.dumps(original, ensure_ascii=False, sort_keys=True)
        written["metadata"] = {**written.get("metadata", {}), ORIGINAL_KEY: encoded}
    parts = ["\n".join(["---", *_yaml_lines(written), "---"]), guide]
    if appendix:
        parts += [APPENDIX_START, appendix.replace(APPENDIX_START, ""), APPENDIX_END]
    return "\n\n".join(filter(None, parts)) + "\n"


def _jsonable(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, date):
        return value.isoformat()
    raise SkillError(f"its front matter holds a {type(value).__name__}; use JSON data")


def _allowed_fields(fields: dict[str, Any], compatibility: str | None) -> dict[str, Any]:
    """As much of the fields as the format has a place for."""
    written: dict[str, Any] = {
        "name": valid_name(fields["name"]),
        "description": shorten(fields["description"], MAX_DESCRIPTION),
    }
    for key in ("license", "allowed-tools"):
        value = fields.get(key)
        items = value if isinstance(value, list) else [value]
        if value and all(isinstance(item, str) for item in items):
            written[key] = value
    requirements = [n for n in (compatibility, fields.get("compatibility")) if isinstance(n, str)]
    if joined := shorten(" ".join(dict.fromkeys(requirements)), MAX_COMPATIBILITY):
        written["compatibility"] = joined
    if isinstance(metadata := fields.get("metadata"), dict):
        entries = {
            key: value if isinstance(value, str) else json.dumps(value, sort_keys=True)
            for key, value in sorted(metadata.items())
            if key != ORIGINAL_KEY and _KEY.fullmatch(key)
        }
        if entries:
            written["metadata"] = entries
    return written


def _yaml_lines(fields: dict[str, Any]) -> Iterator[str]:
    for key, value in fields.items():
        if isinstance(value, str):
            yield f"{_yaml_scalar(key)}: {_yaml_scalar(value)}"
        else:
            yield f"{key}:"
            inner = (
                _yaml_lines(value)
                if isinstance(value, dict)
                else (f"- {_yaml_scalar(v)}" for v in value)
            )
            yield from (f"  {line}" for line in inner)


def _yaml_scalar(text: str) -> str:
    """One line of YAML. It never holds ``---``, where the validator ends the header."""
    if _PLAIN.fullmatch(text) and "---" not in text:
        return text
    quoted: str = yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**30)
    return quoted.rstrip("\n").replace("---", r"-\x2d\x2d")
