"""What the site needs beyond docs/, so that the pages can link as plain Markdown does.

The README, the changelog and the samples become pages, and links to them are rewritten.
"""

import ast
import os
import re
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
PAGES = {
    ROOT / "README.md": "index.md",
    ROOT / "CHANGELOG.md": "changelog.md",
    ROOT / "CONTRIBUTING.md": "contributing.md",
    **{path: f"{path.relative_to(ROOT).as_posix()}.md" for path in ROOT.glob("samples/**/*.py")},
}
SOURCES = {page: path for path, page in PAGES.items()}
KEYWORD = griffe.ParameterKind.keyword_only
POSITIONAL = griffe.ParameterKind.positional_or_keyword


class Doctests(griffe.Extension):
    """Show a docstring's example as code, which griffe does only under the heading Examples."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^Example:$", "Examples:", obj.docstring.value)


class AttrsConstructors(griffe.Extension):
    """Give an attrs class the signature of its constructor, which is not in the source."""

    def on_class_members(self, *, node: object, cls: griffe.Class, **_: object) -> None:
        if not isinstance(node, ast.ClassDef) or node.bases or "__init__" in cls.members:
            return
        decorators = [each for each in node.decorator_list if "attrs." in ast.unparse(each)]
        if not decorators:
            return
        positional, keyword = [griffe.Parameter("self", kind=POSITIONAL)], []
        for field in node.body:
            if not isinstance(field, ast.AnnAssign) or "ClassVar" in ast.unparse(field.annotation):
                continue
            name, options = ast.unparse(field.target), _field_options(field.value)
            if name.startswith("_") or options.get("init") == "False":
                continue
            is_keyword = (_keywords(decorators[0]) | options).get("kw_only") == "True"
            (keyword if is_keyword else positional).append(
                griffe.Parameter(
                    name,
                    annotation=cls.attributes[name].annotation,
                    kind=KEYWORD if is_keyword else POSITIONAL,
                    default=options.get("default"),
                )
            )
        parameters = griffe.Parameters(*positional, *keyword)
        cls.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def _keywords(call: ast.expr) -> dict[str | None, str]:
    return {each.arg: ast.unparse(each.value) for each in getattr(call, "keywords", ())}


def _field_options(value: ast.expr | None) -> dict[str | None, str]:
    """The keywords of `attrs.field`, however the field is written. A factory's default is `...`."""
    source = ast.unparse(value) if value else ""
    if value and source.startswith("attrs.field("):
        options = _keywords(value)
    else:
        options = {"default": source} if source else {}
    has_factory = "factory" in options or "attrs.Factory(" in source
    return options | {"default": "..."} if has_factory else options


def on_files(files: Files, config: MkDocsConfig) -> None:
    for path, page in PAGES.items():
        text = path.read_text("utf-8")
        if path.suffix == ".py":
            head = f"---\nsearch: {{exclude: true}}\n---\n# `{page.removesuffix('.md')}`"
            text = f"{head}\n\n````python\n{text}````\n"
        files.append(File.generated(config, page, content=text))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    here = page.file.src_uri
    source = SOURCES.get(here, DOCS / here)

    def rewritten(match: re.Match[str]) -> str:
        target = (source.parent / match[1]).resolve() if match[1] else None
        if target is None:
            return match[0]
        on_site = DOCS / PAGES[target] if target in PAGES else target
        return "](" + Path(os.path.relpath(on_site, (DOCS / here).parent)).as_posix()

    return re.sub(r"(?ms)^```.*?^```+$|\]\((?!https?:)([^)#\s]+)", rewritten, markdown)


def on_post_build(config: MkDocsConfig) -> None:
    """Fail if the reference lacks a public name, as it would one that has no docstring."""
    pages = Path(config.site_dir).glob("reference/**/*.html")
    anchors = {
        name for page in pages for name in re.findall(r'id="([\w.]+)"', page.read_text("utf-8"))
    }
    pinned = (ROOT / "tests/public_api.txt").read_text("utf-8")
    names = re.findall(r"(?m)^(?:class |async )?(tool4py(?:\.[a-z_]+)*\.\w+)(?![\w.])", pinned)
    if missing := sorted(set(names) - anchors):
        raise PluginError(f"the API reference lacks {', '.join(missing)}")
