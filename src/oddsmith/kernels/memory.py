"""Raw views of memory, for kernels.

One compiled kernel serves row-major and column-major matrices alike: it takes any layout, and reads it
through views that the compiler knows are contiguous. Views do not keep their array alive, so they are
only ever taken of a kernel's arguments.
"""

from typing import Any

from llvmlite import ir
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from oddsmith.arrays import Floats
from oddsmith.kernels.jit import scalar

CACHE_LINE = 64
PREFETCH_COLUMNS = 192  # The processor follows longer rows better unaided.


@intrinsic
def _pointer(typing_context: Any, array: Any, byte_offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        as_bytes = builder.bitcast(data, cgutils.voidptr_t)
        return builder.bitcast(builder.gep(as_bytes, [arguments[1]]), data.type)

    return types.CPointer(array.dtype)(array, types.intp), generate


@intrinsic
def _prefetch(typing_context: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flag = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], function_type)
        for_reading, into_level_two, as_data = flag(0), flag(2), flag(1)
        address = builder.bitcast(arguments[0], cgutils.voidptr_t)
        builder.call(function, [address, for_reading, into_level_two, as_data])

    return types.void(pointer), generate


@intrinsic
def borrowed(typing_context: Any, arrays: Any) -> Any:
    """A tuple's arrays without their reference counts, over which threads would contend at every call."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        views = []
        for kind, value in zip(arrays, cgutils.unpack_tuple(builder, arguments[0]), strict=True):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            views.append(array._getvalue())
        return context.make_tuple(builder, arrays, views)

    return arrays(arrays), generate


@scalar
def prefetch(array: Floats, byte_offset: int, n_bytes: int) -> None:
    """Start loading memory that is needed soon. It is only a hint, and harmless past the array's end."""
    for line in range(0, n_bytes, CACHE_LINE):
        _prefetch(_pointer(array, byte_offset + line))


@scalar
def is_row_major(numbers: Floats) -> bool:
    """Whether to read by rows. A block's numbers are contiguous along rows or else along columns."""
    return numbers.shape[1] > 1 and numbers.strides[1] == 8


@scalar
def row_of(numbers: Floats, row: int) -> Floats:
    return carray(_pointer(numbers, row * numbers.strides[0]), numbers.shape[1])


@scalar
def column_of(numbers: Floats, column: int, start: int, count: int) -> Floats:
    return carray(_pointer(numbers, column * numbers.strides[1] + 8 * start), count)


@scalar
def vector_in(scratch: Floats, offset: int, size: int) -> Floats:
    return carray(_pointer(scratch, 8 * offset), size)


@scalar
def matrix_in(scratch: Floats, offset: int, n_rows: int, n_columns: int) -> Floats:
    return carray(_pointer(scratch, scratch.itemsize * offset), (n_rows, n_columns))


@scalar
def four_rows(numbers: Floats, first: int, last: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Four rows at once share the loads of whatever goes with each column. Past `last`, that row repeats."""
    return (
        row_of(numbers, first),
        row_of(numbers, min(first + 1, last)),
        row_of(numbers, min(first + 2, last)),
        row_of(numbers, min(first + 3, last)),
    )
