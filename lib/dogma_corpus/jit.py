"""Compiles kernels with Numba, keeps them between runs, and spreads them over the cores."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from dogma_jit.cpu import numba
from dogma_protocol.threads import cores, mapped

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 8  # Each holds a batch and its keys; past this, reading is the limit anyway.


def kernel(function: F) -> F:
    """Keep a kernel's helpers in its file: the cache notices changes to that file only."""
    return cast(F, numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True)(function))


def helper(function: F) -> F:
    """A function that only kernels call. Without wrappers for Python it compiles sooner."""
    return cast(F, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)(function))


def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


count_bits: Callable[[int], int] = numba.extending.intrinsic(_count_bits)


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    threads = min(cores(), _MAX_THREADS)
    return mapped(work, items, threads, 2 * threads)
