"""A matrix product for AMD's CPUs that have AVX2 but no wider vectors.

A narrow model's products are too small for BLAS, which waits for memory while it clears the output and copies both
factors. This one clears nothing, and reads a left factor of rows where it lies. Every sum runs in order, so no size
below changes a bit of the result. Addresses and strides are in bytes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features

from dogma_jit.cpu import LEVEL, numba
from dogma_model.backend import Floats

types, cgutils = numba.types, numba.core.cgutils

_LANES, _FLOAT_BYTES = 8, 4
_VECTOR_BYTES = _LANES * _FLOAT_BYTES
_ROWS, _COLUMNS = 6, 2 * _LANES  # Of a tile, whose sums fill twelve of the sixteen registers.
_DEEPEST = 256  # Terms of a sum in one pass.
_RIGHT_ROOM = 1 << 16  # Values of the right factor that are copied at once: half of a core's second cache.
_STRIPS = 8  # Of a left factor of columns, each a tile high, that are copied at once.
_STRIP_ROOM = (_DEEPEST + 2) * _LANES  # A power of two would put all strips in one set of the cache.
SHORTEST_SIDE, ROOM = _COLUMNS, _RIGHT_ROOM + _STRIPS * _STRIP_ROOM

_VECTOR, _SINGLE = (ir.VectorType(ir.FloatType(), lanes) for lanes in (_LANES, 1))
_INDEX = ir.IntType(64)
_MATRIX = types.float32[:, :]
_OPTIONS = {"error_model": "numpy", "nogil": True}


def suits_this_cpu() -> bool:
    features = get_host_cpu_features()  # Only AMD's have SSE4a.
    return bool(numba.config.CPU_NAME == LEVEL and features.get("sse4a") and not features.get("avx512f"))


class _Vectors:
    """Writes LLVM's vector instructions, since Numba's own loops keep no tile in registers."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def at(self, address: Any, count: Any, stride: Any) -> Any:
        count, stride = (_INDEX(each) if isinstance(each, int) else each for each in (count, stride))
        return self.builder.add(address, self.builder.mul(count, stride))

    def halves(self, address: Any) -> list[Any]:
        return [address, self.at(address, 1, _VECTOR_BYTES)]

    def load(self, address: Any, kind: Any = _VECTOR) -> Any:
        return self.builder.load(self.builder.inttoptr(address, kind.as_pointer()), align=_FLOAT_BYTES)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self.builder.inttoptr(address, _VECTOR.as_pointer()), align=_FLOAT_BYTES)

    def shuffle(self, first: Any, second: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), _LANES)(lanes))

    def call(self, name: str, *arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)


def _in_vectors(write: Callable[..., None]) -> Any:
    """Kernels call the result with one tuple of 64-bit integers."""

    def typed(context: Any, numbers: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            write(_Vectors(builder), *cgutils.unpack_tuple(builder, arguments[0]))

        return types.void(numbers), generate

    return numba.extending.intrinsic(typed)


@_in_vectors
def _tile(code: _Vectors, *numbers: Any) -> None:
    """Rows past the last one repeat it. The sums go on from the output, if any terms are done."""
    left, row_stride, term_stride, panel, output, output_stride, last_row, terms_done, terms = numbers
    builder = code.builder
    rows = [code.call("llvm.smin.i64", _INDEX(row), last_row) for row in range(_ROWS)]
    places = [place for row in rows for place in code.halves(code.at(output, row, output_stride))]
    sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in places]
    with builder.if_then(cgutils.is_not_null(builder, terms_done)):
        for total, place in zip(sums, places, strict=True):
            builder.store(code.load(place), total)
    with cgutils.for_range(builder, terms) as term:
        rights = list(map(code.load, code.halves(code.at(panel, term.index, 2 * _VECTOR_BYTES))))
        for number, row in enumerate(rows):
            single = code.load(code.at(code.at(left, term.index, term_stride), row, row_stride), _SINGLE)
            spread = code.shuffle(single, single, [0] * _LANES)
            for right, total in zip(rights, sums[2 * number :], strict=False):
                builder.store(code.call("llvm.fmuladd.v8f32", spread, right, builder.load(total)), total)
    for total, place in zip(sums, places, strict=True):
        code.store(builder.load(total), place)


@_in_vectors
def _copy(code: _Vectors, source: Any, target: Any) -> None:
    code.store(code.load(source), target)


@_in_vectors
def _copy_transposed(code: _Vectors, source: Any, stride: Any, target: Any) -> None:
    """A square, into half of a panel. Each round swaps one bit of a vector's number with that of the lane's."""
    vectors = [code.load(code.at(source, number, stride)) for number in range(_LANES)]
    for bit in (1, 2, 4):
        lanes = [lane & ~bit | (_LANES if lane & bit else 0) for lane in range(_LANES)]
        vectors = [
            code.shuffle(vectors[n & ~bit], vectors[n | bit], [lane | n & bit for lane in lanes])
            for n in range(_LANES)
        ]
    for number, vector in enumerate(vectors):
        code.store(vector, code.at(target, number, 2 * _VECTOR_BYTES))


@numba.njit(inline="always", **_OPTIONS)  # type: ignore[untyped-decorator]
def _address(array: Any, row: int, column: int) -> Any:
    return np.int64(array.ctypes.data) + row * array.strides[0] + column * array.strides[1]


@numba.njit(inline="always", **_OPTIONS)  # type: ignore[untyped-decorator]
def _first_column(panel: int, columns: int) -> int:
    """If the columns do not fill their panels, the first two overlap."""
    return max(panel * _COLUMNS - -columns % _COLUMNS, 0)


@numba.njit(**_OPTIONS)  # type: ignore[untyped-decorator]
def _copy_right(right: Floats, first: int, panels: Floats) -> None:
    """Each row of `panels` gets as many columns as a tile has, term by term."""
    terms, columns = right.shape
    if right.strides[1] == _FLOAT_BYTES:
        for term in range(terms):
            for p in range(len(panels)):
                for half in (0, _LANES):
                    source = _address(right, term, _first_column(first + p, columns) + half)
                    _copy((source, _address(panels, p, term * _COLUMNS + half)))
    else:
        for p in range(len(panels)):
            for half in (0, _LANES):
                for start in range(0, terms, _LANES):
                    term = min(start, terms - _LANES)
                    source = _address(right, term, _first_column(first + p, columns) + half)
                    _copy_transposed((source, right.strides[1], _address(panels, p, term * _COLUMNS + half)))
    if first == 0 and columns % _COLUMNS:  # The overlap must not be added twice.
        for term in range(terms):
            panels[0, term * _COLUMNS + columns % _COLUMNS : (term + 1) * _COLUMNS] = 0


@numba.njit(**_OPTIONS)  # type: ignore[untyped-decorator]
def _sweep(left: Floats, panels: Floats, first: int, output: Floats, terms_done: int, strips: Floats) -> None:
    (rows, terms), columns = left.shape, output.shape[1]
    for row in range(0, rows, _ROWS):
        given = _address(left, row, 0), left.strides[0], left.strides[1]
        if left.strides[1] != _FLOAT_BYTES:
            strip = row // _ROWS % _STRIPS
            for term in range(0 if strip else terms):
                for s in range(_STRIPS):
                    source = _address(left, min(row + s * _ROWS, rows - _LANES), term)
                    _copy((source, _address(strips, s, term * _LANES)))
            given = _address(strips, strip, max(row - (rows - _LANES), 0)), _FLOAT_BYTES, _VECTOR_BYTES
        for p in range(len(panels)):
            places = _address(panels, p, 0), _address(output, row, _first_column(first + p, columns))
            _tile((*given, *places, output.strides[0], rows - 1 - row, terms_done, terms))


@numba.njit(types.void(_MATRIX, _MATRIX, types.float32[:, ::1], types.float32[::1]), cache=True, **_OPTIONS)  # type: ignore[untyped-decorator]
def multiply(left: Floats, right: Floats, output: Floats, room: Floats) -> None:
    """Each thread needs `ROOM` values of its own. The output must overlap neither factor."""
    (rows, terms), columns = left.shape, right.shape[1]
    if len(right) != terms or output.shape != (rows, columns) or min(rows, terms, columns) < SHORTEST_SIDE:
        raise ValueError("The matrices do not fit each other, or are too small.")
    if _FLOAT_BYTES not in left.strides or _FLOAT_BYTES not in right.strides or len(room) < ROOM:
        raise ValueError("A factor has neither rows nor columns in one piece, or the room is too small.")
    strips = room[_RIGHT_ROOM:ROOM].reshape(_STRIPS, _STRIP_ROOM)
    passes, all_panels = -(-terms // _DEEPEST), -(-columns // _COLUMNS)
    groups = -(-all_panels // (_RIGHT_ROOM // (-(-terms // passes) * _COLUMNS)))
    for group in range(groups):
        first, last = all_panels * group // groups, all_panels * (group + 1) // groups
        for done in range(passes):
            start, stop = terms * done // passes, terms * (done + 1) // passes
            panels = room[: (last - first) * (stop - start) * _COLUMNS].reshape(last - first, -1)
            _copy_right(right[start:stop], first, panels)
            _sweep(left[:, start:stop], panels, first, output, start, strips)
