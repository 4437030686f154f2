import numpy as np
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

from afjit.ir.layout import (
    collapse,
    complement,
    compose,
    contiguous,
    may_overlap,
    memory_order,
    window,
)
from afjit.ir.slicing import index_layout

SHAPES = arrays.array_shapes(min_dims=1, max_dims=4, max_side=5)


@st.composite
def views(draw, shape):
    """A layout of some of `shape`'s positions, and those positions by NumPy."""
    key = draw(arrays.basic_indices(shape, allow_newaxis=True))
    expected = np.asarray(np.arange(np.prod(shape, dtype=int)).reshape(shape)[key])
    axes = draw(st.permutations(range(expected.ndim)))
    return index_layout(contiguous(shape), key)[0].transposed(axes), expected.transpose(axes)


def visited(layout):
    return window(np.arange(5**4), np.dtype(int), layout)


@given(SHAPES.flatmap(views))
def test_indexing_and_transposing_pick_numpys_elements(view):
    layout, expected = view
    np.testing.assert_array_equal(visited(layout), expected, strict=True)


@given(SHAPES.flatmap(views), st.data())
def test_reshaping_is_a_view_exactly_when_numpys_is(view, data):
    layout, expected = view
    divisor = data.draw(st.sampled_from([n for n in range(1, 9) if expected.size % n == 0]))
    shape = data.draw(st.permutations([divisor, 1, expected.size // divisor]))
    reshaped, result = expected.reshape(shape), layout.reshaped(tuple(shape))
    if expected.size:
        assert (result is not None) == np.shares_memory(reshaped, expected)
    if result is not None:
        np.testing.assert_array_equal(visited(result), reshaped)


@given(SHAPES.flatmap(views).filter(lambda view: view[1].size), st.data())
def test_a_composed_layout_visits_what_the_two_do(view, data):
    inner, elements = view
    outer, chosen = data.draw(views(inner.shape).filter(lambda view: view[1].size))
    np.testing.assert_array_equal(visited(compose(outer, inner)), elements.ravel()[chosen])


@given(SHAPES.flatmap(lambda shape: st.tuples(views(shape), views(shape))))
def test_overlap_is_exact_for_small_views(pair):
    (a, in_a), (b, in_b) = pair
    if in_a.size and in_b.size:
        assert may_overlap(a, b) == bool(np.intersect1d(in_a, in_b).size)


@given(SHAPES.flatmap(lambda shape: st.tuples(st.just(int(np.prod(shape))), views(shape))))
def test_a_region_and_its_complement_cover_everything_once(case):
    size, (region, inside) = case
    if inside.size:
        pieces = [visited(piece).ravel() for piece in complement(region, size)]
        assert sorted(np.concatenate([inside.ravel(), *pieces])) == list(range(size))


@given(st.permutations(range(3)), st.permutations(range(3)))
def test_memory_order_is_numpys(first, second):
    layouts = [contiguous((2, 2, 2)).transposed(axes) for axes in (first, second)]
    result = visited(layouts[0]) + visited(layouts[1])
    assert result.transpose(memory_order(3, *layouts)).flags.c_contiguous


def test_axes_merge_only_where_every_operand_allows():
    whole, broadcast = {0: 20, 1: 5, 2: 1}, {1: 5, 2: 1}
    assert collapse([0, 1, 2], [3, 4, 5], [whole]) == [(60, 2)]
    assert collapse([0, 1, 2], [3, 4, 5], [whole, broadcast]) == [(3, 0), (20, 2)]
