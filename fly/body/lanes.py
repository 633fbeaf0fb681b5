"""SIMD arithmetic for Numba on eight doubles at once, with 3-vectors and rotations made of them.

A fly has eight limbs. Each limb takes one of the eight lanes, so that the processor's vector units
work on all the limbs at once.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
Lanes = Any  # these exist only inside compiled code
Vector = Any  # a tuple of three `Lanes`
Matrix = Any  # a tuple of three rows

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_FUSED = ("contract",)  # a product and a sum may share an instruction

# Inlined functions allocate nothing, so reference counting is off. It would take most of their
# time.
inlined = numba.njit(forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES)


_LANES = _LanesType()


def _as_lanes(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Convert a value to lanes. A plain number is repeated in every lane."""
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)([0] * WIDTH))


def _of_two(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_context: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(signature.args, values, strict=True)
            return emit(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

        return _LANES(a, b), generate

    return intrinsic(typed)


def _of_one(llvm_name: str) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(_DOUBLES, [_DOUBLES]), f"llvm.{llvm_name}.v{WIDTH}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return intrinsic(lambda _context, a: (_LANES(a), generate))


def _define(python_operator: Any, instruction: str) -> None:
    apply = _of_two(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSED))

    def typed(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202 (Numba compares signatures)
        return (lambda a, b: apply(a, b)) if _LANES in (a, b) else None

    overload(python_operator, jit_options={"forceinline": True})(typed)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
minimum = _of_two(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
maximum = _of_two(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
absolute, sqrt = _of_one("fabs"), _of_one("sqrt")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(data, [builder.mul(row, row.type(WIDTH))], source_etype=ir.DoubleType())


def _get(_context: Any, rows: Any, row: Any) -> Any:
    """Read a row of a C-contiguous array of doubles whose last axis is the lanes.

    The bounds are not checked.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        return builder.load(builder.bitcast(address, _DOUBLES.as_pointer()), align=8)

    return _LANES(rows, row), generate


def _put(_context: Any, rows: Any, row: Any, value: Any) -> Any:
    """Write a row that `get` can read."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        lanes = _as_lanes(context, builder, signature.args[2], values[2])
        builder.store(lanes, builder.bitcast(address, _DOUBLES.as_pointer()), align=8)

    return types.void(rows, row, value), generate


def _total(_context: Any, lanes: Any) -> Any:
    """The sum over the lanes, as a plain number."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        sums = values[0]
        for shift in (4, 2, 1):
            partners = ir.VectorType(cgutils.int32_t, WIDTH)([x ^ shift for x in range(WIDTH)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float64(lanes), generate


get: Any = intrinsic(_get)
put: Any = intrinsic(_put)
total: Any = intrinsic(_total)
repeated = inlined(lambda number: maximum(number, number))


@inlined
def get3(rows: Any, row: int) -> Vector:
    return get(rows, row), get(rows, row + 1), get(rows, row + 2)


@inlined
def put3(rows: Any, row: int, a: Vector) -> None:
    put(rows, row, a[0])
    put(rows, row + 1, a[1])
    put(rows, row + 2, a[2])


@inlined
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def scaled(a: Vector, factor: Lanes) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def outward(frame: Matrix, a: Vector) -> Vector:
    """`frame @ a`: from a frame's own coordinates to those around it."""
    return dot(frame[0], a), dot(frame[1], a), dot(frame[2], a)


@inlined
def inward(frame: Matrix, a: Vector) -> Vector:
    """`frame.T @ a`: into a frame's own coordinates."""
    return plus(plus(scaled(frame[0], a[0]), scaled(frame[1], a[1])), scaled(frame[2], a[2]))


@inlined
def product(p: tuple, q: tuple) -> tuple:
    """The product of two quaternions, each given as a scalar and a vector."""
    vector = plus(plus(scaled(q[1], p[0]), scaled(p[1], q[0])), cross(p[1], q[1]))
    return p[0] * q[0] - dot(p[1], q[1]), vector


@inlined
def matrix(quat: tuple) -> Matrix:
    """The rotation of a unit quaternion."""
    w, (x, y, z) = quat
    a, b, c = x + x, y + y, z + z
    return (
        (1.0 - b * y - c * z, a * y - c * w, a * z + b * w),
        (a * y + c * w, 1.0 - a * x - c * z, b * z - a * w),
        (a * z - b * w, b * z + a * w, 1.0 - a * x - b * y),
    )


@inlined
def cos_sin(angle: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and sine by Taylor series, which are exact to rounding for angles up to pi / 2."""
    square, cos, sin = angle * angle, repeated(1.0), repeated(1.0)
    for power in range(20, 0, -2):
        cos = 1.0 - cos * (square * (1 / (power * (power - 1))))
        sin = 1.0 - sin * (square * (1 / (power * (power + 1))))
    return cos, sin * angle
