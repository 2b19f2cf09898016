"""A CasADi function on symbols, instruction by instruction."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .functions import MATH, where
from .run import refuse
from .symbol import UFUNCS

_UFUNC_NAMES = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negative", "sq": "square"},
    **{"inv": "reciprocal", "constpow": "power", "assign": "positive", "fmin": "fmin", "fmax": "fmax", "sign": "sign"},
    **{"lt": "less", "le": "less_equal", "eq": "equal", "ne": "not_equal"},
    **{"not": "logical_not", "and": "logical_and", "or": "logical_or"},
}
#: By CasADi's names, less their `OP_`.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **MATH,
    **{name: UFUNCS[ufunc] for name, ufunc in _UFUNC_NAMES.items()},
    "twice": lambda a: 2 * a,
    "if_else_zero": lambda test, a: where(test, a, 0),
}


def walk(function: Any, arguments: list[Any]) -> Any:
    """The one result of `function`, as a dense matrix."""
    import casadi

    function = function if function.is_a("SXFunction") else function.expand()
    names = {code: name[3:].lower() for name, code in vars(casadi).items() if name.startswith("OP_")}
    rows, columns = function.sparsity_out(0).get_triplet()
    result = np.full(function.size_out(0), 0.0, object)
    work: dict[int, Any] = {}
    for index in range(function.n_instructions()):
        name = names[function.instruction_id(index)]
        taken, given = function.instruction_input(index), function.instruction_output(index)
        if name == "const":
            work[given[0]] = function.instruction_constant(index)
        elif name == "input":
            work[given[0]] = arguments[taken[0]][taken[1]]
        elif name == "output":
            result[rows[given[1]], columns[given[1]]] = work[taken[0]]
        elif name in _OPERATIONS:
            work[given[0]] = _OPERATIONS[name](*(work[slot] for slot in taken))
        else:
            refuse(f"CasADi's `{name}` has no counterpart among a problem's functions")
    return result
