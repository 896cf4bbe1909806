"""The string constants of a Python source, each with the name that the code gives it."""

import ast
import io
import tokenize
import warnings
from collections.abc import Iterator
from itertools import accumulate, pairwise

_WITH_DEFAULT = ("get", "getenv", "pop", "putenv", "setdefault", "setenv")
_TEXTS = ("COMMENT", "STRING", "FSTRING_MIDDLE")

Named = tuple[str, ast.AST, bool]  # a name, an expression, and whether that is surely its value


class PythonSource:
    """A Python text, parsed to find its strings and comments. Raises ValueError for a text that is
    not Python. Positions count characters of `text`."""

    def __init__(self, text: str) -> None:
        is_indented = text.startswith((" ", "\t"))  # As the source of a nested function is.
        head = "if 1:\n" if is_indented else ""
        self._text, self._lines = text, io.StringIO(head + text, newline="").readlines()
        self._starts = list(accumulate(map(len, self._lines), initial=-len(head)))
        try:
            with warnings.catch_warnings(action="ignore"):
                self._tree = ast.parse(head + text)
                lines = (line.rstrip("\r\n") + "\n" for line in self._lines)
                tokens = tokenize.generate_tokens(lines.__next__)
                self._texts = [t for t in tokens if tokenize.tok_name[t.type] in _TEXTS]
        except (SyntaxError, RecursionError, MemoryError, tokenize.TokenError):
            raise ValueError("not Python") from None

    def named(self) -> Iterator[Named]:
        """Every expression that is assigned to a name, passed under one, or follows one."""
        for node in ast.walk(self._tree):
            for name, value, is_sure in (*_assigned(node), *_adjacent(node)):
                if name == "auth" and len(login := _items(value)) == 2:
                    yield "password", login[1], is_sure
                elif name:
                    yield name, value, is_sure

    def prose(self) -> Iterator[tuple[int, int]]:
        """Where each comment and string begins and ends."""
        for token in self._texts:
            (first, start), (last, end) = token.start, token.end
            yield self._starts[first - 1] + start, self._starts[last - 1] + end

    def span(self, node: ast.Constant, value: str) -> tuple[int, int]:
        """Where a value begins and ends in a constant, or where the whole constant does if that
        spells it otherwise."""
        start = self._position(node.lineno, node.col_offset)
        end = self._position(node.end_lineno or 0, node.end_col_offset or 0)
        at = self._text.find(value, start, end)
        return (start, end) if at < 0 else (at, at + len(value))

    def _position(self, line: int, byte: int) -> int:
        text = self._lines[line - 1]
        column = byte if text.isascii() else len(text.encode()[:byte].decode(errors="ignore"))
        return self._starts[line - 1] + column


def constants(expression: ast.AST) -> Iterator[tuple[ast.Constant, str, bool]]:
    """Each string in it, and whether the expression can come out as that very string."""
    whole, waiting = set(), [expression]
    while waiting:
        whole.add(node := waiting.pop())
        waiting += _outcomes(node)
    for node in ast.walk(expression):
        if isinstance(node, ast.Constant) and (text := _text(node)):
            yield node, text, node in whole


def _outcomes(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BoolOp(values=parts) | ast.JoinedStr(values=[_] as parts):
            return parts
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.Call() if _name(node.func) in _WITH_DEFAULT:
            return [*node.args[1:2], *_defaults(node)]
        case ast.Call() if _name(node.func) in ("Secret", "SecretStr", "SecretBytes", "Field"):
            return [*node.args[:1], *_defaults(node)]
        case ast.Call(func=ast.Attribute(attr="encode" | "strip", value=text)):
            return [text]
        case ast.Call():
            return _defaults(node)
    return []


def _assigned(node: ast.AST) -> Iterator[Named]:
    match node:
        case ast.Assign():
            for target in node.targets:
                yield _name(target), node.value, True
                parts = zip(_items(target), _items(node.value), strict=False)
                yield from ((_name(name), value, True) for name, value in parts)
        case ast.AnnAssign(value=ast.expr() as value) | ast.NamedExpr(value=value):
            yield _name(node.target), value, True
        case ast.keyword():
            yield node.arg or "", node.value, True
        case ast.Dict():
            yield from ((_text(k), v, True) for k, v in zip(node.keys, node.values, strict=True))
        case ast.arguments():
            names = reversed([*node.posonlyargs, *node.args, *node.kwonlyargs])
            given = zip(names, reversed([*node.defaults, *node.kw_defaults]), strict=False)
            yield from ((name.arg, value, True) for name, value in given if value)


def _adjacent(node: ast.AST) -> Iterator[Named]:
    match node:
        case ast.Compare():
            yield _name(node.left), node.comparators[0], False
        case ast.FunctionDef(body=[*_, ast.Return(value=ast.Constant() as returned)]):
            yield node.name, returned, False
        case ast.Call():
            is_sure = _name(node.func) in _WITH_DEFAULT
            yield from ((_text(name), value, is_sure) for name, value in pairwise(node.args))
            yield from ((_text(name), v, True) for name in node.args for v in _defaults(node))
        case ast.List() | ast.Tuple():
            for name, value in pairwise(node.elts):
                yield _text(name), value, _text(name)[:2] == "--" and _text(value)[:1] != "-"


def _defaults(call: ast.Call) -> list[ast.expr]:
    return [given.value for given in call.keywords if given.arg == "default"]


def _items(node: ast.AST) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.List | ast.Tuple) else []


def _name(node: ast.expr) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return _text(node.slice) if isinstance(node, ast.Subscript) else ""


def _text(node: ast.AST | None) -> str:
    value = node.value if isinstance(node, ast.Constant) else None
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return text.strip() if isinstance(text, str) else ""
