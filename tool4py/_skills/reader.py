"""Reading a SKILL.md into a `Skill`."""

import json
import os
from pathlib import Path
from typing import Any

import attrs

from .._errors import SkillError
from .._tool.skill import Skill
from . import front_matter
from .spec import MAX_DESCRIPTION, shorten, valid_name
from .writer import APPENDIX_END, APPENDIX_START, MAX_FILE, ORIGINAL_KEY


def read_skill_md(file: Path) -> Skill:
    """The skill, without tools.

    Raises:
        SkillError: It cannot be read. The message names the file and the cause.
    """
    try:
        return _parse_skill(_read(file), file.parent)
    except SkillError as error:
        raise SkillError(f"{file}: {error}") from None


def _read(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_FILE:
            raise SkillError("it is too large, over 8 MiB; move text to other files")
        text = file.read_text("utf-8-sig")
    except OSError as error:
        raise SkillError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SkillError(f"its encoding is not UTF-8 (line {line}); save it as UTF-8") from None
    if "\0" in text[:8]:
        raise SkillError("its encoding is not UTF-8 (it has NUL bytes); save it as UTF-8")
    return text


def _parse_skill(text: str, folder: Path) -> Skill:
    warnings: list[str] = []
    header, body = front_matter.split(text)
    fields = front_matter.parse(header, warnings)
    for key in [key for key in fields if key.lower() in ("name", "description")]:
        if key.lower() not in fields and isinstance(fields[key], str):
            fields[key.lower()] = fields.pop(key)
            warnings.append(f"{key!r} was read as {key.lower()!r}")
    name = (fields.pop("name", None) or "").strip()
    description = (fields.pop("description", None) or "").strip()
    if not description:
        raise SkillError(
            "the front matter has no description; add a description: field that says what the "
            "skill does and when to use it"
        )
    folder_name = os.path.basename(os.path.abspath(folder))
    if not name:
        name = folder_name.strip() or "skill"
        warnings.append("it has no name; the folder's name is used")
    elif name != folder_name:
        warnings.append(f"its name {name!r} differs from its folder's, {folder_name!r}")
    if name != valid_name(name):
        warnings.append(f"the name {name!r} is not valid in Agent Skills; use {valid_name(name)!r}")
    if len(description) > MAX_DESCRIPTION:
        warnings.append(f"the description is over {MAX_DESCRIPTION:,} characters")
    skill = Skill(
        name, description, guide=body.strip(), folder=folder, warnings=warnings, front_matter=fields
    )
    metadata = fields.get("metadata")
    if isinstance(metadata, dict) and ORIGINAL_KEY in metadata:
        try:
            return _restore_original(skill, json.loads(metadata[ORIGINAL_KEY]))
        except (TypeError, ValueError, AttributeError, RecursionError):
            warnings.append(f"metadata.{ORIGINAL_KEY} is damaged; ignored")
    return skill


def _restore_original(skill: Skill, original: Any) -> Skill:
    """Undo what `skill_md` did to satisfy the validator."""
    fields = dict(skill.front_matter)
    metadata = {key: value for key, value in fields.pop("metadata").items() if key != ORIGINAL_KEY}
    if metadata:
        fields["metadata"] = metadata
    for key in original.get("added", ()):
        fields.pop(key, None)
    fields.update(original.get("fields", {}))
    name = fields.pop("name", skill.name)
    description = fields.pop("description", skill.description)
    # A name or a description that someone has edited since wins over the stored original.
    if not name.strip() or valid_name(name) != skill.name:
        name = skill.name
    if shorten(description, MAX_DESCRIPTION) != skill.description:
        description = skill.description
    guide = skill.guide
    if original.get("appendix") and APPENDIX_START in guide:
        above, _, appendix = guide.rpartition(APPENDIX_START)
        below = appendix.rpartition(APPENDIX_END)[2] if APPENDIX_END in appendix else ""
        guide = (above.rstrip() + below).strip()
    before, after = original.get("margins", ("", ""))
    return attrs.evolve(
        skill, name=name, description=description, guide=before + guide + after, front_matter=fields
    )
