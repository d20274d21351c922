"""Primitives that are written in JAX, in terms of simpler ones, and traced when met."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from jaxbandit.compiler.expansions import (
    arrays,
    control,
    incomplete,
    linalg,
    orthogonal,
    random,
    sorting,
    special,
)
from jaxbandit.compiler.graph import Unsupported

RULES: dict[str, Callable[..., Any]] = {
    rule.__name__: rule
    for module in (arrays, control, incomplete, linalg, orthogonal, random, sorting, special)
    for rule in module.RULES
}


def check_parameters(name: str, rule: Callable[..., Any], params: dict[str, Any]) -> None:
    """Refuse a parameter that the rule was not written for: it may change the meaning."""
    unknown = params.keys() - _parameter_names(rule)
    if unknown:
        raise Unsupported(f"`{name}` with the parameter `{min(unknown)}`")


@functools.cache
def _parameter_names(rule: Callable[..., Any]) -> set[str]:
    return set(inspect.signature(rule).parameters)


def bind(name: str, params: dict[str, Any]) -> Callable[..., Any]:
    check_parameters(name, RULES[name], params)
    return lambda *operands: RULES[name](*operands, **params)
