"""Sets of rows as bit masks, with the vector instructions that numba does not emit by itself.

An array of sets has shape ``(sets, WORDS)`` and type uint64; row ``r`` is bit ``r % 64`` of word ``r // 64``.
LLVM lowers the wide operations to whatever the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types

from sits_clean.runtime.compiled import intrinsic

WORDS = 16
SET_SIZE = 64 * WORDS
_SET = ir.VectorType(ir.IntType(64), WORDS)


def _addresses(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The start of ``array[index]`` for each ``array, index`` pair of arguments."""
    addresses = []
    for at in range(0, len(args), 2):
        kind = signature.args[at]
        array = context.make_array(kind)(context, builder, args[at])
        index = context.cast(builder, args[at + 1], signature.args[at + 1], types.intp)
        width = WORDS if kind.dtype == types.uint64 else SET_SIZE
        start = builder.gep(array.data, [builder.mul(index, index.type(width))])
        addresses.append(builder.bitcast(start, _SET.as_pointer()))
    return addresses


def _set_operation(combine: Any) -> Any:
    """Make ``operation(out, k, a, i, b, j)``: it stores ``combine(a[i], b[j])`` in ``out[k]`` and tells
    whether that holds any row."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out, a, b = _addresses(context, builder, signature, args)
        result = combine(builder, builder.load(a, align=8), builder.load(b, align=8))
        builder.store(result, out, align=8)
        filled = builder.bitcast(builder.icmp_unsigned("!=", result, _SET(None)), ir.IntType(WORDS))
        return builder.icmp_unsigned("!=", filled, filled.type(0))

    @intrinsic
    def operation(_: Any, out: Any, k: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
        return types.boolean(out, k, a, i, b, j), generate

    return operation


intersect = _set_operation(lambda builder, a, b: builder.and_(a, b))
subtract = _set_operation(lambda builder, a, b: builder.xor(a, builder.and_(a, b)))
unite = _set_operation(lambda builder, a, b: builder.or_(a, b))


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""
    return word(word), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


@intrinsic
def tally(_: Any, counts: Any, k: Any, sets: Any, i: Any) -> Any:
    """Add 1 to ``counts[k, r]``, a uint32 array of ``SET_SIZE`` columns, for each row ``r`` in ``sets[i]``."""
    lanes = 16
    flags, counters = ir.VectorType(ir.IntType(1), lanes), ir.VectorType(ir.IntType(32), lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        totals, members = _addresses(context, builder, signature, args)
        totals = builder.bitcast(totals, counters.as_pointer())
        members = builder.bitcast(members, ir.IntType(lanes).as_pointer())
        for part in map(ir.IntType(32), range(SET_SIZE // lanes)):
            ones = builder.zext(builder.bitcast(builder.load(builder.gep(members, [part])), flags), counters)
            total = builder.gep(totals, [part])
            builder.store(builder.add(builder.load(total, align=4), ones), total, align=4)

    return types.void(counts, k, sets, i), generate
