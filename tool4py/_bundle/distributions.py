"""Which installed distributions a bundle declares, and which are private and must be carried."""

import functools
import json
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

_IMPORTS_US = re.compile(rb"^[ \t]*(from|import) +tool4py\b", re.MULTILINE)
_EXTRA = r"""\bextra *== *["']([^"']+)["']"""


def name_of(requirement: str) -> str:
    """The normalised name that a requirement starts with."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def top_names(distribution: Distribution) -> set[str]:
    """The top-level modules that it provides."""
    files = (file for file in distribution.files or () if file.suffix in (".py", ".so", ".pyd"))
    names = {file.parts[0].partition(".")[0] for file in files}
    return set(filter(None, names)) | set((distribution.read_text("top_level.txt") or "").split())


def requirements_of(distribution: Distribution, extras: Iterable[str] = ()) -> Iterator[str]:
    """What it requires, with these of its extras. Other markers are left to the installer."""
    wanted = set(map(name_of, extras))
    for requirement in distribution.requires or ():
        only_for = re.findall(_EXTRA, requirement)
        if not only_for or wanted & set(map(name_of, only_for)):
            yield requirement


def added_by_extras(distribution: Distribution, requirement: str) -> Iterator[str]:
    """What the extras in a requirement of it add, in a form that holds without those extras."""
    extras = _extras_of(requirement).split(",")
    for each in set(requirements_of(distribution, extras)) - set(requirements_of(distribution)):
        plain = re.sub(rf"( *;| and) *{_EXTRA}$", "", each)
        yield re.sub(_EXTRA, "python_version >= '3'", plain)


def _extras_of(requirement: str) -> str:
    return "".join(re.findall(r"^[\w. -]+\[(.*?)\]", requirement))


class Installed:
    """The distributions of this environment."""

    def __init__(self) -> None:
        self._private: dict[str, bool] = {}

    @functools.cached_property
    def by_name(self) -> dict[str, Distribution]:
        named = [(each.metadata["Name"], each) for each in distributions()]
        return {name_of(name): each for name, each in reversed(named) if name}

    @functools.cached_property
    def _by_module(self) -> dict[str, list[Distribution]]:
        owners: dict[str, list[Distribution]] = {}
        for _, each in sorted(self.by_name.items()):
            for top in top_names(each):
                owners.setdefault(top, []).append(each)
        return owners

    def providers(self, parts: list[str]) -> list[Distribution]:
        """Those with a module. Several may share a namespace, such as `google`."""
        owners = self._by_module.get(parts[0], [])
        for depth in range(len(parts), 1, -1) if len(owners) > 1 else ():
            stem = "/".join(parts[:depth])
            starts = (f"{stem}/", f"{stem}.")
            if found := [
                d for d in owners if any(str(f).startswith(starts) for f in d.files or ())
            ]:
                return found
        return owners

    def owners_of_package(self, parts: list[str], root: Path) -> list[Distribution]:
        """Those that a copied package was installed by, as files or as an editable link."""
        found = [d for d in self.providers(parts) if _location(d) == root.resolve()]
        for each in self.by_name.values():
            project = _editable_project(each)
            if project and root.resolve() in (project, project / "src"):
                declared = (each.read_text("top_level.txt") or "").split()
                if parts[0] in declared or (not declared and parts[0] not in ("tests", "scripts")):
                    found.append(each)
        return [each for each in found if name_of(each.name) != "tool4py"]

    def is_private(self, distribution: Distribution) -> bool:
        """Whether installing it by its name would ask an index for a name that is not there."""
        name = name_of(distribution.name)
        if name not in self._private:
            needed = self.closure([name]).values()
            self._private[name] = (
                name == "tool4py"
                or _is_from_no_index(distribution)
                or any(name_of(r) == "tool4py" for d in needed for r in requirements_of(d))
                or _imports_tool4py(distribution)
            )
        return self._private[name]

    def closure(self, requirements: Iterable[str]) -> dict[str, Distribution]:
        """Those that installing the requirements would bring."""
        found, seen, pending = {}, set(), list(requirements)
        while pending:
            requirement = pending.pop()
            name = name_of(requirement)
            extras = _extras_of(requirement)
            if (name, extras) not in seen and name in self.by_name:
                seen.add((name, extras))
                found[name] = self.by_name[name]
                pending += requirements_of(found[name], extras.split(","))
        return found


def _location(distribution: Distribution) -> Path:
    return Path(str(distribution.locate_file(""))).resolve()


def _editable_project(distribution: Distribution) -> Path | None:
    from urllib.request import url2pathname  # Slow to import.

    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not origin.get("dir_info", {}).get("editable"):
        return None
    return Path(url2pathname(origin["url"].removeprefix("file://"))).resolve()


def _is_from_no_index(distribution: Distribution) -> bool:
    if any(c.startswith("Private ::") for c in distribution.metadata.get_all("Classifier") or ()):
        return True
    # conda leaves the path of its own build there.
    by_conda = (distribution.read_text("INSTALLER") or "").strip() == "conda"
    return not by_conda and distribution.read_text("direct_url.json") is not None


def _imports_tool4py(distribution: Distribution) -> bool:
    files = (Path(file.locate()) for file in distribution.files or () if file.suffix == ".py")
    sources = (file.read_bytes() for file in files if file.is_file())
    return any(b"tool4py" in source and _IMPORTS_US.search(source) for source in sources)
