"""Sixteen float32 values that a kernel treats as one number.

numba makes vector code only of long loops. These take ``+``, ``-``, ``*`` and ``/`` lane by lane, and ``<=`` gives
1 or 0 in each lane. LLVM lowers them to whatever the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types

from sits_clean.runtime.compiled import intrinsic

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


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Where the lanes begin that the last two arguments name: an array and a position in it."""
    *_, kind, position = signature.args
    start = builder.bitcast(context.make_array(kind)(context, builder, args[-2]).data, _VECTOR.as_pointer())
    return builder.gep(start, [context.cast(builder, args[-1], position, types.intp)])


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """The ``LANES`` values of a contiguous float32 array that follow its first ``at * LANES``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LANES(array, at), generate


@intrinsic
def store(_: Any, lanes: Any, array: Any, at: Any) -> Any:
    """The reverse of ``load``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[0], _address(context, builder, signature, args), align=4)

    return types.void(lanes, array, at), generate
