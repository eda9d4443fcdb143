"""The body of docs/api.md: the signature and docstring of every public name.

The source is parsed and never imported, and each expression is quoted as it is written. So the text does not depend on
the version of Python, nor on what torch and transformers add to a class.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

MODULES = ("charas_fast", "charas_fast.nn", "charas_fast.ops", "charas_fast.models")
_WIDTH = 100  # A longer signature gets a line for each parameter.
_SHOWN_DECORATORS = {"cached_property", "classmethod", "contextmanager", "property", "staticmethod"}


@dataclass(frozen=True)
class Source:
    """A parsed module of the checkout."""

    root: Path
    name: str
    package: str
    text: str
    tree: ast.Module

    def quote(self, node: ast.AST) -> str:
        return " ".join(str(ast.get_source_segment(self.text, node)).split())


Definition = tuple[Source, ast.AST]  # A module's node is its tree, and a constant's is its value.


def reference(root: Path, modules: Sequence[str] = MODULES) -> str:
    """A section for each module. A name that two of them export is described under the first."""
    parts, described = [], set()
    for module in modules:
        source = _parse(root, module)
        if source is None or (exported := _find(source, "__all__")) is None:
            raise LookupError(f"{module} is not a module with an __all__ under {root}")
        links, entries = [], []
        for name in ast.literal_eval(source.quote(exported[1])):
            if (found := _find(source, name)) is None:
                raise LookupError(f"{module} exports {name}, but neither defines it nor imports it from the checkout")
            home, node = found
            heading = home.name if isinstance(node, ast.Module) else name
            links.append(f"[`{name}`](#{heading.lower().replace('.', '')})")
            if not isinstance(node, ast.Module) and node not in described:
                described.add(node)
                entries += [f"### `{name}`", *_describe(name, home, node)]
        parts += [f"## `{module}`", ", ".join(links), *entries]
    return "\n\n".join(filter(None, parts))


@cache
def _parse(root: Path, module: str) -> Source | None:
    """None for another project's module."""
    stem = root.joinpath(*module.split("."))
    for file, package in ((stem / "__init__.py", module), (stem.with_suffix(".py"), module.rpartition(".")[0])):
        if file.is_file():
            text = file.read_text(encoding="utf-8")
            return Source(root, module, package, text, ast.parse(text))
    return None


def _find(source: Source, name: str) -> Definition | None:
    """Follow a name through imports, those under `if TYPE_CHECKING` too, to where the checkout defines it."""
    statements = [line for node in source.tree.body for line in (node.body if isinstance(node, ast.If) else [node])]
    for node in reversed(statements):
        match node:
            case ast.ClassDef() | ast.FunctionDef() if node.name == name:
                return source, node
            case ast.Assign([ast.Name(bound)], value) | ast.AnnAssign(ast.Name(bound), _, ast.expr() as value):
                if bound == name:
                    return source, value
            case ast.ImportFrom(module, aliases, level):
                origin = resolve_name("." * level + (module or ""), source.package)
                for alias in aliases:
                    if (alias.asname or alias.name) == name and origin != source.name:
                        home = _parse(source.root, origin)
                        return _find(home, alias.name) if home else None
    submodule = _parse(source.root, f"{source.name}.{name}")
    return (submodule, submodule.tree) if submodule else None


def _describe(name: str, source: Source, node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef):
        yield from (_code(_signature(name, source, node)), _docstring(node))
    elif isinstance(node, ast.ClassDef):
        yield from _describe_class(name, source, node)
    else:
        yield _code(f"{name} = {source.quote(node)}")


def _describe_class(name: str, source: Source, node: ast.ClassDef) -> Iterator[str]:
    members = _members(source, node)
    home, constructor = members.get("__init__", (source, None))
    if isinstance(constructor, ast.FunctionDef):
        parameters = _parameters(home, constructor)[1:]
    else:  # A dataclass or a configuration, which takes its fields.
        parameters = [
            _parameter(home, key, field.annotation, field.value)
            for key, (home, field) in members.items()
            if isinstance(field, ast.AnnAssign) and not key.startswith("_")
            if "ClassVar" not in home.quote(field.annotation)
        ]
    yield _code(_call(f"class {name}", parameters) if parameters or constructor else f"class {name}")
    bases = [base for base in map(source.quote, node.bases) if not base.startswith("_")]
    yield f"Extends {', '.join(f'`{base}`' for base in bases)}." if bases else ""
    yield _docstring(node)
    yield _docstring(constructor) if isinstance(constructor, ast.FunctionDef) else ""
    for key, (home, member) in members.items():
        if (key.startswith("_") and key != "__call__") or key == "extra_repr":  # Only torch calls that one.
            continue
        match member:
            case ast.FunctionDef() if _docstring(member).startswith("Internal:"):  # for the package's other parts
                continue
            case ast.FunctionDef():
                signature = _signature(key, home, member, is_method=True)
                yield from (f"#### `{name}.{key}`", _code(signature), _docstring(member))
            case ast.Assign(value=ast.Call(ast.Name("property"))):
                yield from (f"#### `{name}.{key}`", _code(f"@property\n{key}"))


def _members(source: Source, node: ast.ClassDef) -> dict[str, Definition]:
    """Its own, and those of the bases that the checkout defines."""
    members: dict[str, Definition] = {}
    for base in reversed(node.bases):
        match _find(source, base.id) if isinstance(base, ast.Name) else None:
            case (home, ast.ClassDef() as parent):
                members |= _members(home, parent)
    for member in node.body:
        match member:
            case ast.FunctionDef(name) if not {f"{name}.setter", f"{name}.deleter"} & _decorators(source, member):
                members[name] = source, member
            case ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]):
                members[name] = source, member
    return members


def _signature(name: str, source: Source, node: ast.FunctionDef, *, is_method: bool = False) -> str:
    """Without `self` or `cls`, and under those decorators that change how it is called."""
    decorators = sorted(_decorators(source, node) & _SHOWN_DECORATORS)
    returns = _type(source, node.returns) if node.returns else ""
    if any(decorator.endswith("property") for decorator in decorators):
        return f"@property\n{name}" + f": {returns}" * bool(returns)
    parameters = _parameters(source, node)[is_method and "staticmethod" not in decorators :]
    return "".join(f"@{decorator}\n" for decorator in decorators) + _call(name, parameters, returns)


def _decorators(source: Source, node: ast.FunctionDef) -> set[str]:
    return {
        source.quote(decorator).removeprefix("functools.").removeprefix("contextlib.")
        for decorator in node.decorator_list
    }


def _parameters(source: Source, node: ast.FunctionDef) -> list[str]:
    def one(argument: ast.arg, default: ast.expr | None = None, stars: str = "") -> str:
        return _parameter(source, stars + argument.arg, argument.annotation, default)

    arguments = node.args
    positional = [*arguments.posonlyargs, *arguments.args]
    found = [*map(one, positional, [None] * (len(positional) - len(arguments.defaults)) + [*arguments.defaults])]
    if arguments.posonlyargs:
        found.insert(len(arguments.posonlyargs), "/")
    if arguments.vararg or arguments.kwonlyargs:
        found.append(one(arguments.vararg, stars="*") if arguments.vararg else "*")
    found += map(one, arguments.kwonlyargs, arguments.kw_defaults)
    return [*found, one(arguments.kwarg, stars="**")] if arguments.kwarg else found


def _parameter(source: Source, name: str, annotation: ast.expr | None, default: ast.expr | None) -> str:
    written = f"{name}: {_type(source, annotation)}" if annotation else name
    if default is None:
        return written
    value = source.quote(default)
    match _find(source, default.id) if isinstance(default, ast.Name) else None:
        case (home, ast.Constant() as constant):  # Its value tells a reader more than its name.
            value = home.quote(constant)
    return f"{written} = {value}" if annotation else f"{written}={value}"


def _type(source: Source, annotation: ast.expr) -> str:
    return source.quote(annotation).strip("\"'")


def _call(name: str, parameters: Sequence[str], returns: str = "") -> str:
    tail = f" -> {returns}" * bool(returns)
    line = f"{name}({', '.join(parameters)}){tail}"
    return (
        line if len(line) <= _WIDTH else "\n".join([f"{name}(", *(f"    {each}," for each in parameters), f"){tail}"])
    )


def _code(text: str) -> str:
    return f"```py\n{text}\n```"  # The blocks marked "python" are those that tests/test_documents.py runs.


def _docstring(node: ast.ClassDef | ast.FunctionDef) -> str:
    """As Markdown: a section such as `Args:` becomes a list, and a page of the manual a link."""

    def section(found: re.Match[str]) -> str:
        if found[1] in ("Returns:", "Yields:"):
            return " ".join(found[0].split())
        entries = (" ".join(entry.split()) for entry in re.split(r"\n {4}(?=\S)", found[2])[1:])
        return f"{found[1]}\n\n" + "\n".join("- " + re.sub(r"^([\w*, ]+):", r"`\1`:", entry) for entry in entries)

    text = ast.get_docstring(node) or ""
    text = re.sub(r"^((?:Args|Attributes|Raises|Returns|Yields):)((?:\n {4}.*)+)", section, text, flags=re.M)
    return re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](\1)", text)
