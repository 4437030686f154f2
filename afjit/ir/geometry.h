/* Shapes and strides, in elements, and the arithmetic on them. */
#pragma once
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <numpy/npy_common.h>

/* An array has at most so many axes that are longer than one. */
enum { MAX_AXES = 64 };

typedef struct {
    int rank, is_linear, in_c_order;
    /* The number of elements, up to what fits, and the lowest and highest position from the first. */
    npy_intp size, low, high;
    npy_intp *shape, *strides;
} Axes;

/* The positions `offset + sum(index * strides)`, for each index of `shape`. */
typedef struct {
    int rank;
    const npy_intp *shape, *strides;
    npy_intp offset;
} Walk;

static inline npy_intp least(npy_intp a, npy_intp b) { return a < b ? a : b; }
static inline npy_intp most(npy_intp a, npy_intp b) { return a > b ? a : b; }
static inline npy_intp divide_up(npy_intp a, npy_intp b) { return (a + b - 1) / b; }
static inline npy_uint64 mixed(npy_uint64 hash, npy_uint64 word) { return (hash << 5 | hash >> 59) * 0x9E3779B97F4A7C15 + word; }
static inline Walk walk_of(const Axes *axes, npy_intp offset) { return (Walk){axes->rank, axes->shape, axes->strides, offset}; }

static inline void dense_strides(int rank, const npy_intp *shape, npy_intp *strides) {
    npy_uintp step = 1;
    for (int axis = rank; axis--; step *= shape[axis] ? shape[axis] : 1) strides[axis] = step;
}

/* Fill in all that follows from the rank, the shape and the strides. */
static inline void measure(Axes *axes) {
    npy_intp size = 1, previous = 0;
    npy_uintp low = 0, high = 0;
    axes->is_linear = axes->in_c_order = 1;
    for (int axis = axes->rank; axis--;) {
        npy_intp extent = axes->shape[axis], stride = axes->strides[axis];
        axes->is_linear &= extent == 1 || stride == size;
        if (stride) axes->in_c_order &= labs(stride) >= previous, previous = labs(stride);
        *(stride < 0 ? &low : &high) += (npy_uintp)(extent - 1) * stride;
        if (__builtin_mul_overflow(size, extent, &size)) size = NPY_MAX_INTP;
    }
    axes->size = size, axes->low = low, axes->high = high, axes->is_linear |= !size;
}

/* The same positions in the same order, on as few axes as possible. */
static inline Walk merged(Walk walk, npy_intp *shape, npy_intp *strides) {
    int rank = 0;
    for (int axis = 0; axis < walk.rank; axis++) {
        if (walk.shape[axis] == 1) continue;
        if (rank && strides[rank - 1] == walk.strides[axis] * walk.shape[axis]) shape[rank - 1] *= walk.shape[axis];
        else shape[rank++] = walk.shape[axis];
        strides[rank - 1] = walk.strides[axis];
        assert(rank <= MAX_AXES);
    }
    return (Walk){rank, shape, strides, walk.offset};
}

/* A walk over the elements of an array in C order, seen along that array's own axes. */
typedef struct {
    npy_intp first[MAX_AXES], low[MAX_AXES], high[MAX_AXES];
    /* By the walk's axis, and then the array's: how far one step moves. */
    npy_intp moves[2 * MAX_AXES][MAX_AXES];
} Course;

static inline void digits_of(npy_intp position, int rank, const npy_intp *extents, npy_intp *digits) {
    for (int axis = rank - 1; axis > 0; position /= extents[axis--]) digits[axis] = position % extents[axis];
    if (rank) digits[0] = position;
}

/* False if an axis of the walk carries from one axis of the array into the next. */
static inline int find_course(Walk walk, int rank, const npy_intp *extents, Course *course) {
    if (walk.offset < 0 || walk.rank > 2 * MAX_AXES) return 0;
    digits_of(walk.offset, rank, extents, course->first);
    for (int axis = 0; axis < rank; axis++) course->low[axis] = course->high[axis] = course->first[axis];
    for (int step = 0; step < walk.rank; step++) {
        npy_intp *moves = course->moves[step], next = walk.offset + (walk.shape[step] > 1 ? walk.strides[step] : 0);
        if (next < 0) return 0;
        digits_of(next, rank, extents, moves);
        for (int axis = 0; axis < rank; axis++) {
            moves[axis] -= course->first[axis];
            (moves[axis] < 0 ? course->low : course->high)[axis] += moves[axis] * (walk.shape[step] - 1);
        }
    }
    for (int axis = 0; axis < rank; axis++)
        if (course->low[axis] < 0 || course->high[axis] >= extents[axis]) return 0;
    return 1;
}

/* Where a course leads in memory that has these strides along the array's axes. */
static inline npy_intp apply_course(const Course *course, int steps, Walk memory, npy_intp *strides) {
    for (int step = 0; step < steps; step++) {
        strides[step] = 0;
        for (int axis = 0; axis < memory.rank; axis++) strides[step] += course->moves[step][axis] * memory.strides[axis];
    }
    for (int axis = 0; axis < memory.rank; axis++) memory.offset += course->first[axis] * memory.strides[axis];
    return memory.offset;
}

/* Follow `outer`, whose positions count the elements of `inner` in C order, and then `inner`.
   False if no strides do that. */
static __attribute__((noinline, unused)) int compose_walks(Walk outer, Walk inner, npy_intp *strides, npy_intp *offset) {
    npy_intp extents[MAX_AXES + 1], steps[MAX_AXES + 1];
    Course course;
    inner = merged(inner, extents, steps);
    if (inner.rank <= 1) {
        npy_intp step = inner.rank ? steps[0] : 0;
        for (int axis = 0; axis < outer.rank; axis++) strides[axis] = outer.strides[axis] * step;
        *offset = inner.offset + outer.offset * step;
        return 1;
    }
    for (int axis = 0; axis < inner.rank; axis++) if (!extents[axis]) return 0;
    if (!find_course(outer, inner.rank, extents, &course)) return 0;
    *offset = apply_course(&course, outer.rank, inner, strides);
    return 1;
}

/* A sum of multiples of some strides, the largest first, each taken up to so many times. */
typedef struct {
    int count, patience;
    npy_intp strides[2 * MAX_AXES], times[2 * MAX_AXES];
} Terms;

/* Gives the walk's lowest position. */
static inline npy_intp add_terms(Terms *terms, Walk walk, npy_intp *reach) {
    for (int axis = 0; axis < walk.rank; axis++) {
        npy_intp stride = labs(walk.strides[axis]), times = walk.shape[axis] - 1;
        if (!stride || times <= 0) continue;
        if (walk.strides[axis] < 0) walk.offset -= stride * times;
        *reach += stride * times;
        int place = 0;
        while (place < terms->count && terms->strides[place] > stride) place++;
        if (place == terms->count || terms->strides[place] != stride) {
            for (int n = terms->count++; n > place; n--) terms->strides[n] = terms->strides[n - 1], terms->times[n] = terms->times[n - 1];
            terms->strides[place] = stride, terms->times[place] = 0;
        }
        terms->times[place] += times;
    }
    return walk.offset;
}

/* Whether the terms from `first` on, which add up to `reach` at most, may add up to `total`. */
static inline int may_sum_to(Terms *terms, int first, npy_intp total, npy_intp reach) {
    if (total < 0 || total > reach) return 0;
    if (first == terms->count || terms->patience-- <= 0) return 1;
    npy_intp stride = terms->strides[first], rest = reach - stride * terms->times[first], divisor = stride;
    for (int n = first + 1; n < terms->count && divisor > 1; n++)
        for (npy_intp other = terms->strides[n], left; other; divisor = other, other = left) left = divisor % other;
    if (total % divisor) return 0;
    for (npy_intp times = least(total / stride, terms->times[first]); times >= 0 && total - times * stride <= rest; times--)
        if (may_sum_to(terms, first + 1, total - times * stride, rest)) return 1;
    return 0;
}

/* False only if the two share no position. Neither is empty. */
static __attribute__((noinline, unused)) int walks_may_overlap(Walk a, Walk b) {
    Terms terms;
    npy_intp reach = 0;
    terms.count = 0, terms.patience = 200;
    npy_intp b_high = add_terms(&terms, b, &reach);
    b_high += reach;
    npy_intp a_low = add_terms(&terms, a, &reach);
    return may_sum_to(&terms, 0, b_high - a_low, reach);
}
