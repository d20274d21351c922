"""Keeping compiled code for later calls, in bounded memory."""

import collections
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from jaxbandit.compiler import Unsupported
from jaxbandit.engines.fingerprint import constant_bytes
from jaxbandit.engines.program import Program

Compiled = TypeVar("Compiled")

_CODE_BYTES, _REFUSAL_BYTES = 2**20, 2**12


class Cache:
    """The most recently used code, up to `most_bytes`. The latest is kept whatever its size."""

    def __init__(self, most_bytes: int = 2**28) -> None:
        self.most_bytes, self.bytes, self.misses = most_bytes, 0, 0
        self._entries: collections.OrderedDict[Any, tuple[Any, int]] = collections.OrderedDict()
        self._lock = threading.Lock()
        self._making: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()

    def get(self, key: Hashable, make: Callable[[], Compiled], source: Any = None) -> Compiled:
        """The code for `key`. Threads that want the same code wait for one of them to `make` it.

        `source` is the program or jaxpr that is compiled, whose constants the code will hold.
        A refusal is kept too, because finding it again would repeat most of the compilation.
        """
        with self._lock:
            making = self._making.setdefault(key, threading.Lock())
        with making:
            with self._lock:
                if entry := self._entries.get(key):
                    self._entries.move_to_end(key)
            if entry and isinstance(entry[0], Unsupported):
                raise Unsupported(*entry[0].args)
            if entry:
                return entry[0]
            try:
                code = make()
            except Unsupported as error:
                self._keep(key, Unsupported(*error.args), _REFUSAL_BYTES)  # without its frames
                raise
            jaxprs = source.jaxprs if isinstance(source, Program) else source
            self._keep(key, code, _CODE_BYTES + constant_bytes(jaxprs))
            return code

    def _keep(self, key: Hashable, code: Any, size: int) -> None:
        dropped = []  # freed outside the lock, since unloading code may wait for a device
        with self._lock:
            self._entries[key] = code, size
            self.bytes += size
            self.misses += 1
            while self.bytes > self.most_bytes and len(self._entries) > 1:
                dropped.append(self._entries.popitem(last=False)[1])
                self.bytes -= dropped[-1][1]
