"""A row of floats that compiles to vector registers.

Without fastmath LLVM will not vectorise a sum, and short array loops cost more in checks than in work. Here
the order of every addition is spelled out, so each machine gets the same bits. Uncompiled, a row is an array.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from spep.kernels.layout import Array

WIDTH = 32
type Vector = Any

_BITS_OF_ONE, _LOG_PER_BIT = 127 << 23, np.float32(0.6931472 / 2**23)


def aligned(length: int, kind: np.dtype[Any]) -> Array:
    """Zeros that start on a cache line."""
    memory = np.zeros(length * kind.itemsize + 64, np.uint8)
    skip = -memory.ctypes.data % 64
    return memory[skip : skip + length * kind.itemsize].view(kind)


def new_rows(count: int) -> Array:
    return aligned(count * WIDTH, np.dtype(np.float32)).reshape(count, WIDTH)


def load(rows: Array, row: int) -> Vector:
    return rows[row].copy()


def store(rows: Array, row: int, vector: Vector) -> None:
    rows[row] = vector


def broadcast(value: float) -> Vector:
    return np.full(WIDTH, value, np.float32)


def masked(vector: Vector, mask: Vector) -> Vector:
    """`vector` where `mask` is positive, and zero elsewhere."""
    return np.where(mask > 0, vector, np.float32(0))


def rough_log(vector: Vector) -> Vector:
    """The natural logarithm, exact at powers of two and straight between them."""
    return (vector.view(np.int32) - _BITS_OF_ONE).astype(np.float32) * _LOG_PER_BIT


def place_of(numbers: Array, number: int) -> int:
    """Its first place among a record's 16-bit `numbers`, or their length. The record needs room for 16."""
    return int(np.append(numbers == number, True).argmax())


def total(vector: Vector) -> float:
    while len(vector) > 1:
        vector = vector[: len(vector) // 2] + vector[len(vector) // 2 :]
    return float(vector[0])


def prefetch(rows: Array, row: int) -> None:
    """Have the processor start to load a row that will soon be read. Any row number is safe."""


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR_TYPE = _VectorType("Lanes")
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _compiles(function: Any, result: Any, *kinds: type) -> Callable[[Callable[..., Any]], None]:
    """Register how to emit `function` for two arguments or so of these Numba types."""

    def register(emit: Callable[..., Any]) -> None:
        def typer(*given: Any) -> Any:
            return result if all(map(isinstance, given, kinds, strict=False)) else None

        # Numba reads a typer's signature, which therefore cannot be variadic.
        typers = (lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c))
        type_callable(function)(lambda _: typers[len(kinds) - 1])
        lower_builtin(function, *kinds)(emit)

    return register


def _address(context: Any, builder: Any, signature: Any, arguments: Any, element: Any = _VECTOR) -> Any:
    """Of row `arguments[1]` in `arguments[0]`. With no `element`, a row is one of the array's own items."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    data, row = array.data, context.cast(builder, arguments[1], signature.args[1], types.intp)
    if config.BOUNDSCHECK and element is not None:
        cgutils.do_boundscheck(context, builder, row, builder.extract_value(array.shape, 0))
    return builder.gep(data if element is None else builder.bitcast(data, element.as_pointer()), [row])


@_compiles(prefetch, types.none, types.Array, types.Integer)
def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = builder.bitcast(_address(context, builder, signature, arguments, None), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[_INDEX] * 3])
    for_reading, into_every_cache, as_data = map(_INDEX, (0, 3, 1))
    intrinsic = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(intrinsic, [address, for_reading, into_every_cache, as_data])
    return context.get_dummy_value()


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, mask)


@_compiles(load, _VECTOR_TYPE, types.Array, types.Integer)
def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments), align=4)


@_compiles(store, types.none, types.Array, types.Integer, _VectorType)
def _emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)
    return context.get_dummy_value()


@_compiles(broadcast, _VECTOR_TYPE, types.Number)
def _emit_broadcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = context.cast(builder, arguments[0], signature.args[0], types.float32)
    return _pick(builder, builder.insert_element(ir.Constant(_VECTOR, None), value, _INDEX(0)), [0] * WIDTH)


@_compiles(masked, _VECTOR_TYPE, _VectorType, _VectorType)
def _emit_masked(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    zero = ir.Constant(_VECTOR, None)
    return builder.select(builder.fcmp_ordered(">", arguments[1], zero), arguments[0], zero)


@_compiles(rough_log, _VECTOR_TYPE, _VectorType)
def _emit_rough_log(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    integers = ir.VectorType(_INDEX, WIDTH)
    bits = builder.sub(builder.bitcast(arguments[0], integers), ir.Constant(integers, _BITS_OF_ONE))
    return builder.fmul(builder.sitofp(bits, _VECTOR), ir.Constant(_VECTOR, float(_LOG_PER_BIT)))


@_compiles(place_of, types.int64, types.NestedArray, types.Integer)
def _emit_place_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    short, (length,) = ir.IntType(16), signature.args[0].shape
    kind = ir.VectorType(short, 16)
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    numbers = builder.load(builder.bitcast(data, kind.as_pointer()), align=2)
    number = context.cast(builder, arguments[1], signature.args[1], types.uint16)
    wanted = _pick(builder, builder.insert_element(ir.Constant(kind, None), number, _INDEX(0)), [0] * 16)
    equal = builder.zext(builder.bitcast(builder.icmp_unsigned("==", numbers, wanted), short), ir.IntType(64))
    return builder.cttz(builder.or_(equal, equal.type(1 << length)), cgutils.true_bit)


@_compiles(total, types.float64, _VectorType)
def _emit_total(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector, half = arguments[0], WIDTH // 2
    while half:
        vector = builder.fadd(
            _pick(builder, vector, range(half)), _pick(builder, vector, range(half, 2 * half))
        )
        half //= 2
    return builder.fpext(builder.extract_element(vector, _INDEX(0)), ir.DoubleType())


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: getattr(builder, instruction)(*arguments)


for _operator, _instruction in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _compiles(_operator, _VECTOR_TYPE, _VectorType, _VectorType)(_arithmetic(_instruction))
