"""The functions of NumPy that do not work on arrays of objects by themselves."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from .functions import where
from .run import refuse
from .symbol import ARRAY_FUNCTIONS, UFUNCS, Symbol, apply, is_same, record, scalar, traced


def symbols(values: Any) -> Any:
    """Any nest of symbols and numbers as an array that can be traced."""
    return traced(np.array(values, object))


def _each(function: Callable[..., Any], *arrays: Any) -> Any:
    return traced(np.frompyfunc(function, len(arrays), 1)(*(np.asarray(it, object) for it in arrays)))


def _clip(a: Any, a_min: Any = None, a_max: Any = None, **ends: Any) -> Any:
    if ends.keys() - {"min", "max"}:
        refuse("`numpy.clip` is traced with its bounds alone; assign its result")
    return _each(UFUNCS["clip"], a, ends.get("min", a_min), ends.get("max", a_max))


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    cases = reversed(list(zip(condlist, choicelist, strict=True)))
    return reduce(lambda later, case: _each(where, *case, later), cases, default)


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    if period is not None:
        refuse("`numpy.interp` is traced without `period`; take the argument modulo the period")
    axis, values = tuple(map(float, xp)), tuple(map(float, fp))

    def at(point: Any) -> Any:
        if not isinstance(point, Symbol):
            return np.interp(point, axis, values, left, right)
        value: Any = record("table", UFUNCS["clip"](point, axis[0], axis[-1]), detail=(axis, values))
        value = value if left is None else where(point < axis[0], left, value)
        return value if right is None else where(point > axis[-1], right, value)

    return _each(at, x)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x, over = symbols(x), {"axis": axis, "keepdims": keepdims}
    if ord is None or ord == "fro":
        return np.sqrt((x * x).sum(**over))
    if x.ndim > 1 and not isinstance(axis, int):
        refuse("of the norms of a matrix, only Frobenius's can be traced")
    return abs(x).max(**over) if ord == np.inf else (abs(x) ** ord).sum(**over) ** (1 / ord)


def _minor(matrix: Any, row: int, column: int) -> Any:
    return np.delete(np.delete(matrix, row, 0), column, 1)


def _det(a: Any) -> Any:
    a = np.asarray(a, object)
    if len(a) > 6:
        refuse("a determinant is traced up to six rows")
    terms = ((-1) ** k * entry * _det(_minor(a, 0, k)) for k, entry in enumerate(a[0])) if len(a) else [1.0]
    return sum(terms)


def _solve(a: Any, b: Any) -> Any:
    """By cofactors up to three rows, and else by elimination, so that no pivot is fixed that may come to zero."""
    a, b = np.array(a, object), np.array(b, object)
    size = len(a)
    if a.shape != (size, size) or len(b) != size or b.ndim > 2:
        refuse(f"a system of shapes {a.shape} and {b.shape} cannot be solved")
    if not any(isinstance(entry, Symbol) for entry in a.flat):
        return np.linalg.inv(a.astype(float)).astype(object) @ b
    if size <= 3:
        adjugate = [[(-1) ** (i + j) * _det(_minor(a, j, i)) for j in range(size)] for i in range(size)]
        return symbols(adjugate) @ b / _det(a)
    rows = symbols(np.column_stack([a, b]))
    # A mass matrix needs no pivoting. If it is not one after all, the comparison with the function tells.
    is_mass = all(is_same(scalar(a[i, j]), scalar(a[j, i])) for i in range(size) for j in range(i))
    is_mass = is_mass and not any(is_same(scalar(entry), 0.0) for entry in a.diagonal())
    for k in range(size):
        for other in range(size if is_mass else k + 1, size):
            swap = apply("<", abs(rows[k, k]), abs(rows[other, k]))
            rows[[k, other]] = _each(_choose, swap, rows[[other, k]], rows[[k, other]])
        rows[k] = rows[k] / rows[k, k]
        for other in set(range(size)) - {k}:
            rows[other] = rows[other] - rows[k] * rows[other, k]
    return rows[:, size:].reshape(b.shape)


def _choose(test: Any, then: Any, otherwise: Any) -> Any:
    """`where`, for branches that are both finite."""
    return apply("if", test, then, otherwise) if isinstance(test, Symbol) else then if test else otherwise


def _polyval(p: Any, x: Any) -> Any:
    return reduce(lambda total, coefficient: total * x + coefficient, p, 0.0)


ARRAY_FUNCTIONS.update(
    where=lambda condition, x, y: _each(where, condition, x, y),
    round=lambda a, decimals=0: _each(lambda it: round(it, decimals), a),
    sinc=lambda x: _each(lambda it: where(it == 0, 1, apply("/", apply("sin", np.pi * it), np.pi * it)), x),
    inv=lambda a: _solve(a, np.identity(len(a))),
    clip=_clip,
    select=_select,
    interp=_interp,
    norm=_norm,
    det=_det,
    solve=_solve,
    polyval=_polyval,
)
ARRAY_FUNCTIONS["around"] = ARRAY_FUNCTIONS["round"]
