"""The rule language: comparisons joined by and, or, not. Parsed, never evaluated as Python."""

import ast
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any, Literal

from robotrial.errors import InputError

LONGEST_RULE = 600  # characters
LARGEST_NUMBER = 1e15

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_SYMBOLS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_GRAMMAR = (
    "Compare names with numbers using <, <=, >, >=, == or !=, and join comparisons with and, or, "
    "not and brackets. Write a percentage as a fraction (0.10)."
)


@dataclass(frozen=True)
class Name:
    """A quantity such as `lower`, `info.opening` or `observation[3]`."""

    key: str
    index: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.key + "".join(f"[{position}]" for position in self.index)


@dataclass(frozen=True)
class Comparison:
    """`name op value`. A bare name stands for `name != 0`."""

    name: Name
    op: str
    value: Fraction | str | Name
    bare: bool = False


@dataclass(frozen=True)
class Junction:
    op: Literal["and", "or", "not"]
    parts: tuple["Expression", ...]


Expression = Comparison | Junction


def parse(text: str) -> Expression:
    """Parse a rule, keeping each number exactly as it was written."""
    if len(text) > LONGEST_RULE:
        raise InputError(f"the rule has {len(text)} characters. Shorten it to {LONGEST_RULE}.")
    source = " ".join(text.split())
    try:
        tree = ast.parse(source, mode="eval")
    except (SyntaxError, ValueError):
        raise InputError(f'"{source}" is not a rule. {_GRAMMAR}') from None
    return _expression(tree.body, source)


def evaluate(expression: Expression, test: Callable[[Comparison], Any]) -> Any:
    """Combine what `test` says of each comparison: booleans, or arrays of them."""
    if isinstance(expression, Comparison):
        return test(expression)
    values = [evaluate(part, test) for part in expression.parts]
    if expression.op == "not":
        return values[0] ^ True
    return reduce(operator.and_ if expression.op == "and" else operator.or_, values)


def comparisons(expression: Expression) -> Iterator[Comparison]:
    if isinstance(expression, Comparison):
        yield expression
    else:
        for part in expression.parts:
            yield from comparisons(part)


def _expression(node: ast.expr, source: str) -> Expression:
    match node:
        case ast.BoolOp(op=op, values=values):
            parts = tuple(_expression(value, source) for value in values)
            return Junction("and" if isinstance(op, ast.And) else "or", parts)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return Junction("not", (_expression(operand, source),))
        case ast.Compare(left=left, ops=ops, comparators=rest):
            pairs = zip([left, *rest], ops, rest, strict=False)
            chain = tuple(_comparison(first, op, second, source) for first, op, second in pairs)
            return chain[0] if len(chain) == 1 else Junction("and", chain)
    return Comparison(_name(node, source), "!=", Fraction(0), bare=True)


def _comparison(left: ast.expr, op: ast.cmpop, right: ast.expr, source: str) -> Comparison:
    symbol = _SYMBOLS.get(type(op))
    first, second = _operand(left, source), _operand(right, source)
    if symbol and isinstance(first, Name):
        return Comparison(first, symbol, second)
    if symbol and isinstance(second, Name):
        return Comparison(second, _MIRRORED[symbol], first)
    raise InputError(f'"{source}" is not a rule. {_GRAMMAR}')


def _operand(node: ast.expr, source: str) -> Fraction | str | Name:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Constant(value=bool(truth)):
            return Fraction(truth)
        case ast.Name(id="true" | "false" as word):
            return Fraction(word == "true")
        case ast.Constant(value=int(number) | float(number)) if number <= LARGEST_NUMBER:
            exact = isinstance(number, int) or number == 0
            return Fraction(number if exact else ast.get_source_segment(source, node) or "")
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=ast.Constant() as operand):
            size = _operand(operand, source)
            if isinstance(size, Fraction):
                return -size if isinstance(sign, ast.USub) else size
    return _name(node, source)


def _name(node: ast.expr, source: str) -> Name:
    match node:
        case ast.Name():
            return Name(node.id)
        case (
            ast.Attribute(value=parent, attr=key)
            | ast.Subscript(value=parent, slice=ast.Constant(value=str(key)))
        ) if not (table := _name(parent, source)).index:
            return Name(f"{table.key}.{key}")
        case ast.Subscript(value=parent, slice=subscript):
            array, position = _name(parent, source), _operand(subscript, source)
            if isinstance(position, Fraction) and position.denominator == 1:
                return Name(array.key, (*array.index, int(position)))
    piece = ast.get_source_segment(source, node)
    raise InputError(f'"{piece}" cannot stand in the rule "{source}". {_GRAMMAR}')
