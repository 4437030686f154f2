/* How the interpreter computes an operation or a reduction. `operations.pyx` has the table. */
#pragma once
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>
#include "plan/steps.h"

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WIDE __attribute__((target_clones("avx2", "default"), optimize("O3")))
#else
#define WIDE
#endif

/* LOOP is one of NumPy's inner loops. The others only move or convert. */
enum { LOOP, CAST, WHERE, COPY, IMAG, COMPLEX };

/* What a chain can do to the strip that it holds. The first ones have an operand in memory or, with
   BY_NUMBER added, one number. A product has two, of which the second may be a number. */
enum { NOTHING, ADD, MULTIPLY, SUBTRACT, SUBTRACT_FROM, DIVIDE, DIVIDE_INTO, ADD_PRODUCT, SUBTRACT_PRODUCT, AND, OR, XOR, BY_NUMBER = XOR };
enum { SQUARE = 2 * BY_NUMBER + 1, NEGATIVE, ABSOLUTE, ROOT, RECIPROCAL };
/* These also have an operand or a number, and come in pairs for the two orders of their operands. The
   KEEPING ones keep the strip's zero against the other zero. A comparison leaves a mask: lanes of all ones or none. */
enum { MAXIMUM = 32, KEEPING_MAXIMUM, MINIMUM, KEEPING_MINIMUM, LESS, GREATER, AT_MOST, AT_LEAST, EQUAL, UNEQUAL };
/* On a mask. SELECT takes its operand where that is set, and else its factor. FLAGS makes one from booleans. */
enum { BOTH = 64, EITHER, NEITHER, SELECT, FLAGS };

typedef struct {
    double value[2];
} Cell;

/* A loop by one number. It gives 0 where NumPy's has to do the work, and may then have written anything. */
typedef int (*Shortcut)(char *from, char *by, char *to, npy_intp count);
/* Up to this length, NumPy sums a row with eight running totals. */
enum { LONGEST_SHORT_ROW = 128 };
typedef void (*Rows)(char *totals, char *rows, npy_intp count, npy_intp length);
typedef void (*Pick)(char *extremes, npy_int64 *places, char *values, npy_intp count, npy_intp step, npy_int64 place);

/* A value, seen as (outer, length, inner), is reduced along the middle. */
typedef struct {
    PyUFuncGenericFunction function;
    void *data;
    char *out;
    npy_intp outer, length, inner;
    int size;
    /* It rounds, so NumPy's order is kept: pairs for a sum, and one by one for a product. */
    int sums, in_order, is_complex;
    Rows add_rows, sum_rows;
    /* One of these is set if it gives running totals, or the positions of extremes. */
    Rows scan;
    Pick pick;
    /* Any value but the identity decides it. */
    int stops;
    /* It is a sum of int64 along long rows, so flags can be counted as they are. */
    int counts;
    /* It is an extreme of real floats, where NumPy's order decides between 0.0 and -0.0. */
    int has_ties;
    Cell identity;
} Fold;

typedef struct {
    Operation operation;
    /* The second action is that of `clip`, for its upper bound. */
    int kind, action, second_action;
    PyUFuncGenericFunction function;
    void *data;
    Shortcut shortcut;
    Fold fold;
} Code;

static inline void *ufunc_loop(PyObject *item, int *types, void **data) {
    PyUFuncObject *ufunc = (PyUFuncObject *)item;
    for (int loop = 0; loop < ufunc->ntypes; loop++) {
        int same = 1;
        for (int n = 0; n < ufunc->nargs; n++) same &= ufunc->types[loop * ufunc->nargs + n] == types[n];
        if (!same) continue;
        *data = ufunc->data ? ufunc->data[loop] : NULL;
        return (void *)ufunc->functions[loop];
    }
    return NULL;
}
