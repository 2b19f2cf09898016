"""Symbols as the text of a problem file."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from .symbol import Scalar, Symbol, cone

_COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(6)
_BINDING = {"<": _COMPARISON, "<=": _COMPARISON, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "^": _POWER}
#: A part that is longer gets a name, which also keeps the nesting within the reader's limit.
_LONGEST = 160
#: A part that is no longer is written out wherever it is used.
_SHORTEST = 14


class Printer:
    """Prints `roots`. What they share goes into `definitions`, and their look-ups into `tables`."""

    def __init__(self, roots: list[Scalar], taken: Collection[str]) -> None:
        self.definitions: dict[str, str] = {}
        self.tables: dict[str, dict[str, Any]] = {}
        self._texts: dict[int, tuple[str, int]] = {}
        symbols = cone(roots)
        operands = itertools.chain(roots, *(symbol.operands for symbol in symbols))
        uses = Counter(it.serial for it in operands if isinstance(it, Symbol))
        parts, tables, table_names = _names("part", taken), _names("table", taken), dict[Any, str]()
        for symbol in symbols:
            if symbol.operation == "table" and symbol.detail not in table_names:
                table_names[symbol.detail] = name = next(tables)
                self.tables[name] = {"axes": [list(symbol.detail[0])], "values": list(symbol.detail[1]), "linear": True}
            text, binding = self._written(symbol, table_names.get(symbol.detail, symbol.operation))
            if symbol.operands and len(text) > (_SHORTEST if uses[symbol.serial] > 1 else _LONGEST):
                name = next(parts)
                self.definitions[name] = text
                text, binding = name, _ATOM
            self._texts[symbol.serial] = text, binding

    def text(self, value: Scalar, least: int = _COMPARISON) -> str:
        """One of the roots, or a part of one, in parentheses if it binds less tightly than `least`."""
        if isinstance(value, Symbol):
            text, binding = self._texts[value.serial]
        else:
            text = "(inf - inf)" if math.isnan(value) else repr(value).removesuffix(".0")
            binding = _SIGN if text.startswith("-") else _ATOM
        return text if binding >= least else f"({text})"

    def _written(self, symbol: Symbol, name: str) -> tuple[str, int]:
        if name == "variable":
            return symbol.detail, _ATOM
        if name == "neg":
            return "-" + self.text(symbol.operands[0], _POWER), _SIGN
        if name not in _BINDING:
            return f"{name}({', '.join(map(self.text, symbol.operands))})", _ATOM
        binding = _BINDING[name]
        left = self.text(symbol.operands[0], binding if binding in (_SUM, _PRODUCT) else binding + 1)
        right = self.text(symbol.operands[1], binding + 1)
        return (f"{left} {name} {right}" if binding <= _SUM else f"{left}{name}{right}"), binding


def _names(stem: str, taken: Collection[str]) -> Iterator[str]:
    return (name for number in itertools.count(1) if (name := f"{stem}_{number}") not in taken)
