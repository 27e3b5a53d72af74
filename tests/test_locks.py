"""`locks/` pins every package that the project needs. `make lock` renews it."""

import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.data import ROOT


def applying(lines, extras=()):
    """The requirements among these lines that hold on this platform, with these extras."""
    return [
        requirement
        for requirement in map(Requirement, lines)
        if not requirement.marker
        or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras))
    ]


def pins_of(lock):
    lines = (ROOT / "locks" / lock).read_text().splitlines()
    pins = applying(line for line in lines if not line.startswith("#"))
    return {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}


def needed_by(requirement, pinned_version):
    """What the installed package requires, unless it is another release than the lock's."""
    try:
        installed = metadata.distribution(requirement.name)
    except metadata.PackageNotFoundError:
        return []
    is_pinned = installed.version.removesuffix("+cpu") == pinned_version
    return applying(installed.requires or [], requirement.extras) if is_pinned else []


def test_the_declared_dependencies_and_all_that_they_bring_are_pinned():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, pins = declared["project"], pins_of("main.txt")
    # Walking from these leaves out whatever was installed by hand.
    waiting = applying([*project["dependencies"], *project["optional-dependencies"]["dev"]])
    waiting += applying(declared["build-system"]["requires"])
    seen, unmet = set(), []
    while waiting:
        if (requirement := waiting.pop()) in seen:
            continue
        seen.add(requirement)
        version = pins.get(canonicalize_name(requirement.name))
        if version is None or not requirement.specifier.contains(version, prereleases=True):
            unmet.append(str(requirement))
        waiting += needed_by(requirement, version)
    assert not unmet, "Run `make lock`."
