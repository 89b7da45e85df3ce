"""Tell which parts of a module can run when a model is built, without running it.

A model file is often a training script too. What only that script uses, such as its data, must stay out of a kit.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

_Function = ast.FunctionDef | ast.AsyncFunctionDef
# Methods that torch or our stages call, so that the user's code need not name them.
_CALLED_METHODS = {"forward", "backward", "setup_context", "train", "eval", "to", "generate", "get_example_inputs"}
# An assignment that calls only these reads no file. It matters only if its name is used.
_PATH_FUNCTIONS = {
    *("Path", "PurePath", "join", "joinpath", "dirname", "abspath", "realpath", "resolve", "absolute", "expanduser"),
    *("with_name", "with_suffix", "cwd", "getcwd", "getenv", "str", "dict", "format"),
}
_LOOKS_UP_ANY_NAME = {"globals", "eval", "import_module", "__import__", "__subclasses__"}


@dataclass
class Names:
    """The names that some code uses."""

    own: set[str] = field(default_factory=set)  # of its own module
    imported: set[str] = field(default_factory=set)  # of other modules
    attributes: set[str] = field(default_factory=set)  # of any object
    are_computed: bool = False  # whether it looks names up at run time, as `getattr(layers, name)` does

    def add(self, other: "Names") -> None:
        """Add what another module's code uses of the modules that it imports."""
        self.imported |= other.imported
        self.attributes |= other.attributes
        self.are_computed |= other.are_computed


@dataclass
class Reached:
    nodes: list[ast.AST] = field(default_factory=list)  # every node of the code that can run
    names: Names = field(default_factory=Names)


class ModuleCode:
    """A module's code, divided by what makes it run. `is_library` says whether a module is not the user's."""

    def __init__(self, tree: ast.Module, is_library: Callable[[str], bool]) -> None:
        self.tree = tree
        self._on_import: list[ast.AST] = []
        self._as_script: list[ast.AST] = []  # under `if __name__ == "__main__"`
        self._definitions: dict[str, list[ast.AST]] = defaultdict(list)
        self._add_statements(tree.body)
        self._imported_as: dict[str, str] = {}  # the original names of what it imports of the user's, by its own
        self._of_libraries: set[str] = set()  # `json.load` must not count as a use of the user's `load`
        for node in ast.walk(tree):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                name, module = alias.asname or alias.name.partition(".")[0], getattr(node, "module", alias.name)
                if not getattr(node, "level", 0) and is_library(module.partition(".")[0]):
                    self._of_libraries.add(name)
                else:
                    self._imported_as[name] = alias.name

    def reach(self, entry_points: set[str], used_elsewhere: Names) -> Reached:
        """Return the code that can run if the module is imported, and these names of it are used."""
        wanted = entry_points | used_elsewhere.imported
        reached = self._follow(self._on_import, wanted, used_elsewhere.attributes)
        # Code can also be found through a registry or a computed name. Assume that, unless it belongs to the script.
        any_name = used_elsewhere.are_computed or reached.names.are_computed
        findable = {name for name, nodes in self._definitions.items() if any(_is_findable(n, any_name) for n in nodes)}
        of_script = self._follow(self._as_script, set(), set()).names.own
        # A script may build the model too, so a computed name may lead to a class that it uses.
        of_script -= {name for name, nodes in self._definitions.items() if any(map(_has_forward, nodes))}
        return self._follow(self._on_import, wanted | (findable - of_script), used_elsewhere.attributes)

    def _add_statements(self, statements: Iterable[ast.stmt]) -> None:
        for node in statements:
            if isinstance(node, ast.If) and (is_main := _is_main(node.test)) is not None:
                self._as_script += node.body if is_main else node.orelse
                self._add_statements(node.orelse if is_main else node.body)
            elif isinstance(node, _Function | ast.ClassDef):
                self._definitions[node.name].append(node)
                self._on_import += _run_when_defined(node)
            elif names := _constants_defined(node):
                for name in names:
                    self._definitions[name].append(node)
            else:
                self._on_import.append(node)

    def _follow(self, start: list[ast.AST], wanted: set[str], attributes: set[str]) -> Reached:
        reached, waiting = Reached(), list(start)
        names, definitions, methods = reached.names, dict(self._definitions), list[_Function]()
        names.own |= wanted
        while True:
            waiting += [node for name in names.own & definitions.keys() for node in definitions.pop(name)]
            called = [each for each in methods if each.name in attributes or each.name in names.attributes]
            methods = [each for each in methods if each not in called]
            if not (waiting := waiting + called):
                break
            while waiting:
                reached.nodes.append(node := waiting.pop())
                self._note_names(node, names)
                for child in _children(node):
                    if isinstance(node, ast.ClassDef) and isinstance(child, _Function) and _needs_a_caller(child):
                        methods.append(child)
                        # A library's base class may call it. It must then find its modules, at least.
                        waiting += [each for each in ast.walk(child) if isinstance(each, ast.Import | ast.ImportFrom)]
                    else:
                        waiting.append(child)
        for name in names.own - self._definitions.keys():
            if name in self._imported_as or "*" in self._imported_as:
                names.imported.add(self._imported_as.get(name, name))
        return reached

    def _note_names(self, node: ast.AST, names: Names) -> None:
        if isinstance(node, ast.Name):
            names.own.add(node.id)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) not in self._of_libraries:
            names.attributes.add(node.attr)
            if _first_name(node) in self._imported_as:
                names.imported.add(node.attr)
        elif isinstance(node, ast.Call):
            match _called_name(node), node.args:
                case "getattr", [_, ast.Constant(value=str(name)), *_]:
                    names.attributes.add(name)
                    names.imported.add(name)
                case "getattr" | "vars", [owner, *_] if _first_name(owner) in self._imported_as:
                    names.are_computed = True
                case "eval", []:  # a module's method, and not Python's function
                    pass
                case name, _ if name in _LOOKS_UP_ANY_NAME:
                    names.are_computed = True


def _children(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the parts of a node that can run in an imported module. A docstring does not run."""
    if isinstance(node, ast.If) and (is_main := _is_main(node.test)) is not None:
        yield from node.orelse if is_main else node.body
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        yield from ast.iter_child_nodes(node)


def _is_main(test: ast.expr) -> bool | None:
    """Return True if a condition holds only in a script, False if it always fails in one, and None otherwise."""
    match test:
        case ast.BoolOp(op=ast.And(), values=values) if any(map(_is_main, values)):
            return True
        case ast.UnaryOp(op=ast.Not(), operand=ast.Compare() as inner) if (is_main := _is_main(inner)) is not None:
            return not is_main
        case ast.Compare(left=left, ops=[operator], comparators=[right]):
            sides = {ast.unparse(left), ast.unparse(right).strip("()[]{},")}
            if sides == {"__name__", "'__main__'"}:
                return isinstance(operator, ast.Eq | ast.In | ast.Is)
    return None


def _run_when_defined(node: _Function | ast.ClassDef) -> list[ast.AST]:
    """Return the parts of a definition that may read a file on import: default values and class attributes."""
    if isinstance(node, ast.ClassDef):
        inner = [each for each in node.body if isinstance(each, _Function | ast.ClassDef)]
        parts: list[ast.AST] = [each for each in node.body if each not in inner]
        parts += [*node.bases, *(part for each in inner for part in _run_when_defined(each))]
    else:
        parts = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    # A decorator's own arguments are mostly a command line's defaults. So only calls inside them count.
    parts += [
        each for call in node.decorator_list if isinstance(call, ast.Call) for each in (*call.args, *call.keywords)
    ]
    return [part for part in parts if _may_read(part)]


def _constants_defined(node: ast.stmt) -> list[str]:
    """Return the names that a statement such as `DATA = HERE / "x.csv"` assigns, if it does nothing else."""
    if not isinstance(node, ast.Assign | ast.AnnAssign) or _may_read(node):
        return []
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    targets = [each for target in targets for each in (target.elts if isinstance(target, ast.Tuple) else [target])]
    names = [each.id for each in targets if isinstance(each, ast.Name)]
    return names if len(names) == len(targets) else []


def _may_read(node: ast.AST) -> bool:
    calls = [each for each in ast.walk(node) if isinstance(each, ast.Call)]
    return any(_called_name(call) not in _PATH_FUNCTIONS and not _reads_variable(call) for call in calls)


def _reads_variable(call: ast.Call) -> bool:
    return ast.unparse(call.func).endswith("environ.get")


def _is_findable(node: ast.AST, any_name: bool) -> bool:
    """Return whether a definition may be used though no code names it. A decorator can put it in a registry."""
    if not isinstance(node, _Function | ast.ClassDef):
        return any_name
    return any_name or any(
        _first_name(each) not in ("torch", "dataclass", "dataclasses") for each in node.decorator_list
    )


def _has_forward(node: ast.AST) -> bool:
    return isinstance(node, ast.ClassDef) and any(getattr(each, "name", None) == "forward" for each in node.body)


def _needs_a_caller(method: _Function) -> bool:
    return not (method.name.startswith("_") or method.name in _CALLED_METHODS)


def _called_name(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


def _first_name(node: ast.AST) -> str | None:
    """Return `a` for an expression such as `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
