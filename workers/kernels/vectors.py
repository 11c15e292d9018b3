"""Vector registers for numba kernels.

A kernel is written once over these primitives. Each lowers to the CPU's own instruction where
there is one, and to generic LLVM vector code elsewhere (`NUMBA_CPU_NAME=generic` forces that).
Offsets count elements from the start of a contiguous array, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from workers.arrays import Array
from workers.kernels.jit import kernel

_FEATURES = set(
    (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
)
_AVX512 = "+avx512bw" in _FEATURES
_AVX2 = "+avx2" in _FEATURES
_NEON = "+neon" in _FEATURES

#: Bytes in a register. A longer vector takes several.
REGISTER_BYTES = 64 if _AVX512 else 32 if _AVX2 else 16
#: Bytes that a lookup table takes. On some AVX2 processors, repeating 16 bytes across a register
#: occupies the unit that does the lookups, so tables are kept repeated in memory.
TABLE = 32 if REGISTER_BYTES == 32 else 16

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _primitive(definition: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(definition)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Point at the element that a primitive's first two arguments, array and offset, name."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _pick(builder: Any, vector: Any, lanes: Any, second: Any = None) -> Any:
    order = ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector if second is None else second, order)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _by_register(builder: Any, lower: Callable[..., Any], *vectors: Any) -> Any:
    """Apply `lower` to each register's worth of the vectors, and join the results."""
    count = vectors[0].type.count * vectors[0].type.element.width // (8 * REGISTER_BYTES)

    def part(vector: Any, index: int) -> Any:
        lanes = vector.type.count // count
        return _pick(builder, vector, range(index * lanes, (index + 1) * lanes))

    parts = [lower(*(part(vector, index) for vector in vectors)) for index in range(count)]
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [_pick(builder, a, both, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _sum_neighbours(builder: Any, vector: Any, group: int) -> Any:
    """Add up each run of `group` lanes."""
    lanes = vector.type.count
    total = _pick(builder, vector, range(0, lanes, group))
    for first in range(1, group):
        total = builder.add(total, _pick(builder, vector, range(first, lanes, group)))
    return total


@_primitive
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Read `lanes` elements."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointee = context.get_value_type(vector)
        return builder.load(_address(context, builder, signature, args, pointee), align=1)

    return vector(array, offset, lanes), lower


@_primitive
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector's bytes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=1)

    return types.void(array, offset, vector), lower


@_primitive
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """Repeat a number, in its own type, in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = ir.Constant(context.get_value_type(vector), None)
        return _pick(builder, builder.insert_element(empty, args[0], _I32(0)), [0] * vector.lanes)

    return vector(value, lanes), lower


@_primitive
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Widen or truncate integer lanes."""
    result = Vector(dtype.instance_type, vector.lanes)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if result == vector:
            return args[0]
        widen = builder.sext if vector.dtype.signed else builder.zext
        resize = widen if result.dtype.bitwidth > vector.dtype.bitwidth else builder.trunc
        return resize(args[0], context.get_value_type(result))

    return result(vector, dtype), lower


@_primitive
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bytes as lanes of another type."""
    element = dtype.instance_type
    result = Vector(element, vector.lanes * vector.dtype.bitwidth // element.bitwidth)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(vector, dtype), lower


@_primitive
def alternate(_: Any, even: Any, odd: Any) -> Any:
    """One vector of twice the lanes, taken from each of two in turn."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = [lane // 2 + lane % 2 * even.lanes for lane in range(2 * even.lanes)]
        return _pick(builder, args[0], order, args[1])

    return Vector(even.dtype, 2 * even.lanes)(even, odd), lower


@_primitive
def pack(_: Any, a: Any, b: Any) -> Any:
    """Halve 32-bit lanes below 2^16. Each 16 bytes get four lanes of `a`, then four of `b`."""
    lanes = REGISTER_BYTES // 4

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, y = (builder.bitcast(arg, ir.VectorType(_I32, lanes)) for arg in args)
        halves = ir.VectorType(_I16, 2 * lanes)
        if _AVX2:
            name = "llvm.x86.avx512.packusdw.512" if _AVX512 else "llvm.x86.avx2.packusdw"
            return _call(builder, name, halves, x, y)
        return builder.trunc(_pick(builder, x, range(2 * lanes), y), halves)

    return Vector(types.uint16, 2 * lanes)(a, b), lower


@_primitive
def unpack(_: Any, low: Any, high: Any, half: Any) -> Any:
    """Join 16-bit lanes into 32-bit ones: the first or second four of each 16 bytes."""
    if not isinstance(half, types.IntegerLiteral):
        return None
    result = Vector(types.uint32, low.lanes // 2)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = [lane for lane in range(low.lanes) if lane // 4 % 2 == half.literal_value]
        order = [lane + source for lane in chosen for source in (0, low.lanes)]
        return builder.bitcast(
            _pick(builder, args[0], order, args[1]), context.get_value_type(result)
        )

    return result(low, high, half), lower


@_primitive
def lanes_below(_: Any, a: Any, b: Any) -> Any:
    """A word whose bit i says that signed lane i is less in `a` than in `b`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed("<", *args), ir.IntType(a.lanes))
        return builder.zext(bits, _I64)

    return types.int64(a, b), lower


@_primitive
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into the second-level cache. Any offset is safe."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, _I8)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(2), _I32(1))

    return types.void(array, offset), lower


@_primitive
def registers(_: Any, count: Any, vector: Any) -> Any:
    """Make `count` copies of a vector, which stay in registers if loops over them unroll."""
    if not isinstance(count, types.IntegerLiteral):
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = cgutils.alloca_once(builder, ir.ArrayType(args[1].type, count.literal_value))
        first = builder.bitcast(block, args[1].type.as_pointer())
        for index in range(count.literal_value):
            builder.store(args[1], builder.gep(first, [_I32(index)]))
        return first

    return types.CPointer(vector)(count, vector), lower


def _lanewise(emit: Callable[[Any, Vector, Any, Any], Any]) -> Any:
    def definition(_: Any, a: Any, b: Any) -> Any:
        if a != b:
            return None
        return a(a, b), lambda context, builder, signature, args: emit(builder, a, *args)

    return _primitive(definition)


def _extreme(comparison: str) -> Any:
    def emit(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        compare = builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned
        return builder.select(compare(comparison, a, b), a, b)

    return _lanewise(emit)


minimum = _extreme("<")
maximum = _extreme(">")


@_lanewise
def add_up_to_most(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
    """Add unsigned lanes, and stop at the largest value where a sum would wrap round."""
    name = f"llvm.uadd.sat.v{vector.lanes}i{vector.dtype.bitwidth}"
    return _call(builder, name, a.type, a, b)


def _define_operator(function: Any, instruction: str) -> None:
    primitive = _lanewise(lambda builder, vector, a, b: getattr(builder, instruction)(a, b))

    overload(function)(
        lambda a, b: (lambda a, b: primitive(a, b)) if isinstance(a, Vector) else None
    )


for _function, _instruction in (
    (operator.add, "add"),
    (operator.iadd, "add"),
    (operator.sub, "sub"),
    (operator.mul, "mul"),
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.xor, "xor"),
    (operator.lshift, "shl"),
    (operator.rshift, "lshr"),
):
    _define_operator(_function, _instruction)


@_primitive
def lookup(_: Any, tables: Any, offset: Any, indices: Any) -> Any:
    """Look each byte lane, 0 to 15, up in the table of TABLE bytes at `offset`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, ir.VectorType(_I8, TABLE))
        table = _pick(
            builder, builder.load(address, align=1), [i % TABLE for i in range(REGISTER_BYTES)]
        )

        def register(part: Any) -> Any:
            if _AVX2:
                name = "llvm.x86.avx512.pshuf.b.512" if _AVX512 else "llvm.x86.avx2.pshuf.b"
                return _call(builder, name, part.type, table, part)
            if _NEON:
                return _call(builder, "llvm.aarch64.neon.tbl1.v16i8", part.type, table, part)
            found = part
            for lane in map(_I32, range(REGISTER_BYTES)):
                entry = builder.extract_element(table, builder.extract_element(part, lane))
                found = builder.insert_element(found, entry, lane)
            return found

        return _by_register(builder, register, args[2])

    return indices(tables, offset, indices), lower


@_primitive
def absolute_differences(_: Any, a: Any, b: Any) -> Any:
    """In each 64-bit lane, sum the absolute differences of its eight unsigned bytes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def register(first: Any, second: Any) -> Any:
            x, y = (
                builder.bitcast(part, ir.VectorType(_I8, REGISTER_BYTES))
                for part in (first, second)
            )
            if _AVX2:
                name = "llvm.x86.avx512.psad.bw.512" if _AVX512 else "llvm.x86.avx2.psad.bw"
                return _call(builder, name, first.type, x, y)
            larger = builder.icmp_unsigned(">", x, y)
            gaps = builder.select(larger, builder.sub(x, y), builder.sub(y, x))
            sums = _sum_neighbours(
                builder, builder.zext(gaps, ir.VectorType(_I16, REGISTER_BYTES)), 8
            )
            return builder.zext(sums, first.type)

        return _by_register(builder, register, *args)

    return a(a, b), lower


@_primitive
def count_bits(_: Any, vector: Any) -> Any:
    """Count the set bits in each lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.ctpop.v{vector.lanes}i{vector.dtype.bitwidth}"
        return _call(builder, name, args[0].type, args[0])

    return vector(vector), lower


@_primitive
def add_lanes(_: Any, vector: Any) -> Any:
    """The sum of integer lanes, in their own type."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.add.v{vector.lanes}i{vector.dtype.bitwidth}"
        return _call(builder, name, args[0].type.element, args[0])

    return vector.dtype(vector), lower


@kernel
def aligned(count: int, dtype: Any) -> Array:
    """An uninitialized array that starts on a cache line, so that no register straddles two."""
    memory = np.empty(count + 64, dtype)
    return memory[-np.int64(memory.ctypes.data) % 64 // memory.itemsize :][:count]
