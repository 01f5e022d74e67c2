"""What the model is told about skills and groups."""

import re
from collections.abc import Container, Iterable

from .._tool.skill import Skill
from .registry import Group
from .skill_files import listed, with_folder

_OUR_TAG = re.compile(r"<(?=\s*+/?\s*+skill(?![\w-]))", re.IGNORECASE)
_FILES_SHOWN = 30


def _one_line(text: str) -> str:
    from html import escape  # Slow to import.

    return escape(" ".join(text.split()), quote=False)


def _tag(skill: Skill) -> str:
    return f'<skill name="{_one_line(skill.name).replace(chr(34), "&quot;")}">'


def guide(skill: Skill, with_files: bool) -> str:
    """An active skill. Its guide is Markdown, so only what could pass for our tags is escaped."""
    text = with_folder(skill.guide.strip(), skill.folder)
    if skill.folder:
        text = f"Its folder, where its relative paths start: {skill.folder}\n{text}".strip()
    parts = [_tag(skill), _one_line(skill.description), _OUR_TAG.sub("&lt;", text)]
    if with_files and skill.folder and (files := listed(skill.folder, _FILES_SHOWN + 1)):
        shown = [*map(_one_line, files[:_FILES_SHOWN]), *["…"] * (len(files) > _FILES_SHOWN)]
        parts.append(f"Its files, for read_skill_file: {', '.join(shown)}")
    return "\n".join(filter(None, [*parts, "</skill>"]))


def catalogue(groups: Iterable[Group]) -> str:
    """One line for each group."""
    return "\n".join(f"{_tag(g.skill)}{_one_line(g.skill.description)}</skill>" for g in groups)


def instructions(groups: Iterable[Group], active: Container[str], meta_tools: bool) -> str:
    """The guides of the active skills, and a line for each that could be activated."""
    groups = list(groups)
    parts = [guide(group.skill, meta_tools) for group in groups if group.skill.name in active]
    if inactive := [g for g in groups if g.skill.name not in active and not g.locked]:
        how = " To use one, activate it with reset_equipped_tools." if meta_tools else ""
        parts.append(f"These skills are not active.{how}\n{catalogue(inactive)}")
    return "\n\n".join(parts)
