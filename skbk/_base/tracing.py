"""Kernels that are traced: their Python runs once, and each operation emits its instruction.

numba spends seconds on typing and lowering a large kernel, and does so again for each
specialisation. A traced function costs only LLVM's share. In it, `if`, `for` and calls act at
compile time, while `when`, `loop` and `Variable` act at run time. numba still converts the
arguments, optimises the code and caches it.
"""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from skbk._base.jit import intrinsic
from skbk._base.vectors import emit_exp, emit_log, emit_repeat, emit_total

_DOUBLE, _LONG = ir.DoubleType(), ir.IntType(64)

builder: ContextVar[ir.IRBuilder] = ContextVar("builder")


def _arithmetic(on_integers: str, on_floats: str = "", reflected: bool = False) -> Any:
    def operator(x: "Value", y: Any) -> "Value":
        operands = _alike(y, x) if reflected else _alike(x, y)
        if _is_float(operands[0].type):
            return Value(getattr(builder.get(), on_floats)(*operands, flags=["contract"]))
        return Value(getattr(builder.get(), on_integers)(*operands))

    return operator


def _comparison(symbol: str) -> Any:
    def operator(x: "Value", y: Any) -> "Value":
        operands, emit = _alike(x, y), builder.get()
        compare = emit.fcmp_ordered if _is_float(operands[0].type) else emit.icmp_signed
        return Value(compare(symbol, *operands))

    return operator


class Value:
    """An integer, a float, a truth, or a vector of floats or truths, known only at run time."""

    def __init__(self, code: ir.Value) -> None:
        self.code = code

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", True)
    __floordiv__, __rshift__ = _arithmetic("sdiv"), _arithmetic("lshr")
    __and__, __or__ = _arithmetic("and_"), _arithmetic("or_")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__ = _comparison("==")

    def __invert__(self) -> "Value":
        return Value(builder.get().not_(self.code))

    def __bool__(self) -> bool:
        raise TypeError("This is not known until run time. Use `when` or `where`.")

    def lowest_bit(self) -> "Value":
        """Give the position of the lowest bit that is set, in an integer other than zero."""
        return Value(builder.get().cttz(self.code, cgutils.true_bit))

    def any(self) -> "Value":
        """Say whether this truth holds in any lane."""
        emit = builder.get()
        bits = emit.bitcast(self.code, ir.IntType(getattr(self.code.type, "count", 1)))
        return Value(emit.icmp_unsigned("!=", bits, bits.type(0)))


class Variable:
    """A place for a value that changes in a `loop` or under a `when`."""

    def __init__(self, first: Any) -> None:
        self._place = cgutils.alloca_once_value(builder.get(), _code(first))

    @property
    def value(self) -> Value:
        return Value(builder.get().load(self._place))

    @value.setter
    def value(self, new: Any) -> None:
        builder.get().store(_as(_code(new), self._place.type.pointee), self._place)


class Array:
    """A flat array, without negative positions. Its items are read as int64 or float64.

    With a `width`, an item is that many consecutive numbers, as a vector of floats.
    """

    def __init__(self, context: Any, kind: types.Array, array: Any, width: int = 0) -> None:
        self._context, self._kind, self._array, self._width = context, kind, array, width
        self.size = Value(array.nitems)

    def in_lanes(self, width: int) -> "Array":
        """See the same memory as vectors."""
        return Array(self._context, self._kind, self._array, width)

    def address(self, at: Any) -> ir.Value:
        """Point at an item, honouring numba's bounds checks."""
        emit, width = builder.get(), max(self._width, 1)
        first = emit.mul(_code(at), _LONG(width))
        for offset in (0, width - 1) if self._context.enable_boundscheck else ():
            last = emit.add(first, _LONG(offset))
            cgutils.do_boundscheck(self._context, emit, last, self._array.nitems)
        pointer = emit.gep(self._array.data, [first], inbounds=True)
        if self._width:
            return emit.bitcast(pointer, ir.VectorType(pointer.type.pointee, width).as_pointer())
        return pointer

    def prefetch(self, at: Any) -> None:
        """Ask for an item to be brought into the second-level cache, without waiting for it."""
        emit, int32, pointer = builder.get(), ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        function = emit.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        emit.call(function, [emit.bitcast(self.address(at), pointer), int32(0), int32(2), int32(1)])

    def stream(self, at: Any, item: Value) -> None:
        """Write a vector straight to memory. Its address must be a multiple of its size."""
        emit = builder.get()
        store = emit.store(item.code, self.address(at), align=8 * self._width)
        store.set_metadata("nontemporal", emit.module.add_metadata([ir.IntType(32)(1)]))

    def __getitem__(self, at: Any) -> Any:
        emit, pointer = builder.get(), self.address(at)
        if isinstance(record := self._kind.dtype, types.Record):
            pointer = emit.bitcast(pointer, _LONG.as_pointer())
            fields = {n: emit.gep(pointer, [_LONG(record.offset(n) // 8)]) for n in record.fields}
            return SimpleNamespace(**{n: Value(emit.load(field)) for n, field in fields.items()})
        item = emit.load(pointer, align=1)
        if _is_float(item.type):
            return Value(item)
        if self._width:
            return Value(emit.sitofp(item, ir.VectorType(_DOUBLE, self._width)))
        return Value(emit.sext(item, _LONG))

    def __setitem__(self, at: Any, item: Any) -> None:
        pointer = self.address(at)
        builder.get().store(_as(_code(item), pointer.type.pointee), pointer, align=1)


def _code(value: Any) -> ir.Value:
    if isinstance(value, Value):
        return value.code
    return _LONG(int(value)) if isinstance(value, int) else _DOUBLE(value)


def _is_float(kind: ir.Type) -> bool:
    return getattr(kind, "element", kind) == _DOUBLE


def _as(code: ir.Value, kind: ir.Type) -> ir.Value:
    if code.type == kind:
        return code
    if isinstance(kind, ir.VectorType):
        return emit_repeat(builder.get(), _as(code, kind.element), kind.count)
    return (builder.get().sitofp if kind == _DOUBLE else builder.get().trunc)(code, kind)


def _alike(*values: Any) -> list[ir.Value]:
    """Turn integers into floats, and numbers into vectors, if any of the values is one."""
    codes = list(map(_code, values))
    kind = max((c.type for c in codes), key=lambda t: (isinstance(t, ir.VectorType), _is_float(t)))
    return [_as(code, kind) for code in codes]


def repeat(number: Any, width: int) -> Value:
    """Put one number in every lane of a vector of floats."""
    return Value(_as(_code(number), ir.VectorType(_DOUBLE, width)))


def where(truth: Value, then: Any, otherwise: Any) -> Value:
    """Choose between two values, lane by lane if the truth is a vector."""
    if isinstance(truth.code.type, ir.VectorType):
        then = repeat(then, truth.code.type.count)
    return Value(builder.get().select(truth.code, *_alike(then, otherwise)))


def maximum(x: Any, y: Any) -> Value:
    """Give the larger, or `y` if either is NaN."""
    return where(x > y, x, y)


def minimum(x: Any, y: Any) -> Value:
    """Give the smaller, or `y` if either is NaN."""
    return where(x < y, x, y)


def whole(x: Value) -> Value:
    """Round a float towards zero, to an integer."""
    return Value(builder.get().fptosi(x.code, _LONG))


def uniform(next_double: Value, state: Value) -> Value:
    """Draw from [0, 1), given these two addresses of a NumPy bit generator."""
    emit, pointer = builder.get(), ir.IntType(8).as_pointer()
    function = emit.inttoptr(next_double.code, ir.FunctionType(_DOUBLE, [pointer]).as_pointer())
    return Value(emit.call(function, [emit.inttoptr(state.code, pointer)]))


def exp(x: Value) -> Value:
    """Exponentiate a vector; see `emit_exp`."""
    return Value(emit_exp(builder.get(), x.code))


def log(x: Value) -> Value:
    """Take the log of a vector; see `emit_log`."""
    return Value(emit_log(builder.get(), x.code))


def total(x: Value) -> Value:
    """Add up the lanes."""
    return Value(emit_total(builder.get(), x.code))


def when(truth: Value) -> contextlib.AbstractContextManager[Any]:
    """Run the body of a `with` only if the truth holds."""
    return builder.get().if_then(truth.code)


def either(truth: Value) -> Iterator[bool]:
    """Trace the body of a `for` twice: for when the truth holds, and for when it does not."""
    with builder.get().if_else(truth.code) as branches:
        for holds, branch in zip((True, False), branches):
            with branch:
                yield holds


def loop(start: Any, stop: Any, step: Any = 1) -> Iterator[Value]:
    """Run the body of a `for` over a range. It is traced once, and must not be left early.

    A step that is known only at run time must be above zero.
    """
    emit, bounds = builder.get(), (_code(start), _code(stop), _code(step))
    rises = isinstance(step, Value) or step > 0
    with cgutils.for_range_slice(emit, *bounds, inc=rises) as (index, _):
        yield Value(index)
        body = emit.block
    # Our loops are short, and on vectors already. Unrolling them would double the wait for LLVM.
    hint = emit.module.add_metadata([ir.MetaDataString(emit.module, "llvm.loop.unroll.disable")])
    done = [ir.MetaDataString(emit.module, "llvm.loop.isvectorized"), ir.IntType(32)(1)]
    name = ir.MetaDataString(emit.module, body.name)
    hints = emit.module.add_metadata([name, hint, emit.module.add_metadata(done)])
    hints.operands = (hints, *hints.operands[1:])  # LLVM wants a loop's node to begin with itself.
    body.terminator.set_metadata("llvm.loop", hints)


def as_long_as(test: Callable[[], Value]) -> Iterator[None]:
    """Run the body of a `for` as that of a `while`. It too must not be left early."""
    emit = builder.get()
    head, body, end = (emit.append_basic_block(name) for name in ("while", "do", "done"))
    emit.branch(head)
    emit.position_at_end(head)
    emit.cbranch(test().code, body, end)
    emit.position_at_end(body)
    yield
    emit.branch(head)
    emit.position_at_end(end)


def traced(function: Callable[..., None]) -> Any:
    """Make a function an instruction, for an `exact_kernel` to call.

    It gets an `Array` for each array, a `Value` for each int64, float64 or bool, a tuple of those
    for a tuple, and for anything else the `constant` of its numba type.
    """

    def emit(context: Any, emitter: ir.IRBuilder, signature: Any, codes: Any) -> None:
        def argument(kind: Any, code: ir.Value) -> Any:
            if isinstance(kind, types.Tuple | types.UniTuple):
                return tuple(map(argument, kind.types, cgutils.unpack_tuple(emitter, code)))
            if isinstance(kind, types.Array):
                return Array(context, kind, context.make_array(kind)(context, emitter, code))
            return Value(code) if isinstance(kind, types.Number | types.Boolean) else kind.constant

        token = builder.set(emitter)
        try:
            function(*map(argument, signature.args, codes))
        finally:
            builder.reset(token)

    def typing(context: Any, *kinds: types.Type) -> Any:
        return types.void(*kinds), emit

    first = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [first, *inspect.signature(function).parameters.values()]
    typing.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return intrinsic(typing)
