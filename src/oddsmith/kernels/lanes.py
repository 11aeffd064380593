"""Eight floats that kernels treat as one number, for loops that the compiler cannot vectorise unaided.

`+`, `-`, `*` and `/` work on lanes, and mix them with plain floats. LLVM maps them to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from oddsmith.arrays import Floats

WIDTH = 8
# Whether the processor has registers for some thirty lanes. With fewer, it holds only about six.
HAS_MANY_REGISTERS = bool(binding.get_host_cpu_features().get("avx512f"))
type Lanes = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_POSITION = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def in_whole_lanes(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(size: int) -> Floats:
    """Scratch space that starts on a cache line. Lanes that straddle two take twice as long to write."""
    floats = np.zeros(size + WIDTH)
    return floats[-floats.ctypes.data // 8 % WIDTH :][:size]


def _widened(builder: Any, value: Any) -> Any:
    if value.type == _DOUBLES:
        return value
    first = builder.insert_element(_DOUBLES(None), value, _POSITION(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_POSITION, WIDTH)(None))


def _elementwise(operands: tuple[Any, ...], build: Callable[..., Any], result: Any = None) -> Any:
    """An intrinsic on floats, or on lanes if any operand is lanes."""
    wide = _LANES in operands

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *(_widened(builder, value) if wide else value for value in arguments))

    kinds = [kind if kind == _LANES else types.float64 for kind in operands]
    return (result or (_LANES if wide else types.float64))(*kinds), generate


def _define(operations: tuple[Any, Any], instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _LANES if _LANES in (left, right) and {left, right} <= {_LANES, types.float64} else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # A flag of our own keeps the enclosing kernel from reordering the arithmetic.
        return getattr(builder, instruction)(*(_widened(builder, value) for value in arguments), flags=["contract"])

    for operation in operations:
        type_callable(operation)(lambda context: typer)
        for pair in ((_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)):
            lower_builtin(operation, *pair)(generate)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv, operator.itruediv), "fdiv")


def _call(builder: Any, name: str, *values: Any, result: Any = _DOUBLES) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, values, fastmath=["reassoc", "nnan"])


@intrinsic
def splat(typing_context: Any, value: Any) -> Any:
    return _elementwise((value,), _widened, _LANES)


@intrinsic
def if_less(typing_context: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, lane by lane."""
    return _elementwise((a, b, then, otherwise), lambda ops, a, b, x, y: ops.select(ops.fcmp_ordered("<", a, b), x, y))


@intrinsic
def if_equal(typing_context: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _elementwise((a, b, then, otherwise), lambda ops, a, b, x, y: ops.select(ops.fcmp_ordered("==", a, b), x, y))


@intrinsic
def lesser(typing_context: Any, a: Any, b: Any) -> Any:
    """The smaller, or `b` if either is NaN."""
    return _elementwise((a, b), lambda ops, a, b: ops.select(ops.fcmp_ordered("<", a, b), a, b))


@intrinsic
def greater(typing_context: Any, a: Any, b: Any) -> Any:
    """The larger, or `b` if either is NaN."""
    return _elementwise((a, b), lambda ops, a, b: ops.select(ops.fcmp_ordered(">", a, b), a, b))


@intrinsic
def any_less(typing_context: Any, a: Any, b: Any) -> Any:
    def build(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return _elementwise((a, b), build, types.boolean)


@intrinsic
def root(typing_context: Any, lanes: Any) -> Any:
    return _elementwise((lanes,), lambda builder, lanes: _call(builder, "sqrt", lanes))


@intrinsic
def floor(typing_context: Any, lanes: Any) -> Any:
    return _elementwise((lanes,), lambda builder, lanes: _call(builder, "floor", lanes))


@intrinsic
def least_of(typing_context: Any, lanes: Any) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        return _call(builder, "vector.reduce.fmin", lanes, result=ir.DoubleType())

    return _elementwise((lanes,), build, types.float64)


@intrinsic
def sum_of(typing_context: Any, lanes: Any) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", ir.DoubleType()(0), lanes, result=ir.DoubleType())

    return _elementwise((lanes,), build, types.float64)


@intrinsic
def low_bits_as_exponent(typing_context: Any, value: Any) -> Any:
    """The float whose exponent field is the low bits of `value`, and whose mantissa is zero."""

    def build(builder: Any, value: Any) -> Any:
        whole = ir.VectorType(ir.IntType(64), WIDTH) if value.type == _DOUBLES else ir.IntType(64)
        return builder.bitcast(builder.shl(builder.bitcast(value, whole), whole(52)), value.type)

    return _elementwise((value,), build)


def _address(context: Any, builder: Any, array_type: Any, place: Any, kind: Any) -> Any:
    array, offset = place[:2]
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())


@intrinsic
def peek(typing_context: Any, array: Any, offset: Any) -> Any:
    """One element, counted from the start of the array's memory whatever its shape."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments, context.get_data_type(array.dtype)))

    return array.dtype(array, types.intp), generate


@intrinsic
def load(typing_context: Any, array: Any, offset: Any) -> Any:
    """Eight elements from `offset` on, counted as for `peek`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments, _DOUBLES), align=8)

    return _LANES(array, types.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write eight elements. An array of integers gets their whole parts."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        values = arguments[2] if kind == _DOUBLES else builder.fptosi(arguments[2], kind)
        builder.store(values, _address(context, builder, array, arguments, kind), align=4)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def store_transposed(typing_context: Any, array: Any, offset: Any, stride: Any, rows: Any) -> Any:
    """Write a square of eight lanes by columns, which are `stride` elements apart."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        square = cgutils.unpack_tuple(builder, arguments[3])
        for bit in (1, 2, 4):  # Swap this bit between each element's row and its column.
            sources = [
                [WIDTH * bool(lane & bit) + (lane & ~bit | row & bit) for lane in range(WIDTH)] for row in range(8)
            ]
            square = [
                builder.shuffle_vector(square[row & ~bit], square[row | bit], ir.VectorType(_POSITION, WIDTH)(source))
                for row, source in enumerate(sources)
            ]
        start, step = arguments[1:3]
        for column in square:
            builder.store(column, _address(context, builder, array, (arguments[0], start), _DOUBLES), align=8)
            start = builder.add(start, step)

    return types.void(array, types.intp, types.intp, rows), generate
