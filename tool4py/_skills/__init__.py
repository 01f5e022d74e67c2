"""Agent Skills folders: loading them, and writing their SKILL.md.

`loading` has the public functions, and imports the other modules only when they are needed.
`reader` and `writer` convert between a SKILL.md and a `Skill`, using `front_matter` and `spec`.

A folder may be a bundle, which carries tools. `manifest` defines that format, and `bundled_tools`
imports the tools through `importer` and `redirects`. `archive` unpacks a zip file. Making a bundle
is the job of `tool4py._bundle`.
"""
