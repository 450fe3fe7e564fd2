"""Vectors as Numba values, built on LLVM's portable vector types, and the decorator for kernels that use them.

LLVM maps a vector of any length onto the registers of the machine at hand (AVX-512, AVX2, NEON). Nothing here checks
bounds: positions count elements from the start of a contiguous array, and callers leave room for whole vectors.
`+ - & | ^ << >>` work lane by lane, and `==` and `>` give an integer with one bit per lane. The right operand may be
a scalar.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 64
TABLE_SIZE = 32

# Numba's annotations lack some of its options, and take an intrinsic's typing context for an argument.
_jit: Any = njit
intrinsic: Any = extending.intrinsic

# Kernels allocate nothing, so they can do without the reference counts that would tax every array argument.
kernel = _jit(cache=True, nogil=True, error_model="numpy", _nrt=False)
# A step of a kernel is compiled into it, and needs neither a cache entry nor a wrapper for Python.
step = _jit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def aligned(size: int, kind: type) -> np.ndarray:
    """Like `np.empty`, but starting at a cache line, so that no whole vector straddles two."""
    room: np.ndarray = np.empty(size + LANES, kind)
    return room[-room.ctypes.data % LANES // room.itemsize :][:size]


class Vector(types.Type):
    """The Numba type of a fixed number of integers."""

    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        self.llvm = ir.VectorType(ir.IntType(element.bitwidth), lanes)
        self.sign = "s" if element.signed else "u"
        self.suffix = f"v{lanes}i{element.bitwidth}"
        super().__init__(f"Vector({element}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """The value as a vector: a scalar is repeated in every lane."""
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, vector.element)
    single = builder.insert_element(vector.llvm(ir.Undefined), scalar, _I32(0))
    return _shuffle(builder, single, single, [0] * vector.lanes)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: ir.Type) -> Any:
    """The address named by a call's first two arguments: an array and a position in it."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    position = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.bitcast(builder.gep(data, [position]), pointee.as_pointer())


def _lanewise(function: Callable, emit: Callable, gives_bits: bool = False) -> None:
    """Define `function(vector, vector or scalar)` by `emit(builder, type, left, right)`."""

    @type_callable(function)
    def _type(_: Any) -> Callable:
        def typer(left: Any, right: Any) -> Any:
            if isinstance(left, Vector) and (right == left or isinstance(right, types.Integer)):
                return types.int64 if gives_bits else left
            return None

        return typer

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Integer)
    def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, other = signature.args
        result = emit(builder, vector, arguments[0], _spread(context, builder, arguments[1], other, vector))
        return builder.zext(builder.bitcast(result, ir.IntType(vector.lanes)), _I64) if gives_bits else result


def maximum(left: Any, right: Any) -> Any:
    """The greater of each lane."""
    raise TypeError("only kernels can use vectors")


def saturating_add(left: Any, right: Any) -> Any:
    """The sum of each lane, held at the limits of its type."""
    raise TypeError("only kernels can use vectors")


_lanewise(maximum, lambda b, v, x, y: _call(b, f"llvm.{v.sign}max.{v.suffix}", v.llvm, x, y))
_lanewise(saturating_add, lambda b, v, x, y: _call(b, f"llvm.{v.sign}add.sat.{v.suffix}", v.llvm, x, y))
_lanewise(operator.add, lambda b, v, x, y: b.add(x, y))
_lanewise(operator.sub, lambda b, v, x, y: b.sub(x, y))
_lanewise(operator.and_, lambda b, v, x, y: b.and_(x, y))
_lanewise(operator.or_, lambda b, v, x, y: b.or_(x, y))
_lanewise(operator.xor, lambda b, v, x, y: b.xor(x, y))
_lanewise(operator.lshift, lambda b, v, x, y: b.shl(x, y))
_lanewise(operator.rshift, lambda b, v, x, y: (b.ashr if v.element.signed else b.lshr)(x, y))
_lanewise(operator.eq, lambda b, v, x, y: b.icmp_signed("==", x, y), gives_bits=True)
_lanewise(
    operator.gt, lambda b, v, x, y: (b.icmp_signed if v.element.signed else b.icmp_unsigned)(">", x, y), gives_bits=True
)


def _loader(lanes: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, position: Any) -> Any:
        vector = Vector(array.dtype, lanes)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, vector.llvm), align=1)

        return vector(array, position), emit

    return load


load, load32, load8 = _loader(LANES), _loader(32), _loader(8)


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write a vector, or one integer, from a position on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value = arguments[2] if isinstance(vector, Vector) else context.cast(builder, arguments[2], vector, array.dtype)
        builder.store(value, _address(context, builder, signature, arguments, value.type), align=1)

    if isinstance(vector, Vector) and vector.element.bitwidth != array.dtype.bitwidth:
        return None
    return types.void(array, position, vector), emit


@intrinsic
def at(_: Any, array: Any, position: Any) -> Any:
    """`array[position]` as an int64, without the cost of allowing for negative positions."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, ir.IntType(array.dtype.bitwidth))
        return context.cast(builder, builder.load(address), array.dtype, types.int64)

    return types.int64(array, position), emit


@intrinsic
def load_word(_: Any, array: Any, position: Any) -> Any:
    """The eight bytes from a position on, as one integer."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _I64), align=1)

    return types.int64(array, position), emit


@intrinsic
def store_word(_: Any, array: Any, position: Any, word: Any) -> Any:
    """Write an integer as the eight bytes from a position on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, _I64), align=1)

    return types.void(array, position, types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start fetching an element into the cache. A position outside the array does no harm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, ir.IntType(8))
        for_reading, keep_close, as_data = _I32(0), _I32(3), _I32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_close, as_data)

    return types.void(array, position), emit


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """A vector of the same type as `like`, with the value in every lane."""
    return like(like, value), lambda context, builder, _, arguments: _spread(
        context, builder, arguments[1], value, like
    )


@intrinsic
def widen(_: Any, vector: Any, like: Any) -> Any:
    """Signed lanes, extended to the type of the vector `like`."""
    return like(vector, like), lambda _, builder, __, arguments: builder.sext(arguments[0], like.llvm)


@intrinsic
def look_up(_: Any, table: Any, indices: Any) -> Any:
    """`table[indices]` for two vectors of TABLE_SIZE bytes. LLVM turns this pattern into byte shuffles."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = table.llvm(ir.Undefined)
        for lane in map(_I32, range(TABLE_SIZE)):
            index = builder.extract_element(arguments[1], lane)
            result = builder.insert_element(result, builder.extract_element(arguments[0], index), lane)
        return result

    return table(table, indices), emit


@intrinsic
def greatest(_: Any, vector: Any) -> Any:
    """The greatest lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.{vector.sign}max.{vector.suffix}"
        return context.cast(builder, _call(builder, name, vector.llvm.element, *arguments), vector.element, types.int64)

    return types.int64(vector), emit


@intrinsic
def running_maximum(_: Any, vector: Any) -> Any:
    """In each lane, the greatest of the signed lanes up to it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, half = arguments[0], 1
        while half < vector.lanes:
            # The upper half of each group of lanes takes in the last lane of the lower half.
            sources = (lane - lane % half - 1 if lane & half else lane for lane in range(vector.lanes))
            carried = _shuffle(builder, result, result, sources)
            result = _call(builder, f"llvm.smax.{vector.suffix}", vector.llvm, result, carried)
            half *= 2
        return result

    return vector(vector), emit


@intrinsic
def shift_down(_: Any, vector: Any, following: Any) -> Any:
    """Lanes 1 onward of a vector, then lane 0 of the following one."""
    lanes = range(1, vector.lanes + 1)
    return vector(vector, vector), lambda _, builder, __, arguments: _shuffle(
        builder, arguments[0], arguments[1], lanes
    )


@intrinsic
def spread_last(_: Any, vector: Any) -> Any:
    """The last lane, in every lane."""
    lanes = [vector.lanes - 1] * vector.lanes
    return vector(vector), lambda _, builder, __, arguments: _shuffle(builder, arguments[0], arguments[0], lanes)


@intrinsic
def folded_product(_: Any, left: Any, right: Any) -> Any:
    """The exclusive or of both halves of a 128-bit product, in which every bit depends on all the factors' bits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(arguments[0], wide), builder.zext(arguments[1], wide))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), _I64)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """The number of set bits."""
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@intrinsic
def count_lane_bits(_: Any, vector: Any) -> Any:
    """The number of set bits in each lane."""
    return vector(vector), lambda _, builder, __, arguments: _call(
        builder, f"llvm.ctpop.{vector.suffix}", vector.llvm, *arguments
    )


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.cttz(arguments[0], ir.IntType(1)(0))
