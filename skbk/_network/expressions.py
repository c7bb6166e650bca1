"""Arithmetic on continuous variables, as data: read from text, traced from a function, and run.

An expression is a tree of Python's `ast` in which the variables go by position, as ``_0``. Text is
interpreted and never executed, so a file can bring no code.
"""

import ast
import functools
import keyword
import numbers
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from skbk._base.messages import closest

MAX_LENGTH, MAX_DEPTH, MAX_BRANCHES = 20_000, 150, 256

_OPERATORS: dict[type, tuple[str, np.ufunc]] = {
    ast.Add: ("add", np.add),
    ast.Sub: ("sub", np.subtract),
    ast.Mult: ("mul", np.multiply),
    ast.Div: ("truediv", np.divide),
    ast.Pow: ("pow", np.power),
}
_COMPARISONS: dict[type, tuple[str, np.ufunc]] = {
    ast.Lt: ("lt", np.less),
    ast.LtE: ("le", np.less_equal),
    ast.Gt: ("gt", np.greater),
    ast.GtE: ("ge", np.greater_equal),
}
_ON_STATES: dict[type, Callable[[Any, Any], Any]] = {ast.Eq: operator.eq, ast.NotEq: operator.ne}
_PLAIN = ("exp", "expm1", "log", "log10", "log2", "log1p", "sqrt", "sin", "cos", "tanh", "where")
FUNCTIONS: dict[str, Any] = {name: getattr(np, name) for name in _PLAIN}
FUNCTIONS |= {"abs": np.absolute, "min": np.minimum, "max": np.maximum}


class Symbol:
    """Stands in for a number while a function runs, and records what is done with it."""

    def __init__(self, tree: ast.expr, parts: Sequence["Symbol"], decide: Callable) -> None:
        self.tree, self._decide = tree, decide
        self.size: int = 1 + sum(part.size for part in parts)
        self.depth: int = 1 + max((part.depth for part in parts), default=0)
        if self.size > MAX_LENGTH // 4 or self.depth > MAX_DEPTH:
            raise ValueError("it is too long; split it among several nodes")

    def apply(self, function: Any, *operands: Any) -> "Symbol":
        """Record a call of one of NumPy's functions."""
        parts = [o if isinstance(o, Symbol) else Symbol(constant(o), (), bool) for o in operands]
        trees = [part.tree for part in parts]
        tree: ast.expr | None = None
        for kind, (_, known) in _OPERATORS.items():
            tree = ast.BinOp(trees[0], kind(), trees[1]) if known is function else tree
        for kind, (_, known) in _COMPARISONS.items():
            tree = ast.Compare(trees[0], [kind()], trees[1:]) if known is function else tree
        for name, known in FUNCTIONS.items():
            tree = ast.Call(ast.Name(name), trees, []) if known is function else tree
        if tree is None:
            raise ValueError(f"it uses {function.__name__}, which is none of {list(FUNCTIONS)}")
        return Symbol(tree, parts, self._decide)

    def __array_ufunc__(self, function: np.ufunc, _: str, *operands: Any) -> "Symbol":
        if function is np.square:
            return self.apply(np.power, *operands, 2)
        return self.apply(function, *operands)

    def __array_function__(self, function: Any, _: Any, operands: Any, __: Any) -> "Symbol":
        if function is np.clip:
            return self.apply(np.minimum, self.apply(np.maximum, *operands[:2]), *operands[2:])
        return self.apply(function, *operands)

    def __neg__(self) -> "Symbol":
        return Symbol(ast.UnaryOp(ast.USub(), self.tree), [self], self._decide)

    def __abs__(self) -> "Symbol":
        return self.apply(np.absolute, self)

    def __bool__(self) -> bool:
        if not isinstance(self.tree, ast.Compare):
            raise ValueError("a measurement is neither true nor false; compare it with a number")
        return self._decide(self)

    def __and__(self, other: Any) -> bool:
        return bool(self) and bool(other)

    def __or__(self, other: Any) -> bool:
        return bool(self) or bool(other)

    __rand__, __ror__ = __and__, __or__

    def __eq__(self, other: object) -> bool:
        raise ValueError("a measurement is never exactly equal to anything; use < or >")

    def __float__(self) -> float:
        raise ValueError("it needs a plain number; use NumPy's functions, not those of math")


def _define_operators() -> None:
    def method(function: np.ufunc, reflected: bool) -> Any:
        if reflected:
            return lambda self, other: self.apply(function, other, self)
        return lambda self, other: self.apply(function, self, other)

    for name, function in (*_OPERATORS.values(), *_COMPARISONS.values()):
        setattr(Symbol, f"__{name}__", method(function, False))
    for name, function in _OPERATORS.values():
        setattr(Symbol, f"__r{name}__", method(function, True))


_define_operators()


def constant(value: Any) -> ast.expr:
    """Give the tree of a finite number."""
    if not isinstance(value, numbers.Real | np.bool_) or not np.isfinite(number := float(value)):
        raise ValueError(f"it has {value!r} where a finite number belongs")
    size = ast.Constant(
        int(abs(number)) if number.is_integer() and abs(number) < 1e15 else abs(number)
    )
    return ast.UnaryOp(ast.USub(), size) if number < 0 else size


#: The comparisons that a run of a function met, each with its outcome, and the function's result.
Path = tuple[list[tuple[Symbol, bool]], Any]


def paths(function: Callable[..., Any], arguments: Sequence[Any]) -> Iterator[Path]:
    """Run a function down each of its branches, true ones first. None stands for a variable."""
    met: list[tuple[Symbol, bool]] = []
    script: list[bool] = []

    def decide(comparison: Symbol) -> bool:
        if len(met) > MAX_DEPTH:
            raise ValueError("it makes too many comparisons")
        met.append((comparison, script[len(met)] if len(met) < len(script) else True))
        return met[-1][1]

    symbols = (Symbol(ast.Name(f"_{i}"), (), decide) for i in range(len(arguments)))
    values = [symbol if value is None else value for symbol, value in zip(symbols, arguments)]
    for _ in range(MAX_BRANCHES):
        met.clear()
        with np.errstate(all="ignore"):
            result = function(*values)
        yield list(met), result
        script = [outcome for _, outcome in met]
        if not any(script):
            return
        script = [*script[: len(script) - 1 - script[::-1].index(True)], False]
    raise ValueError(f"it has more than {MAX_BRANCHES} branches")


def trace(function: Callable[..., Any], arguments: Sequence[Any]) -> str:
    """Write down what a function computes, with its branches as calls of `where`."""

    def joined(some: list[Path], depth: int) -> Any:
        if len(some[0][0]) == depth:
            return some[0][1]
        sides = ([path for path in some if path[0][depth][1] is side] for side in (True, False))
        comparison = some[0][0][depth][0]
        return comparison.apply(np.where, comparison, *(joined(s, depth + 1) for s in sides))

    result = joined(list(paths(function, arguments)), 0)
    return ast.unparse(result.tree if isinstance(result, Symbol) else constant(result))


def read(text: str, names: Sequence[str]) -> Callable[..., Any]:
    """Give the function that text spells. A name that is no identifier goes between backticks."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it has more than {MAX_LENGTH:,} characters")
    places = {name: i for i, name in enumerate(names)}

    def quoted(match: re.Match[str]) -> str:
        if (name := match[1].replace("``", "`")) not in places:
            raise ValueError(f"{name!r} is no parent. {closest(name, names)}".rstrip(". "))
        places[stand_in := f"_quoted_{places[name]}"] = places[name]
        return f" {stand_in} "

    try:
        tree = ast.parse(re.sub("`((?:[^`]|``)+)`", quoted, text).strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError("it is no expression; put names with spaces between backticks") from None
    return lambda *values: _run(tree, {name: values[i] for name, i in places.items()}, 0)


@functools.lru_cache(maxsize=4096)
def runnable(expression: str, n_variables: int) -> Callable[..., Any]:
    """Give the function of what `trace` wrote. It takes arrays."""
    return read(expression, [f"_{i}" for i in range(n_variables)])


@functools.lru_cache(maxsize=4096)
def is_linear(expression: str) -> bool:
    """Say whether what `trace` wrote is a constant plus multiples of its variables."""

    def degree(tree: ast.AST) -> int:
        match tree:
            case ast.Name(id=name):
                return int(name.startswith("_"))
            case ast.BinOp(op=ast.Mult()):
                return degree(tree.left) + degree(tree.right)
            case ast.BinOp(op=ast.Div()):
                return degree(tree.left) + 2 * degree(tree.right)
        parts = max(map(degree, ast.iter_child_nodes(tree)), default=0)
        is_sum = isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub)
        return parts if is_sum or isinstance(tree, ast.UnaryOp) else 2 * parts

    return degree(ast.parse(expression, mode="eval").body) <= 1


def spelled(expression: str, names: Sequence[str]) -> str:
    """Write what `trace` wrote as `read` takes it."""

    def name(match: re.Match[str]) -> str:
        found = names[int(match[1])]
        plain = re.fullmatch("[A-Za-z][A-Za-z0-9_]*", found) and not keyword.iskeyword(found)
        return found if plain else f"`{found.replace('`', '``')}`"

    return re.sub(r"\b_(\d+)", name, expression)


def _run(tree: ast.expr, values: dict[str, Any], depth: int) -> Any:
    def run(part: ast.expr) -> Any:
        return _run(part, values, depth + 1)

    def number(part: ast.expr) -> Any:
        # A comparison counts as 0 or 1. Floats also keep a tower of powers from taking for ever.
        found = run(part)
        if isinstance(found, Symbol):
            return found
        return (found if hasattr(found, "astype") else np.asarray(found)).astype(float)[()]

    if depth > MAX_DEPTH:
        raise ValueError("it is too long; split it among several nodes")
    match tree:
        case ast.Constant(value=int() | float() | str() as value):
            return value
        case ast.Name(id=name) if name in values:
            return values[name]
        case ast.Name(id=name):
            raise ValueError(f"{name!r} is no parent. {closest(name, values)}".rstrip(". "))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
            return -number(tree.operand) if isinstance(sign, ast.USub) else number(tree.operand)
        case ast.BinOp(op=ast.BitXor()):
            raise ValueError("a power is written ** and not ^")
        case ast.BinOp() if type(tree.op) in _OPERATORS:
            return _OPERATORS[type(tree.op)][1](number(tree.left), number(tree.right))
        case ast.Compare(ops=[kind], comparators=[right]) if type(kind) in _COMPARISONS:
            return _COMPARISONS[type(kind)][1](number(tree.left), number(right))
        case ast.Compare(ops=[kind], comparators=[right]) if type(kind) in _ON_STATES:
            return _ON_STATES[type(kind)](run(tree.left), run(right))
        case ast.Compare(ops=[_, _, *_]):
            pairs = zip([tree.left, *tree.comparators], tree.ops, tree.comparators)
            return all(run(ast.Compare(left, [kind], [right])) for left, kind, right in pairs)
        case ast.BoolOp():
            return (all if isinstance(tree.op, ast.And) else any)(map(run, tree.values))
        case ast.UnaryOp(op=ast.Not()):
            return not run(tree.operand)
        case ast.IfExp():
            return run(tree.body if run(tree.test) else tree.orelse)
        case ast.Call(func=ast.Name(id=name), args=parts, keywords=[]) if name in FUNCTIONS:
            if len(parts) == getattr(FUNCTIONS[name], "nin", 3):
                return FUNCTIONS[name](*map(number, parts))
    raise ValueError(
        f"{ast.unparse(tree)[:60]!r} is beyond + - * / **, comparisons, if-else and "
        f"{', '.join(FUNCTIONS)}"
    )
