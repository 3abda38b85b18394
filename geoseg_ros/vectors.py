"""Sixteen numbers as one value, for kernels whose loops the compiler does not vectorise by itself.

Vectors take `+ - * / & | >> >`, with each other or with scalars. LLVM maps them to whatever the processor has.

This rests on numba's internals (`numba.core.cgutils`, array structs and llvmlite's IR), which any release may change.
So `setup.py` allows only the range of numba that was tested. Run `test_kernels.py` and `test_segmenter.py` to widen it.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model
from numpy.typing import NDArray

LANES = 16
_INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager[vector.dtype].get_value_type(), LANES))


def _pointer(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    array, index, *_ = kinds
    elements, indices, *_ = values
    indices = [context.cast(builder, i, k, types.intp) for i, k in zip(cgutils.unpack_tuple(builder, indices), index)]
    elements = context.make_array(array)(context, builder, elements)
    first = cgutils.get_item_pointer(context, builder, array, elements, indices)
    return builder.bitcast(first, context.get_value_type(Vector(array.dtype)).as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """A vector as it is, or a scalar in every lane."""
    if isinstance(kind, Vector):
        return value
    blank = context.get_value_type(vector)(None)
    first = builder.insert_element(blank, context.cast(builder, value, kind, vector.dtype), _INDEX(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INDEX, LANES)(None))


def _pointers(context: Any, builder: Any, array: Any, elements: Any, indices: Any) -> list[Any]:
    """One by one, since that is as quick as the processors' own gathers, which some have had slowed down."""
    data = context.make_array(array)(context, builder, elements).data
    lanes = (builder.extract_element(indices, _INDEX(lane)) for lane in range(LANES))
    return [builder.gep(data, [builder.zext(index, cgutils.intp_t)]) for index in lanes]


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The elements of a C array from the tuple `index` on. No bounds are checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature.args, values), align=1)

    return (Vector(array.dtype)(array, index), emit) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature.args, values), align=1)

    return (types.none(array, index, vector), emit) if array.layout == "C" and array.dtype == vector.dtype else None


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """A C array's elements at a vector of flat indices."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)(None)
        for lane, pointer in enumerate(_pointers(context, builder, array, *values)):
            vector = builder.insert_element(vector, builder.load(pointer), _INDEX(lane))
        return vector

    return (Vector(array.dtype)(array, indices), emit) if array.layout == "C" else None


@intrinsic
def scatter(_: Any, array: Any, indices: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        for lane, pointer in enumerate(_pointers(context, builder, array, *values[:2])):
            builder.store(builder.extract_element(values[2], _INDEX(lane)), pointer)

    return (types.none(array, indices, vector), emit) if array.layout == "C" and array.dtype == vector.dtype else None


@intrinsic
def summed(_: Any, vector: Any) -> Any:
    """The sum of a vector of floats."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        (sums,) = values
        for half in (8, 4, 2, 1):
            others = ir.VectorType(_INDEX, LANES)([lane ^ half for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, others))
        return builder.extract_element(sums, _INDEX(0))

    return vector.dtype(vector), emit


@intrinsic
def filled(_: Any, scalar: Any) -> Any:
    vector = Vector(scalar)
    return vector(scalar), lambda context, builder, _, values: _spread(context, builder, values[0], scalar, vector)


@intrinsic
def floats(_: Any, vector: Any) -> Any:
    """Bytes, signed integers or doubles as 32-bit floats."""
    others = {types.uint8: ir.IRBuilder.uitofp, types.float64: ir.IRBuilder.fptrunc}
    result = Vector(types.float32)
    convert = others.get(vector.dtype, ir.IRBuilder.sitofp)
    return result(vector), lambda context, builder, _, values: convert(builder, *values, context.get_value_type(result))


@intrinsic
def bits(_: Any, vector: Any) -> Any:
    """32-bit floats read as integers."""
    result = Vector(types.int32)
    return result(vector), lambda context, builder, _, values: builder.bitcast(*values, context.get_value_type(result))


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(values[0], values[1], _spread(context, builder, values[2], otherwise, chosen))

    return chosen(mask, chosen, otherwise), emit


@register_jitable
def least(a: Any, b: Any) -> Any:
    return where(b > a, a, b)


@register_jitable
def clipped(indices: Any, last: int) -> Any:
    return least(where(indices > 0, indices, 0), filled(np.int32(last)))


@register_jitable
def aligned(count: int, value: Any) -> NDArray[Any]:
    """`count` vectors of a 32-bit value, as a flat array in which none straddles two cache lines."""
    spare = np.full((count + 1) * LANES, value)
    first = -np.int64(spare.ctypes.data // 4) % LANES
    return spare[first : first + count * LANES]


def vectors_for(count: int) -> int:
    return -(-count // LANES)


def _define(operation: Callable[[Any, Any], Any], on_floats: Any, on_integers: Any) -> None:
    @intrinsic
    def lanewise(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            instruction = on_floats if isinstance(left.dtype, types.Float) else on_integers
            return instruction(builder, values[0], _spread(context, builder, values[1], right, left))

        return (Vector(types.boolean) if operation is operator.gt else left)(left, right), emit

    @overload(operation, strict=False)
    def _(left: Any, right: Any) -> Any:
        return (lambda left, right: lanewise(left, right)) if isinstance(left, Vector) else None


_define(operator.add, ir.IRBuilder.fadd, ir.IRBuilder.add)
_define(operator.iadd, ir.IRBuilder.fadd, ir.IRBuilder.add)
_define(operator.sub, ir.IRBuilder.fsub, ir.IRBuilder.sub)
_define(operator.mul, ir.IRBuilder.fmul, ir.IRBuilder.mul)
_define(operator.truediv, ir.IRBuilder.fdiv, None)
_define(operator.and_, None, ir.IRBuilder.and_)
_define(operator.or_, None, ir.IRBuilder.or_)
_define(operator.rshift, None, ir.IRBuilder.ashr)
_define(operator.gt, lambda b, x, y: b.fcmp_ordered(">", x, y), lambda b, x, y: b.icmp_signed(">", x, y))
