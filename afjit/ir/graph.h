/* A flattened graph. Its vertices and operands are the key of its plan, so they have no gaps. */
#pragma once
#include <numpy/ndarraytypes.h>
#include "geometry.h"

/* As in graph.py. */
enum { LEAF_NODE, FILL_NODE, IOTA_NODE, MAP_NODE, VIEW_NODE, UPDATE_NODE, CONCAT_NODE, GATHER_NODE, REDUCE_NODE, SCAN_NODE, CALL_NODE };

enum {
    /* Something outside the graph holds it or its buffer, so its value may be asked for later. */
    IS_NAMED = 1,
    IS_ROOT = 2,
    /* An earlier evaluation computed it without storing it, and here it is needed again. */
    IS_WANTED = 4,
    /* A fill whose contents do not matter. */
    IS_BLANK = 8,
};

typedef struct {
    npy_uint8 kind, type, itemsize, flags;
    /* Its operands' place among the graph's. Each is a vertex's number, or `~k` for scalar `k`. */
    int first, count;
    /* For a view or an update: the anchor that `offset` counts from, or -1. */
    int anchor;
    const Axes *shape;
    /* The axes of a view or a region, or the address of a signature or a reduction. */
    const void *detail;
    /* Or the axis of a concatenation, or the hash of a call. */
    npy_intp offset;
} Vertex;

typedef struct {
    int count, operand_count;
    Vertex *vertices;
    int *operands;
} Graph;

static inline int *operands_of(const Graph *graph, int number) { return graph->operands + graph->vertices[number].first; }

static inline npy_uint64 hash_of(const Graph *graph) {
    npy_uint64 hash = graph->count;
    for (const Vertex *each = graph->vertices; each < graph->vertices + graph->count; each++) {
        npy_uint64 small = each->flags | (npy_uint64)each->first << 8 | (npy_uint64)(each->count ? graph->operands[each->first] : 0) << 32;
        hash = mixed(hash, small + 3 * (size_t)each->shape + (size_t)each->detail + 1021 * (npy_uint64)each->offset);
    }
    return mixed(hash, 0) >> 32;
}

static inline int same_graph(const Graph *a, const Graph *b) {
    return a->count == b->count && a->operand_count == b->operand_count
           && !memcmp(a->vertices, b->vertices, a->count * sizeof(Vertex))
           && !memcmp(a->operands, b->operands, a->operand_count * sizeof(int));
}

/* One number for the types that NumPy holds equal. */
static inline int canonical_type(int type) { return type == NPY_LONGLONG ? NPY_LONG : type == NPY_ULONGLONG ? NPY_ULONG : type; }

/* The bytes of a NumPy scalar. */
static inline char *value_of_scalar(PyObject *scalar) { return (char *)scalar + sizeof(PyObject); }
