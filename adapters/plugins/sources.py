"""The code behind a component: which files it is made of, and a digest that ignores comments."""

import ast
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from memreel.common.errors import PACKAGES
from testbed.disk.files import hash_file, hash_json

_ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Sources:
    #: The user's own files, by name.
    own: dict[str, bytes]
    #: Of code that is in no file.
    given_digest: str | None = None
    #: Those names, by where the files lie.
    paths: dict[Path, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        """The first file's name is left out, so that it can be renamed."""
        (_, first), *helpers = self.own.items()
        return self.given_digest or hash_json([ast_digest(first), _ast_digests(dict(helpers))])[:16]


def sources_of(first: Path, roots: Sequence[Path], package: str = "", only: str = "") -> Sources:
    """Collect a file and all that it imports from these folders, also inside functions.

    `only` names the one package in those folders that counts.
    """
    first = first.resolve()
    found, pending = {first: first.name}, [(first, package)]
    while pending:
        path, package = pending.pop()
        for module in _imported(path.read_bytes(), package):
            for helper, root in _files_of(
                module, roots if only in ("", module.split(".")[0]) else []
            ):
                if helper not in found:
                    relative = helper.relative_to(root)
                    found[helper] = relative.as_posix()
                    pending.append((helper, ".".join(relative.parts[:-1])))
    return Sources({name: path.read_bytes() for path, name in found.items()}, paths=found)


@cache
def package_digest(package: str) -> str:
    """Digest one of Memreel's own packages, and the adapters that it builds on."""
    paths = (path for top in (package, "adapters") for path in sorted((_ROOT / top).rglob("*")))
    return hash_json([hash_file(p) for p in paths if p.suffix in (".py", ".yaml")])[:16]


def _files_of(module: str, roots: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    parts = module.split(".")
    if parts[0] in (*PACKAGES, *sys.stdlib_module_names):
        return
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
            modules += [str(node.args[0].value)] if is_import else []
    return [module for module in modules if all(map(str.isidentifier, module.split(".")))]


def _parsed(source: bytes) -> ast.AST | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def _ast_digests(files: dict[str, bytes]) -> dict[str, str]:
    return {name: ast_digest(content) for name, content in files.items()}


@cache
def ast_digest(content: bytes) -> str:
    """Digest a file without its comments and layout, the same under every Python."""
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
    return hash_json(plain(tree) if tree else content.hex())[:16]
