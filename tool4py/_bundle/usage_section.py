"""A bundle's SKILL.md, which tells an agent how to run the tools."""

import shlex

from .._skills.manifest import MANIFEST, SCRIPT, ToolMetadata
from .._skills.writer import skill_md
from .._tool.skill import Skill

_USAGE = f"""\
## Running the tools

Where these tools are not already among yours, run them with a shell, from this skill's folder:

```sh
python {SCRIPT} NAME 'JSON'
```

JSON is the arguments as an object, or `@file`, or `-` for the standard input. Exit code 0 is
success. Add `--json` for output to parse. `{MANIFEST}` has each tool's full `inputSchema`.

If a call prints a ticket for approval, it has not run. Show the user the call, and only once they
agree run `python {SCRIPT} --approve TICKET`; otherwise use `--deny TICKET`.
"""


def skill_md_with_usage(skill: Skill, tools: list[ToolMetadata], dependencies: list[str]) -> str:
    """The text of the file, given the tools as the manifest has them."""
    if not tools:
        return skill_md(skill)
    lines = [_USAGE, *map(_tool_line, tools)]
    variables = {
        f"`{variable.name}`" if variable.required else f"`{variable.name}` (optional)"
        for tool in tools
        for variable in tool.environment
    }
    if variables:
        names = ", ".join(sorted(variables))
        lines.append(f"\nThe user sets these environment variables: {names}.")
    lines.append(f"\nThe script needs Python 3.11 or later, with `{shlex.join(dependencies)}`.")
    lines.append("Do not install tool4py from a package index: if it is missing, ask the user.")
    has_own = "compatibility" in skill.front_matter
    compatibility = None if has_own else "Needs Python 3.11+ and tool4py."
    return skill_md(skill, appendix="\n".join(lines), compatibility=compatibility)


def _tool_line(tool: ToolMetadata) -> str:
    schema = tool.input_schema
    required = schema.get("required", ())
    fields = ", ".join(n if n in required else f"{n}?" for n in schema.get("properties", ()))
    summary = " ".join(tool.description.partition("\n\n")[0].split())
    approval = " Needs approval." if tool.settings["requires_approval"] else ""
    return f"- `{tool.name}` ({fields or 'no arguments'}): {summary}{approval}"
