"""The format of a bundle: where it keeps its files, and the manifest that describes its tools."""

import functools
import json
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

import attrs

from .._errors import SkillError
from .._params.dumping import dump
from .._tool.serialization import make_converter, register_format

if TYPE_CHECKING:
    from cattrs import Converter

FORMAT = "tool4py-bundle"
VERSION = 2
MANIFEST = "scripts/tools.json"
SCRIPT = "scripts/call.py"
SOURCE = "scripts/src"
RUNTIME = "scripts/call.runtime.json"
REQUIREMENTS = "scripts/call.requirements.txt"

MAX_FILES = 10_000
MAX_BYTES = 256 * 2**20
"""The most that a zip file may unpack to."""


RecipeKind = Literal["tool", "function", "schema"]
Step = tuple[Literal["attribute", "item", "call", "tool"], Any]
"""An operation and its key: get an attribute or an item, call, or get a toolkit's tool."""

_LIMIT = int | float | None


def _value_types(**types: Any) -> Callable[[object, object, Mapping[str, object]], None]:
    """An attrs validator for a dict, which checks these keys where they are present."""

    def check(instance: object, attribute: object, values: Mapping[str, object]) -> None:
        for key, value in values.items():
            if not isinstance(value, types.get(key, object)):
                raise TypeError(f"{key!r} has a value of the wrong type")

    return check


@attrs.frozen
class EnvironmentVariable:
    """The environment variable that fills one field of one tool."""

    field: str
    name: str
    required: bool


@attrs.frozen
class Recipe:
    """How to rebuild a tool: import a module, and follow steps from it to an object.

    Attributes:
        kind: Whether that object is the tool, its function, or the handler of a `SchemaTool`.
        module: The module's name. A `SchemaTool` without a handler has none, and no steps.
        bundled: Whether the module is in the bundle's source, rather than installed.
        parameters: The JSON Schema, if the kind is ``schema``.
    """

    kind: RecipeKind
    module: str | None = None
    bundled: bool | None = None
    steps: list[Step] | None = None
    parameters: dict[str, Any] | None = None

    def __attrs_post_init__(self) -> None:
        location = (self.module, self.bundled, self.steps)
        has_no_handler = self.kind == "schema" and location == (None, None, None)
        if None in location and not has_no_handler:
            raise ValueError("a recipe needs 'module', 'bundled' and 'steps'")


@attrs.frozen(kw_only=True)
class ToolMetadata:
    """One tool of a bundle."""

    name: str
    description: str
    input_schema: dict[str, Any]
    settings: dict[str, Any] = attrs.field(
        validator=_value_types(timeout=_LIMIT, retries=int, requires_approval=bool)
    )
    environment: list[EnvironmentVariable]
    recipe: Recipe


@attrs.frozen(kw_only=True)
class Manifest:
    """The content of a bundle's ``scripts/tools.json``.

    Attributes:
        skill: The skill's name, in the form that Agent Skills allows.
        dependencies: The distributions that the source needs, as pip takes them. Format 1 has
            tool4py among them, and format 2 has what the bundle's copy of tool4py needs.
        variables: The environment variables that the source reads, and whether each is required.
            Format 1 does not have them.
        options: Keyword arguments for the `Toolkit` that the bundle's script makes.
        files: The paths of the bundle's other files.
    """

    format: str = FORMAT
    version: int = VERSION
    skill: str
    dependencies: list[str] = attrs.field(factory=list)
    variables: dict[str, bool] = attrs.field(factory=dict)
    options: dict[str, Any] = attrs.field(
        validator=_value_types(timeout=_LIMIT, max_output=_LIMIT, max_arguments=int | float)
    )
    tools: list[ToolMetadata]
    files: list[str] = attrs.field(factory=list)


_STORED_KEYS: dict[type, dict[str, str]] = {
    EnvironmentVariable: {"field": "field", "name": "name", "required": "required"},
    Recipe: {
        "kind": "kind",
        "module": "module",
        "bundled": "bundled",
        "steps": "steps",
        "parameters": "parameters",
    },
    ToolMetadata: {
        "name": "name",
        "description": "description",
        "input_schema": "inputSchema",
        "settings": "settings",
        "environment": "environment",
        "recipe": "recipe",
    },
    Manifest: {
        "format": "format",
        "version": "version",
        "skill": "skill",
        "dependencies": "dependencies",
        "variables": "variables",
        "options": "options",
        "tools": "tools",
        "files": "files",
    },
}


def encode_manifest(manifest: Manifest) -> bytes:
    stored = _converter().unstructure(manifest)
    if manifest.version == 1:
        del stored["variables"]
    text = json.dumps(stored, indent=2, ensure_ascii=False)
    return f"{text}\n".encode()


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or `None` if the folder is not a bundle.

    Raises:
        SkillError: The manifest is unreadable, damaged or of another version.
    """
    stored = _read_json(folder)
    if stored is None:
        return None
    try:
        return _converter().structure(stored, Manifest)
    except KeyError as error:
        raise damaged_manifest(folder, f"the key {error} is missing") from None
    except (TypeError, ValueError) as error:
        raise damaged_manifest(folder, str(error)) from None


def damaged_manifest(folder: Path, reason: str) -> SkillError:
    return SkillError(
        f"{folder / MANIFEST} is damaged ({reason}); bundle the skill again, into an empty folder"
    )


def is_bundle_folder(folder: Path) -> bool:
    return _read_json(folder) is not None


def is_bundle_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{path.stem}/{MANIFEST}") as file:
            return _parse(file.read(MAX_BYTES)) is not None
    except (OSError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return False


def _read_json(folder: Path) -> dict[str, Any] | None:
    """The folder's manifest as JSON values, with only its format and version checked."""
    path = folder / MANIFEST
    if not os.path.isfile(path):
        return None
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SkillError(f"{path} cannot be read: {error.strerror}") from error
    stored = _parse(data)
    if stored is None and f'"format": "{FORMAT}"'.encode() in data[:100]:
        raise damaged_manifest(folder, "it is not a valid JSON object")
    if stored is not None and stored.get("version") not in range(1, VERSION + 1):
        raise SkillError(
            f"{path} is in format version {stored.get('version')!r}, and this tool4py reads "
            f"versions up to {VERSION}; upgrade tool4py"
        )
    return stored


def _parse(data: bytes) -> dict[str, Any] | None:
    """A manifest of any version, or `None` if this is some other file."""
    try:
        stored = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return stored if isinstance(stored, dict) and stored.get("format") == FORMAT else None


@functools.cache
def _converter() -> "Converter":
    converter = make_converter()

    # People can edit a manifest, so each value's type is checked.
    def read_list(value: object, hint: Any) -> list[Any]:
        return [converter.structure(item, get_args(hint)[0]) for item in _expect(value, list)]

    def read_step(value: Any, hint: Any) -> Step:
        if len(_expect(value, list)) != 2 or value[0] not in get_args(get_args(hint)[0]):
            raise ValueError("a recipe has a step that is not an operation and a key")
        return value[0], value[1]

    def read_kind(value: object, hint: Any) -> object:
        if value not in get_args(hint):
            raise ValueError(f"a recipe has the unknown kind {value!r}")
        return value

    converter.register_structure_hook(str, _expect)
    converter.register_structure_hook(bool, _expect)
    converter.register_structure_hook_func(_is_generic(dict), _expect)
    converter.register_structure_hook_func(_is_generic(list), read_list)
    converter.register_structure_hook_func(lambda t: t == Step, read_step)
    converter.register_structure_hook_func(lambda t: t == RecipeKind, read_kind)
    converter.register_unstructure_hook_func(_is_generic(dict), dump)

    def write_recipe(recipe: Recipe) -> dict[str, Any]:
        stored = converter.unstructure(recipe)
        return {key: value for key, value in stored.items() if value is not None}

    for cls, keys in _STORED_KEYS.items():
        register_format(converter, cls, keys, writers={"recipe": write_recipe})
    return converter


def _is_generic(cls: object) -> Callable[[object], bool]:
    return lambda hint: get_origin(hint) is cls


def _expect(value: Any, hint: Any) -> Any:
    expected = get_origin(hint) or hint
    if not isinstance(value, expected):
        raise TypeError(f"expected a {expected.__name__}, and found {value!r:.40}")
    return value
