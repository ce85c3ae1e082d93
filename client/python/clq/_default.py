"""The connection behind the module's own functions, opened at the first call."""

import inspect
import os
import threading
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._connection import Connection

P = ParamSpec("P")
R = TypeVar("R")

_lock = threading.Lock()
_connection: Connection | None = None


def default_connection() -> Connection:
    """The connection that clq.matmul and the like use. A forked child gets its own."""
    global _connection
    with _lock:
        if _connection is None or not _connection._open:
            _connection = Connection()
        return _connection


def _forget() -> None:
    global _connection, _lock
    _connection, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_forget)


def _document(function: Any, original: Callable[..., Any], name: str) -> None:
    """For help(): the original's text and parameters, but for the first."""
    signature = inspect.signature(original)
    function.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    function.__name__ = function.__qualname__ = name
    function.__doc__ = original.__doc__


def on_default(method: Callable[Concatenate[Connection, P], R]) -> Callable[P, R]:
    def function(*args: P.args, **kwargs: P.kwargs) -> R:
        return method(default_connection(), *args, **kwargs)

    _document(function, method, method.__name__)
    return function


def of_kind(reduce: Callable[..., R], kind: str) -> Callable[..., R]:
    def function(*args: Any, **kwargs: Any) -> R:
        return reduce(kind, *args, **kwargs)

    _document(function, reduce, kind)
    function.__doc__ = f'reduce("{kind}", ...)'
    return function
