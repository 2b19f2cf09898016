"""The scalar functions of `math` and NumPy, in terms of those that a problem file has."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from .symbol import UFUNCS, Scalar, Symbol, apply, cone, is_same, record, scalar

#: The operations that are not finite everywhere: the operand to blame, and a value of it that is safe.
_PARTIAL = {"/": (1, 1.0), "ln": (0, 1.0), "log10": (0, 1.0), "sqrt": (0, 1.0), "asin": (0, 0.0), "acos": (0, 0.0)}


def where(test: Any, then: Any, otherwise: Any) -> Any:
    """`then` if `test` is not zero. A choice that is really a `min`, `max` or `abs` becomes that, which has no jump."""
    test, then, otherwise = scalar(test), scalar(then), scalar(otherwise)
    if not isinstance(test, Symbol):
        return then if test else otherwise
    if is_same(then, otherwise):
        return then
    if test.operation in ("<", "<="):
        low, high = test.operands
        for name, one, other in ("min", low, high), ("max", high, low):
            if is_same(then, one) and is_same(otherwise, other):
                return apply(name, low, high)
        for zero, value, positive, negative in (low, high, then, otherwise), (high, low, otherwise, then):
            if is_same(zero, 0.0) and positive is value and negative is apply("neg", value):
                return apply("abs", value)
    taken = _guarded(then, [test, otherwise], lambda value, safe: record("if", test, value, safe))
    other = _guarded(otherwise, [test, then], lambda value, safe: record("if", test, safe, value))
    return record("if", test, taken, other)


def _guarded(branch: Scalar, others: list[Scalar], guard: Callable[[Scalar, float], Scalar]) -> Scalar:
    """The branch with safe operands where it is not taken. An infinity there would make every slope NaN."""
    if not isinstance(branch, Symbol):
        return branch
    shared = {symbol.serial for symbol in cone(others)}
    new: dict[int, Scalar] = {}
    for symbol in cone([branch]):
        if symbol.serial not in shared:
            operands = [new.get(it.serial, it) if isinstance(it, Symbol) else it for it in symbol.operands]
            place, safe = _PARTIAL.get(symbol.operation, (None, 1.0))
            if symbol.operation == "^" and not (isinstance(power := operands[1], float) and power % 1 == 0 < power):
                place = 0
            if place is not None and isinstance(operands[place], Symbol):
                operands[place] = guard(operands[place], safe)
            new[symbol.serial] = record(symbol.operation, *operands, detail=symbol.detail)
    return new.get(branch.serial, branch)


def _equal(a: Any, b: Any) -> Scalar:
    return 1.0 if a is b else apply("<=", abs(a - b), 0)


def _truth(a: Any) -> Any:
    return a if isinstance(a, Symbol) and a.operation in ("<", "<=") else apply("<", 0, abs(a))


def _trunc(a: Any) -> Any:
    return apply("sign", a) * apply("floor", abs(a))


def _ln(a: Any) -> Any:
    return apply("ln", a)


def _log_add_exp(a: Any, b: Any) -> Any:
    return apply("max", a, b) + _ln(1 + apply("exp", -abs(a - b)))


def _clip(a: Any, low: Any = None, high: Any = None) -> Any:
    a = a if low is None else apply("max", a, low)
    return a if high is None else apply("min", a, high)


_DIRECT = {
    **{name: name for name in "sin cos tan sinh cosh tanh exp log10 sqrt sign hypot floor".split()},
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "^", "float_power": "^"},
    **{"negative": "neg", "absolute": "abs", "fabs": "abs", "log": "ln", "remainder": "mod", "rint": "round"},
    **{"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2", "less": "<", "less_equal": "<="},
    **{"minimum": "min", "fmin": "min", "maximum": "max", "fmax": "max"},
}
UFUNCS.update({name: partial(apply, operation) for name, operation in _DIRECT.items()})
UFUNCS.update(
    greater=lambda a, b: apply("<", b, a),
    greater_equal=lambda a, b: apply("<=", b, a),
    equal=_equal,
    not_equal=lambda a, b: 0.0 if a is b else _truth(a - b),
    logical_and=lambda a, b: _truth(a) * _truth(b),
    logical_or=lambda a, b: apply("max", _truth(a), _truth(b)),
    logical_not=lambda a: 1 - _truth(a),
    # The variables of a problem are finite.
    isfinite=lambda a: True,
    isnan=lambda a: False,
    isinf=lambda a: False,
    positive=scalar,
    conjugate=scalar,
    square=lambda a: apply("^", a, 2),
    reciprocal=lambda a: apply("/", 1, a),
    cbrt=lambda a: apply("sign", a) * apply("^", abs(a), 1 / 3),
    exp2=lambda a: apply("^", 2, a),
    expm1=lambda a: apply("exp", a) - 1,
    expit=lambda a: 0.5 + 0.5 * apply("tanh", 0.5 * a),
    log2=lambda a: _ln(a) / math.log(2),
    log1p=lambda a: _ln(1 + a),
    logaddexp=_log_add_exp,
    arcsinh=lambda a: _ln(a + apply("hypot", a, 1)),
    arccosh=lambda a: _ln(a + apply("sqrt", a * a - 1)),
    arctanh=lambda a: 0.5 * _ln((1 + a) / (1 - a)),
    ceil=lambda a: -apply("floor", -a),
    trunc=_trunc,
    floor_divide=lambda a, b: apply("floor", a / b),
    fmod=lambda a, b: a - b * _trunc(a / b),
    # With `sign`, and not a choice, so that dry friction written this way is seen to stick.
    copysign=lambda a, b: abs(a) * apply("sign", b),
    heaviside=lambda a, at_zero: where(apply("<", a, 0), 0, where(apply("<", 0, a), 1, at_zero)),
    radians=lambda a: a * (math.pi / 180),
    degrees=lambda a: a * (180 / math.pi),
    clip=_clip,
)
_ALIASES = {"deg2rad": "radians", "rad2deg": "degrees", "invert": "logical_not"}
_ALIASES |= {"bitwise_and": "logical_and", "bitwise_or": "logical_or"}
UFUNCS.update({alias: UFUNCS[name] for alias, name in _ALIASES.items()})

#: The functions of `math` that can be traced.
MATH: dict[str, Callable[..., Any]] = {
    **{name: function for name, function in UFUNCS.items() if hasattr(math, name)},
    **{f"a{name}": UFUNCS[f"arc{name}"] for name in "sin cos tan tan2 sinh cosh tanh".split()},
    "pow": UFUNCS["power"],
    "log": lambda a, base=math.e: _ln(a) / _ln(base),
    "hypot": lambda *sides: reduce(UFUNCS["hypot"], sides[1:], abs(sides[0])),
    "remainder": lambda a, b: a - b * apply("round", a / b),
    "fsum": sum,
}
