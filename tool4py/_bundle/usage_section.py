"""A bundle's SKILL.md, which tells an agent how to run the tools."""

from collections.abc import Mapping

from .._skills.manifest import MANIFEST, REQUIREMENTS, SCRIPT, ToolMetadata
from .._skills.writer import skill_md
from .._tool.skill import Skill
from .._toolkit.skill_files import FOLDER_VARIABLE as _FOLDER

_USAGE = f"""\
## Running the tools

Where these tools are not already among yours, run them with a shell. Stay in the user's working
directory. `{_FOLDER}` is the folder that holds this file: write out its full path.

```sh
uv run "{_FOLDER}/{SCRIPT}" NAME 'JSON'
```

Without uv, use Python 3.11 or later in a virtual environment. Install nothing but this, once:

```sh
python -m pip install -r "{_FOLDER}/{REQUIREMENTS}"
python "{_FOLDER}/{SCRIPT}" NAME 'JSON'
```

JSON is the arguments as an object, or `@file`, or `-` for the standard input. Exit code 0 is
success. Add `--json` for output to parse. `{MANIFEST}` has each tool's full `inputSchema`.

If a call prints a ticket for approval, it has not run. Show the user the call, and only once they
agree run the script with `--approve TICKET`; otherwise use `--deny TICKET`.
"""


def skill_md_with_usage(skill: Skill, tools: list[ToolMetadata], read: Mapping[str, bool]) -> str:
    """The text of the file.

    Args:
        tools: The tools, as the manifest has them.
        read: The environment variables that the source reads, and whether each is required.
    """
    if not tools:
        return skill_md(skill)
    lines = [_USAGE, *map(_tool_line, tools)]
    pairs = [*read.items(), *((v.name, v.required) for tool in tools for v in tool.environment)]
    # A name that is both optional and required is sorted to end as required.
    if variables := dict(sorted(pairs)):
        names = ", ".join(
            f"`{n}`" if must else f"`{n}` (optional)" for n, must in variables.items()
        )
        lines.append(f"\nThe user sets these environment variables: {names}.")
    has_own = "compatibility" in skill.front_matter
    compatibility = None if has_own else "Needs Python 3.11+, and uv or pip."
    return skill_md(skill, appendix="\n".join(lines), compatibility=compatibility)


def _tool_line(tool: ToolMetadata) -> str:
    schema = tool.input_schema
    required = schema.get("required", ())
    fields = ", ".join(n if n in required else f"{n}?" for n in schema.get("properties", ()))
    summary = " ".join(tool.description.partition("\n\n")[0].split())
    approval = " Needs approval." if tool.settings["requires_approval"] else ""
    return f"- `{tool.name}` ({fields or 'no arguments'}): {summary}{approval}"
