"""Lists of arrays, mixed dtypes, strings and records, and printing."""

import io
import math
from typing import Any

import numpy

from bench.idioms.shapes import rows, square


def array_of_rows(np: Any, a: Any) -> Any:
    return np.array([row for row in rows(a, 10)])


def stack_of_rows(np: Any, a: Any) -> Any:
    return np.stack([row * 2 for row in rows(a, 50)])


def list_of_frames(np: Any, a: Any) -> Any:
    frames = []
    for _ in range(12):
        a = a * 0.9
        frames.append(a.copy())
    return np.mean(frames, axis=0)


def sum_of_a_list(np: Any, a: Any) -> Any:
    return sum([a * k for k in range(12)])


def through_a_list(np: Any, a: Any) -> Any:
    return np.array([2 * x for x in a.tolist()])


def list_of_pairs(np: Any, a: Any) -> Any:
    return np.array(list(zip(a[::10], a[1::10])))


def dictionary_of_columns(np: Any, a: Any) -> Any:
    table = {name: column for name, column in zip("abcde", rows(a, 5).T)}
    return np.column_stack([table[name] / table[name].max() for name in sorted(table)])


def split_and_sum(np: Any, a: Any) -> Any:
    return np.array([part.sum() for part in np.split(a, np.arange(50, len(a), 50))])


def mixed_dtypes(np: Any, a: Any) -> Any:
    small, single = (a * 255).astype(np.uint8), a.astype(np.float32)
    for _ in range(8):
        small = np.clip(small * single + 3, 0, 255).astype(np.uint8)
    return small


def half_precision(np: Any, a: Any) -> Any:
    half = a.astype(np.float16)
    return (half * half + half).astype(float)


def bits(np: Any, a: Any) -> Any:
    words = (a * 2**31).astype(np.uint32)
    return np.unpackbits((words ^ (words >> 3)).view(np.uint8)).sum()


def labels_by_word(np: Any, a: Any) -> Any:
    words = np.where(a > 0.5, "high", "low")
    return np.array([a[words == word].mean() for word in np.unique(words)])


def record_fields(np: Any, a: Any) -> Any:
    people = np.zeros(len(a), [("x", float), ("v", float), ("id", int)])
    people["x"], people["id"] = a, np.arange(len(a))
    for _ in range(8):
        people["v"] -= 0.1 * people["x"]
        people["x"] += 0.1 * people["v"]
    return people["x"].copy()


def dates(np: Any, a: Any) -> Any:
    days = np.datetime64("2020-01-01") + (a * 300).astype("timedelta64[D]")
    return np.array([a[days < np.datetime64(f"2020-0{month}-01")].sum() for month in range(2, 9)])


def print_progress(np: Any, a: Any) -> Any:
    out = io.StringIO()
    for step in range(25):
        a = a * 0.99
        print(f"{step}: {a.min():.3f} {a.max():.3f} {a[0]:.3f}", file=out)
    return len(out.getvalue())


def print_arrays(np: Any, a: Any) -> Any:
    out = io.StringIO()
    for _ in range(20):
        a = a + 1
        print(a, a[:3], a.shape, file=out)
    return len(out.getvalue())


def missing_values(np: Any, a: Any) -> Any:
    m = rows(a, 10).copy()
    m[m < 0.1] = np.nan
    for j in range(10):
        column = m[:, j]
        column[np.isnan(column)] = np.nanmean(column)
    return m


def masked_array(np: Any, a: Any) -> Any:
    return sum(np.ma.masked_less(a, k / 10).mean() for k in range(5))


def vectorized_function(np: Any, a: Any) -> Any:
    return np.vectorize(math.erf)(a[: len(a) // 10]).sum()


def along_an_axis(np: Any, a: Any) -> Any:
    return np.apply_along_axis(lambda row: row.max() - row.min(), 1, square(a))


def save_and_load(np: Any, a: Any) -> Any:
    for _ in range(5):
        file = io.BytesIO()
        np.save(file, a + 1)
        a = np.load(io.BytesIO(file.getvalue()))
    return a


def beside_ndarrays(np: Any, a: Any) -> Any:
    other = numpy.linspace(0, 1, len(a))
    for i in range(20):
        a = a * other + 1
        other[i] = 0
    return a
