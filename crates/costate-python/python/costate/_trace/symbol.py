"""The number that records what is done to it, and the array that holds such numbers."""

from __future__ import annotations

import itertools
import numbers
import operator
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from .run import decide, refuse

Scalar: TypeAlias = "Symbol | float"

#: What each operator and function of a problem file does to plain numbers.
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": np.divide, "^": np.power, "neg": operator.neg},
    **{"<": operator.lt, "<=": operator.le, "if": lambda test, a, b: a if test else b},
    **{
        name: getattr(np, name) for name in "sin cos tan sinh cosh tanh exp log10 sqrt abs sign hypot floor mod".split()
    },
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "atan2": np.arctan2, "ln": np.log},
    **{"min": np.minimum, "max": np.maximum, "round": np.round},
}
#: What NumPy's ufuncs do to scalars, and its other functions to arrays, by name. `functions` and `arrays` fill them.
UFUNCS: dict[str, Callable[..., Scalar]] = {}
ARRAY_FUNCTIONS: dict[str, Callable[..., Any]] = {}

_recorded: WeakValueDictionary[tuple[Any, ...], Symbol] = WeakValueDictionary()
_serials = itertools.count()


def scalar(value: Any) -> Scalar:
    """A symbol as it is, and any real number as a float."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, (complex, str, type(None))):
        refuse(f"{value!r} is not a real number")
    return value if isinstance(value, Symbol) else float(value)


def record(operation: str, *operands: Scalar, detail: Any = None) -> Symbol:
    """The one symbol for this operation on these operands. `detail` is a variable's name, or a table's points."""
    key = (operation, detail, *((it.serial,) if isinstance(it, Symbol) else it for it in operands))
    return _recorded.setdefault(key, Symbol(operation, operands, detail))


def variable(name: str) -> Symbol:
    """The symbol that prints as `name`."""
    return record("variable", detail=name)


def apply(operation: str, *arguments: Any) -> Scalar:
    """One of `OPERATIONS`, done at once if its result does not depend on a symbol."""
    operands = [scalar(it) for it in arguments]
    if not any(isinstance(it, Symbol) for it in operands):
        return float(OPERATIONS[operation](*operands))
    known = [None if isinstance(it, Symbol) else it for it in operands]
    match operation, known:
        case ("+" | "-", [_, 0]) | ("*" | "/" | "^", [_, 1]) | ("*" | "/", [0, _]):
            return operands[0]
        case ("+", [0, _]) | ("*", [1, _]) | ("*", [_, 0]):
            return operands[1]
        case "-", [0, _]:
            return record("neg", operands[1])
    return record(operation, *operands)


def is_same(one: Scalar, other: Scalar) -> bool:
    """Whether both are the same symbol, or equal numbers."""
    return one is other or (not (isinstance(one, Symbol) or isinstance(other, Symbol)) and one == other)


def cone(roots: Iterable[Scalar]) -> list[Symbol]:
    """The symbols that `roots` are computed from, each after its operands."""
    found: dict[int, Symbol] = {}
    waiting = list(roots)
    while waiting:
        symbol = waiting.pop()
        if isinstance(symbol, Symbol) and symbol.serial not in found:
            found[symbol.serial] = symbol
            waiting += symbol.operands
    return [found[serial] for serial in sorted(found)]


def traced(value: Any) -> Any:
    """An array of objects as a `SymbolArray`, and anything else as it is."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.view(SymbolArray)
    return value


def _has_symbols(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype == object and any(isinstance(it, Symbol) for it in value.flat)
    return any(map(_has_symbols, value)) if isinstance(value, (list, tuple)) else isinstance(value, Symbol)


def _ufunc(_: Any, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    options.pop("dtype", None)
    if method == "at":
        refuse(f"`numpy.{ufunc.__name__}.at` cannot be traced")
    if not _has_symbols(inputs):
        numbers = (np.asarray(it, float) if isinstance(it, SymbolArray) else it for it in inputs)
        result = getattr(ufunc, method)(*numbers, **options)
        # Symbols may yet be put into it.
        result = result.astype(object) if isinstance(result, np.ndarray) and result.dtype == float else result
    elif ufunc.signature is not None:
        result = ufunc(*(np.asarray(it, object) for it in inputs), **options)
    elif ufunc.__name__ in UFUNCS:
        each = np.frompyfunc(UFUNCS[ufunc.__name__], ufunc.nin, 1, identity=None)
        result = getattr(each, method)(*(np.asarray(it, object) for it in inputs), **options)
    else:
        refuse(f"`{ufunc.__name__}` has no counterpart among a problem's functions")
    if out is None:
        return traced(result)
    out[0][...] = result
    return out[0]


def _array_function(self: Any, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
    def converted(value: Any, convert: Callable[[Any], Any]) -> Any:
        if type(value) in (list, tuple):
            return type(value)(converted(it, convert) for it in value)
        return convert(value) if isinstance(value, (Symbol, SymbolArray)) else value

    if func.__name__ in ARRAY_FUNCTIONS:
        return traced(ARRAY_FUNCTIONS[func.__name__](*args, **kwargs))
    if func.__module__ != "numpy" and not _has_symbols([*args, *kwargs.values()]):
        # Linear algebra and the like want real numbers, which these are.
        args = converted(args, lambda it: np.asarray(it, float))
    args = converted(args, lambda it: np.asarray(it, object).view(SymbolArray))
    inherited: Any = np.ndarray.__array_function__
    return traced(inherited(np.empty(0), func, (np.ndarray,), args, kwargs))


def _operator(ufunc: str, swapped: bool = False) -> Callable[[Symbol, Any], Any]:
    def method(self: Symbol, other: Any) -> Any:
        operands = (other, self) if swapped else (self, other)
        if isinstance(other, (np.ndarray, list, tuple)):
            return getattr(np, ufunc)(*operands)
        return UFUNCS[ufunc](*operands) if isinstance(other, (numbers.Real, np.bool_)) else NotImplemented

    return method


class Symbol:
    """A value that depends on the problem's variables. A comparison is one where it holds, and else zero."""

    __slots__ = ("__weakref__", "detail", "operands", "operation", "serial")
    shape, ndim, size, imag = (), 0, 1, 0.0

    def __init__(self, operation: str, operands: tuple[Scalar, ...], detail: Any) -> None:
        self.operation, self.operands, self.detail, self.serial = operation, operands, detail, next(_serials)

    __array_ufunc__, __array_function__ = _ufunc, _array_function
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __and__ = __rand__ = _operator("logical_and")
    __or__ = __ror__ = _operator("logical_or")

    def __hash__(self) -> int:
        refuse("a variable is used as a key, which needs its value", self)

    def __neg__(self) -> Scalar:
        return apply("neg", self)

    def __abs__(self) -> Scalar:
        return apply("abs", self)

    def __invert__(self) -> Scalar:
        return UFUNCS["logical_not"](self)

    def __round__(self, digits: int | None = None) -> Scalar:
        unit = 10.0 ** (digits or 0)
        return apply("/", apply("round", self * unit), unit)

    def __bool__(self) -> bool:
        return decide(self)

    def __float__(self) -> NoReturn:
        refuse("this needs the value of a variable, as compiled code and arrays made outside the function do", self)

    def __index__(self) -> NoReturn:
        refuse("a variable is used as a whole number; fix it, or look it up with `numpy.interp`", self)

    def __format__(self, _: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return f"<{self.detail if self.operation == 'variable' else 'traced value'}>"

    def _itself(self, *_: Any) -> Symbol:
        return self

    __pos__ = __copy__ = __deepcopy__ = item = copy = conjugate = squeeze = _itself
    real = T = property(_itself)

    def __getattr__(self, name: str) -> Callable[..., Scalar]:
        # On a plain array of objects, NumPy calls each one's method of the ufunc's name.
        if name not in UFUNCS:
            raise AttributeError(f"a number has no attribute {name!r}")
        return lambda *others: UFUNCS[name](self, *others)


numbers.Real.register(Symbol)


class SymbolArray(np.ndarray[Any, Any]):
    """An array of symbols and numbers, which stands in for one of floats."""

    __array_ufunc__, __array_function__ = _ufunc, _array_function

    def astype(self, dtype: Any, *arguments: Any, **options: Any) -> Any:
        if np.dtype(dtype).kind == "f":
            return self.copy()
        return traced(np.asarray(self).astype(dtype, *arguments, **options))

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(_decided(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        # An array of objects would hold an array of one number as it is.
        is_one = isinstance(value, np.ndarray) and value.size == 1
        super().__setitem__(_decided(index), value.item() if is_one else value)


def _decided(index: Any) -> Any:
    """A mask of comparisons takes a branch for each."""
    return np.asarray(index).astype(bool) if isinstance(index, SymbolArray) else index
