"""Just-in-time compilation of numba kernels, cached once per machine."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import UserWideCacheLocator

CACHE_LOCATORS = f"UserProvidedCacheLocator,{__name__}.ContentHashCacheLocator,InTreeCacheLocator"
JIT_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered: the tie tolerance covers the difference in rounding.
    "fastmath": {"reassoc"},
    "forceinline": True,
}


class ContentHashCacheLocator(UserWideCacheLocator):
    """Locate cached machine code by the hash of its source file rather than by its path.

    Each queued DVC experiment runs in a new directory, and would otherwise compile again.
    """

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        """Return the name of the cache directory for the source file `py_file`."""
        return "knnlab-" + hashlib.sha256(Path(py_file).read_bytes()).hexdigest()[:16]


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on its first call, to cached machine code that releases the GIL."""
    # CACHE_LOCATOR_CLASSES holds NUMBA_CACHE_LOCATOR_CLASSES. It is restored afterwards, so that
    # the user's own numba functions are unaffected.
    config: Any = numba.config
    user_locators = config.CACHE_LOCATOR_CLASSES
    config.CACHE_LOCATOR_CLASSES = user_locators or CACHE_LOCATORS
    try:
        return numba.njit(cache=True, **JIT_OPTIONS)(function)
    except RuntimeError:  # No cache directory is writable, so every process compiles.
        return numba.njit(**JIT_OPTIONS)(function)
    finally:
        config.CACHE_LOCATOR_CLASSES = user_locators
