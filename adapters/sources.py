"""The code behind a component: which files it is made of, and a digest that ignores comments."""

import ast
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from testbed.blame import PACKAGES, is_users
from testbed.files import FORMAT, json_digest, json_text

_ROOT = Path(__file__).parents[1]
#: These decide what a run holds, so an edit to them makes it another run.
_WATCHED = ("adapters", "generators", "memories")
#: Their digests as shipped, which tell an edit from an upgrade. `make stamp` writes it.
STAMP = Path(__file__).with_name("shipped.json")


@dataclass(frozen=True)
class Sources:
    #: The user's own files, and Memreel's where they differ from what was shipped, by name.
    own: dict[str, bytes]
    edited: dict[str, bytes]
    #: Of code that is in no file.
    given_digest: str | None = None

    @property
    def digest(self) -> str:
        """The first file's name is left out, so that it can be renamed."""
        (name, first), *helpers = self.own.items()
        return (
            self.given_digest or json_digest([meaning(name, first), _meanings(dict(helpers))])[:16]
        )

    @property
    def edits_digest(self) -> str:
        return json_digest(_meanings(self.edited))[:16]


def sources_of(first: Path, roots: Sequence[Path], package: str = "", only: str = "") -> Sources:
    """A file, and all that it imports from these folders or from Memreel, also inside functions.

    `only` names the one package in those folders that counts.
    """
    first, shipped = first.resolve(), _shipped()
    is_ours = not is_users(first) and first.is_relative_to(_ROOT) and package.startswith(PACKAGES)
    name = first.relative_to(_ROOT).as_posix() if is_ours else first.name
    found, pending = {first: (name, is_ours)}, [(first, package)]
    while pending:
        path, package = pending.pop()
        for module in _imported(path.read_bytes(), package):
            for helper, root in _files_of(
                module, roots if only in ("", module.split(".")[0]) else []
            ):
                if helper not in found:
                    relative = helper.relative_to(root)
                    found[helper] = relative.as_posix(), relative.parts[0] in _WATCHED
                    pending += [(helper, ".".join(relative.parts[:-1]))] * (helper.suffix == ".py")
    own, edited = {}, {}
    for path, (name, is_ours) in found.items():
        content = path.read_bytes()
        if not is_ours or (name not in shipped and name.startswith(_WATCHED)):
            own[name] = content
        elif name in shipped and shipped[name] != meaning(name, content):
            edited[name] = content
    return Sources(own, edited)


def _files_of(module: str, roots: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    parts = module.split(".")
    if parts[0] in _WATCHED:
        # Only what is named, since a package's `__init__` imports every policy.
        named = getattr(sys.modules.get(".".join(parts[:-1])), parts[-1], None)
        owner = str(getattr(named, "__module__", module))
        path = _ROOT / f"{(owner if owner.startswith(_WATCHED) else module).replace('.', '/')}.py"
        data = sorted(path.parent.glob("*.yaml")) if path.parent.parent != _ROOT else []
        yield from ((each, _ROOT) for each in [path, *data] if path.is_file())
    elif parts[0] not in (*PACKAGES, *sys.stdlib_module_names):
        for root in roots:
            places = [root.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1)]
            files = [f for p in places for f in (p / "__init__.py", p.with_name(f"{p.name}.py"))]
            if files := [path for path in files if path.is_file()]:
                yield from ((path, root) for path in files)
                return


@cache
def _imported(source: bytes, package: str) -> list[str]:
    modules: list[str] = []
    for node in ast.walk(_parsed(source) or ast.Pass()):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            base = ".".join(filter(None, [*above, node.module]))
            modules += [base, *(f"{base}.{alias.name}".lstrip(".") for alias in node.names)]
        elif isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            is_import = ast.unparse(node.func).endswith(("import_module", "__import__"))
            modules += [str(node.args[0].value)] * is_import
    return [module for module in modules if all(map(str.isidentifier, module.split(".")))]


def _parsed(source: bytes) -> ast.AST | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def _meanings(files: dict[str, bytes]) -> dict[str, str]:
    return {name: meaning(name, content) for name, content in files.items()}


@cache
def meaning(name: str, content: bytes) -> str:
    """A digest of a file without its comments and layout, the same under every Python."""
    if name.endswith(".yaml"):
        return json_digest(repr(yaml.safe_load(content)))[:16]
    reads_docstrings = b"__doc__" in content or b"getdoc" in content

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return [plain(item) for item in node if not is_filler(item)]
        if not isinstance(node, ast.AST):
            return ascii(node)
        fields = {k: plain(v) for k, v in ast.iter_fields(node) if v is not None and v != []}
        if isinstance(node, ast.JoinedStr):
            # Some versions of Python leave empty pieces in an f-string.
            fields = {"": [plain(v) for v in node.values if getattr(v, "value", v) != ""]}
        return [type(node).__name__, fields]

    def is_filler(node: Any) -> bool:
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return is_text and not reads_docstrings

    tree = _parsed(content)
    return json_digest(plain(tree) if tree else content.hex())[:16]


@cache
def _shipped() -> dict[str, str]:
    return dict(json.loads(STAMP.read_bytes())["files"])


def stamp() -> str:
    paths = (p for top in _WATCHED for p in sorted((_ROOT / top).rglob("*")))
    files = {p.relative_to(_ROOT).as_posix(): p for p in paths if p.suffix in (".py", ".yaml")}
    digests = _meanings({name: path.read_bytes() for name, path in files.items()})
    return json_text({"format": FORMAT, "files": digests})
