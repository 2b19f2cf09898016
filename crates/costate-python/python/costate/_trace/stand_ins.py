"""What takes the place of `math`, `float` and NumPy's constructors while a function is traced.

None of those can be overloaded. A stand-in does just what the original does unless it meets a symbol, or is called by
the function under trace, so other threads notice nothing.
"""

import builtins
import gc
import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce, wraps
from types import FrameType, FunctionType
from typing import Any

import numpy as np

from .arrays import symbols
from .functions import MATH
from .run import current, is_library
from .symbol import ARRAY_FUNCTIONS, UFUNCS, Symbol, SymbolArray, scalar, traced

_lock = threading.RLock()


def _is_symbolic(value: Any) -> bool:
    return any(map(_is_symbolic, value)) if type(value) in (list, tuple) else isinstance(value, (Symbol, SymbolArray))


def _on_symbols(original: Any, symbolic: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def stand_in(*arguments: Any, **options: Any) -> Any:
        return (symbolic if _is_symbolic(arguments) else original)(*arguments, **options)

    return stand_in


def _constructor(original: Any) -> Callable[..., Any]:
    """Arrays of floats become arrays of objects, so that symbols can be put into them."""
    converts = "array" in original.__name__

    @wraps(original)
    def stand_in(*arguments: Any, **options: Any) -> Any:
        if current.get() is None or is_library(sys._getframe(1)):
            return original(*arguments, **options)
        if converts and arguments and _is_symbolic(arguments[0]):
            return traced(original(arguments[0], **(options | {"dtype": object})))
        made = original(*arguments, **options)
        return symbols(made) if made.dtype.kind == "f" else traced(made)

    return stand_in


def _extreme(original: Any, ufunc: str) -> Callable[..., Any]:
    def symbolic(*values: Any, **options: Any) -> Any:
        return original(*values, **options) if options else reduce(UFUNCS[ufunc], values if values[1:] else values[0])

    return _on_symbols(original, symbolic)


class _FloatType(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, (float, Symbol))


class _Float(metaclass=_FloatType):
    """`float`, which lets a symbol through. NumPy reads its `dtype`."""

    dtype = np.dtype(float)

    def __new__(cls, value: Any = 0.0) -> Any:
        return scalar(value) if _is_symbolic(value) else float(value)


def _with_scalars(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*(scalar(it) if np.size(it) == 1 and function is not sum else it for it in values))


_CONSTRUCTORS = "array asarray asanyarray zeros ones empty full eye identity zeros_like ones_like empty_like".split()
#: By module and name.
_ATTRIBUTES: dict[tuple[Any, str], Any] = {
    **{(math, name): _on_symbols(getattr(math, name), _with_scalars(function)) for name, function in MATH.items()},
    **{(np, name): _constructor(getattr(np, name)) for name in _CONSTRUCTORS},
    # NumPy does not look for symbols inside a list.
    **{(np.linalg, it): _on_symbols(getattr(np.linalg, it), ARRAY_FUNCTIONS[it]) for it in ("solve", "inv", "norm")},
}
_BY_IDENTITY = {id(getattr(module, name)): stand_in for (module, name), stand_in in _ATTRIBUTES.items()}
_BUILTINS = {"float": _Float, "min": _extreme(builtins.min, "minimum"), "max": _extreme(builtins.max, "maximum")}


class StandIns:
    """The stand-ins that are in place, until the stack is closed."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        for (module, name), stand_in in _ATTRIBUTES.items():
            self._set(module, name, stand_in)

    def _set(self, owner: Any, name: str, value: Any) -> None:
        self._stack.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    def enter_module(self, names: dict[str, Any]) -> bool:
        """Reaches what a module has imported by name, as with `from math import sin`. Returns whether that is news."""
        found = {name: _BY_IDENTITY[id(value)] for name, value in list(names.items()) if id(value) in _BY_IDENTITY}
        self._stack.callback(names.update, {name: names[name] for name in found})
        for name in _BUILTINS.keys() - names.keys():
            self._stack.callback(names.pop, name, None)
            found[name] = _BUILTINS[name]
        names.update(found)
        return bool(found)

    def enter_frame(self, frame: FrameType) -> bool:
        """Reaches the frame's module, or else its function's closure and defaults. Returns whether that is news."""
        if self.enter_module(frame.f_globals):
            return True
        changes: list[tuple[Any, str, Any]] = []
        for function in gc.get_referrers(frame.f_code):
            if isinstance(function, FunctionType):
                cells = [cell for cell in function.__closure__ or () if _is_replaced(gc.get_referents(cell))]
                changes += [(cell, "cell_contents", _replaced(cell.cell_contents)) for cell in cells]
                if _is_replaced(defaults := function.__defaults__ or ()):
                    changes.append((function, "__defaults__", tuple(map(_replaced, defaults))))
                if _is_replaced((named := function.__kwdefaults__ or {}).values()):
                    changes.append((function, "__kwdefaults__", {key: _replaced(it) for key, it in named.items()}))
        for change in changes:
            self._set(*change)
        return bool(changes)


def _replaced(value: Any) -> Any:
    return _BY_IDENTITY.get(id(value), value)


def _is_replaced(values: Any) -> bool:
    return any(id(value) in _BY_IDENTITY for value in values)


@contextmanager
def stand_ins() -> Iterator[StandIns]:
    """Puts the stand-ins in place, for one thread at a time."""
    with _lock, ExitStack() as stack:
        yield StandIns(stack)
