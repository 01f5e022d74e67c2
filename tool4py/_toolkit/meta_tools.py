"""The tools with which a model manages its own toolkit."""

import html
import os
import re
from itertools import islice
from typing import Any

import attrs

from .._arguments.wording import did_you_mean, listing, show
from .._errors import ToolError
from .._params.base import ToolParam
from .._params.fields import injected, param
from .._tool.content import Image
from .._tool.definition import define
from .._tool.kinds import kind_of
from .._tool.results import ToolCall, success
from .._tool.tool import Tool
from . import prompts, skill_files
from .describers import text_on_tools
from .registry import Entry, Registry
from .state import Options, State

NAMES = ("reset_equipped_tools", "search_tools", "read_skill_file", "read_output")
_PICTURES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


class _MetaParam(ToolParam):
    state: State = injected()


class _ResetParam(_MetaParam):
    to_activate: list[str] = param("The names of all the skills that should be active")


class _ResetEquippedTools(Tool[_ResetParam]):
    """Choose the active skills, and get their guides. Any skill left out is switched off."""

    name = "reset_equipped_tools"
    blocking = False
    parallel = False
    idempotent = True

    def execute(self, params: _ResetParam) -> str:
        state = params.state
        groups = state.registry.groups
        fixed = {name for name in state.active if groups[name].locked}
        free = [name for name, group in groups.items() if not group.locked]
        # The model may copy a name as the prompt had to write it.
        wanted = [name if name in groups else html.unescape(name) for name in params.to_activate]
        if unknown := [name for name in wanted if name not in free and name not in fixed]:
            raise ToolError(
                f"{show(unknown[0])} cannot be activated; the choices are {listing(free)}. "
                "Nothing was changed.",
                code="invalid_arguments",
                suggestion=did_you_mean(unknown[0], free),
            )
        state.active = frozenset([*fixed, *wanted])
        chosen = [group.skill for name, group in groups.items() if name in wanted]
        heading = f"Active now: {listing(sorted(state.active)) or 'none'}."
        return "\n\n".join([heading, *(prompts.guide(skill, True) for skill in chosen)])


class _SearchParam(_MetaParam):
    query: str = param("What the tool should do, in a few words")


class _SearchTools(Tool[_SearchParam]):
    """Find more tools, when none of those listed fits. The ones found are added to the list."""

    parallel = False
    read_only = True

    def execute(self, params: _SearchParam) -> object:
        state = params.state
        if not (found := state.search(params.query, 5, only_deferred=True)):
            return "No tool matches. Try other words."
        tools = [entry.definition for entry in found]
        state.reveal(tool.name for tool in tools)
        listed = [{"name": tool.name, "description": tool.description} for tool in tools]
        result = success(ToolCall(self.name), listed)
        active = filter(state.is_active, state.registry.entries.values())
        more = filter(None, (text_on_tools(state, entry, found) for entry in active))
        return attrs.evolve(result, text="\n\n".join([result.text, *more]))


class _ReadSkillFileParam(_MetaParam):
    skill: str = param("The name of an active skill")
    path: str = param("The file's path in the skill's folder")
    offset: int = param("The character to start at", default=0, ge=0)


class _ReadSkillFile(Tool[_ReadSkillFileParam]):
    """Read one of the files that a skill's guide refers to."""

    read_only = True

    def execute(self, params: _ReadSkillFileParam) -> object:
        state = params.state
        groups = state.registry.groups
        folders = {name: groups[name].skill.folder for name in sorted(state.active)}
        folder = folders.get(params.skill) or folders.get(html.unescape(params.skill))
        if folder is None:
            raise ToolError(
                f"{show(params.skill)} is not an active skill that has files.",
                code="not_found",
                suggestion=did_you_mean(params.skill, folders) or "Activate the skill first.",
            )
        data = skill_files.read(folder, params.path)
        if kind := _PICTURES.get(os.path.splitext(params.path)[1].lower()):
            return Image(data, f"image/{kind}")
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ToolError(f"{show(params.path)} is not UTF-8 text.", code="not_text") from None
        if params.path.lower().endswith(".md"):
            text = skill_files.with_folder(text, folder)
        # Redacted before it is paged, or a secret could be split over two pages.
        text = state.registry.redactor.text(text)
        whole = not params.offset and len(text) <= page_size(state)
        return text if whole else page(text, params.offset, page_size(state))


class _ReadOutputParam(_MetaParam):
    output_id: str = param("The id in the notice where the result was cut")
    offset: int = param("The character to start at", default=0, ge=0)
    search: str | None = param("Show only the places that have this text", default=None)


class _ReadOutput(Tool[_ReadOutputParam]):
    """Read or search the whole of an earlier result that was cut for its length."""

    read_only = True

    def execute(self, params: _ReadOutputParam) -> str:
        text = params.state.output_cache.outputs.get(params.output_id)
        if text is None:
            raise ToolError(
                f"No output is kept under {show(params.output_id)}; only the latest are.",
                code="not_found",
            )
        if params.search:
            return _places(text, params.search, params.offset, page_size(params.state))
        return page(text, params.offset, page_size(params.state))


def page_size(state: State) -> int:
    """The characters that fit in a result beside a line on where they are."""
    return max((state.options.max_output or 32_000) - 70, 10)


def page(text: str, offset: int, size: int) -> str:
    end = min(offset + size, len(text))
    onward = f"next offset={end}" if end < len(text) else "the end"
    return f"{text[offset:end]}\n[of {len(text)} characters; {onward}]"


def _places(text: str, wanted: str, offset: int, size: int) -> str:
    found: list[str] = []
    pattern = re.compile(re.escape(wanted), re.IGNORECASE)
    for match in islice(pattern.finditer(text, min(offset, len(text))), size):
        before = text[max(match.start() - 100, 0) : match.start()].rpartition("\n")[2]
        after = text[match.start() : match.end() + 200].partition("\n")[0]
        line = f"offset {match.start() - len(before)}: {before}{after}"
        size -= len(line) + 1
        if size < 0 and found:
            return "\n".join([*found, f"[there are more; next offset={match.start()}]"])
        found.append(line[: len(line) + min(size, 0)])
    return "\n".join(found) or "There is no match."


def meta_entries(registry: Registry, options: Options) -> dict[str, Entry]:
    """Those of the meta tools that have a use."""
    if "meta" not in registry.derived:
        tools: list[Tool[Any]] = []
        if free := [group for group in registry.groups.values() if not group.locked]:
            tools.append(_ResetEquippedTools())
            tools[0].description += f" The skills are {listing([g.skill.name for g in free])}."
        if any(entry.deferred for entry in registry.entries.values()):
            tools.append(_SearchTools())
        if any(group.skill.folder for group in registry.groups.values()):
            tools.append(_ReadSkillFile())
        if options.max_output is not None:
            tools.append(_ReadOutput())
        definitions = [define(tool, tool.name) for tool in tools]
        registry.derived["meta"] = {
            d.name: Entry(d, kind_of(d.tool).hidden_fields({}, d.name)) for d in definitions
        }
    entries: dict[str, Entry] = registry.derived["meta"]
    return entries
