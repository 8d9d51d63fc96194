"""Sixteen float32 values that a kernel treats as one number.

numba makes vector code only of long loops. These take ``+``, ``-``, ``*`` and ``/`` lane by lane, and ``<=`` gives
1 or 0 in each lane. LLVM lowers them to whatever the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types

from sits_clean.trees.rowsets import intrinsic

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
extending.register_model(_Lanes)(lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR))


def _define(symbol: Any, instruction: Any) -> None:
    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Any:
        return _LANES(a, b), lambda _, builder, __, args: instruction(builder, *args)

    @extending.overload(symbol, strict=False)
    def _(a: Any, b: Any) -> Any:
        return (lambda a, b: operation(a, b)) if a == b == _LANES else None


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.le, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<=", a, b), _VECTOR))


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """A number in every lane."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value = context.cast(builder, args[0], number, types.float32)
        first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(number), generate


def _start(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return builder.bitcast(context.make_array(kind)(context, builder, array).data, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any) -> Any:
    """The first ``LANES`` values of a contiguous float32 array."""
    return _LANES(array), lambda context, builder, _, args: builder.load(
        _start(context, builder, array, *args), align=4
    )


@intrinsic
def store(_: Any, lanes: Any, array: Any) -> Any:
    """The reverse of ``load``."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[0], _start(context, builder, array, args[1]), align=4)

    return types.void(lanes, array), generate
