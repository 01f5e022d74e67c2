"""A SKILL.md as a `Skill`."""

import json
import os
from pathlib import Path
from typing import Any

import attrs

from .._errors import SkillError
from .._tool.skill import Skill
from . import front_matter
from .spec import MAX_DESCRIPTION, shorten, valid_name
from .writer import APPENDIX_END, APPENDIX_START, CARRIER, MAX_FILE


def read_skill_md(file: Path) -> Skill:
    """The skill, without tools.

    Raises:
        SkillError: It cannot be read. The message names the file and the cause.
    """
    try:
        return _skill(_read(file), file.parent)
    except SkillError as error:
        raise SkillError(f"{file}: {error}") from None


def _read(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_FILE:
            raise SkillError("too large, over 8 MiB; move text to other files")
        text = file.read_text("utf-8-sig")
    except OSError as error:
        raise SkillError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SkillError(f"its encoding is not UTF-8 (line {line}); save it as UTF-8") from None
    if "\0" in text[:8]:
        raise SkillError("its encoding is not UTF-8 (it has NUL bytes); save it as UTF-8")
    return text


def _skill(text: str, folder: Path) -> Skill:
    notes: list[str] = []
    header, body = front_matter.split(text)
    fields = front_matter.parse(header, notes)
    for key in [key for key in fields if key.lower() in ("name", "description")]:
        if key.lower() not in fields and isinstance(fields[key], str):
            fields[key.lower()] = fields.pop(key)
            notes.append(f"{key!r} was read as {key.lower()!r}")
    name = (fields.pop("name", None) or "").strip()
    description = (fields.pop("description", None) or "").strip()
    if not description:
        raise SkillError("no description; add description: with what it does and when to use it")
    folder_name = os.path.basename(os.path.abspath(folder))
    if not name:
        name = folder_name.strip() or "skill"
        notes.append("it has no name; the folder's is used")
    elif name != folder_name:
        notes.append(f"its name {name!r} differs from its folder's, {folder_name!r}")
    if name != valid_name(name):
        notes.append(f"the name {name!r} is not valid in Agent Skills; {valid_name(name)!r} is")
    if len(description) > MAX_DESCRIPTION:
        notes.append(f"the description is over {MAX_DESCRIPTION:,} characters")
    skill = Skill(
        name, description, guide=body.strip(), folder=folder, warnings=notes, front_matter=fields
    )
    metadata = fields.get("metadata")
    if isinstance(metadata, dict) and CARRIER in metadata:
        try:
            return _restored(skill, json.loads(metadata[CARRIER]))
        except (TypeError, ValueError, AttributeError, RecursionError):
            notes.append(f"metadata.{CARRIER} is damaged; ignored")
    return skill


def _restored(skill: Skill, record: Any) -> Skill:
    """Undo what `skill_md` did to satisfy the validator."""
    fields = dict(skill.front_matter)
    metadata = {key: value for key, value in fields.pop("metadata").items() if key != CARRIER}
    if metadata:
        fields["metadata"] = metadata
    for key in record.get("added", ()):
        fields.pop(key, None)
    fields.update(record.get("fields", {}))
    name = fields.pop("name", skill.name)
    description = fields.pop("description", skill.description)
    # A name or a description that someone has edited since wins over the carried one.
    if not name.strip() or valid_name(name) != skill.name:
        name = skill.name
    if shorten(description, MAX_DESCRIPTION) != skill.description:
        description = skill.description
    guide = skill.guide
    if record.get("appendix") and APPENDIX_START in guide:
        above, _, appendix = guide.rpartition(APPENDIX_START)
        below = appendix.rpartition(APPENDIX_END)[2] if APPENDIX_END in appendix else ""
        guide = (above.rstrip() + below).strip()
    before, after = record.get("margins", ("", ""))
    return attrs.evolve(
        skill, name=name, description=description, guide=before + guide + after, front_matter=fields
    )
