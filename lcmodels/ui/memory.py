"""Returning the server's unused memory to the operating system."""

import ctypes
import gc
import platform

import pyarrow as pa


def release_free_memory() -> None:
    """Collect garbage, and make the allocators return their free pages, which they would keep for reuse."""
    gc.collect()
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
