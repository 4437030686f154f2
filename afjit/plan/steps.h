/* A plan: the steps that evaluate a graph. The interpreter and the kernels both run these. */
#pragma once
#include <setjmp.h>
#include "ir/graph.h"

/* Memory that is freed all at once. Where there is none left, it jumps to `escape`. */
typedef struct {
    void **chunks;
    char *next;
    size_t room, bytes;
    jmp_buf *escape;
} Arena;

static inline void *take(Arena *arena, size_t bytes) {
    bytes = (bytes + 15) & ~(size_t)15;
    if (bytes > arena->room) {
        size_t room = bytes + 2032;
        void **chunk = malloc(room + 16);
        if (!chunk) longjmp(*arena->escape, 1);
        *chunk = arena->chunks, arena->chunks = chunk, arena->next = (char *)chunk + 16, arena->room = room, arena->bytes += room;
    }
    arena->next += bytes, arena->room -= bytes;
    return arena->next - bytes;
}

static inline void *take_copy(Arena *arena, const void *items, size_t bytes) { return bytes ? memcpy(take(arena, bytes), items, bytes) : NULL; }
static inline void *take_zeros(Arena *arena, size_t bytes) { return bytes ? memset(take(arena, bytes), 0, bytes) : NULL; }
#define TAKE(arena, T, count) ((T *)take_zeros(arena, (count) * sizeof(T)))

static inline void free_arena(Arena *arena) {
    for (void **chunk; (chunk = arena->chunks); free(chunk)) arena->chunks = *chunk;
    arena->room = arena->bytes = 0;
}

/* What the planner needs to know of a vertex that a sweep can compute. The interpreter extends it. */
typedef struct {
    /* In float additions, for each element. */
    int work;
    /* The types that its operands are converted to. */
    int types[3], itemsizes[3];
} Operation;

/* An address that a step is given: that of a vertex's memory, moved by an anchor, or of scalar `~k`. */
typedef struct {
    int vertex, anchor;
} Slot;

/* Elements from a slot's address, with a stride for each axis of a piece. */
typedef struct {
    int slot;
    npy_intp offset, *strides;
} Access;

/* COUNT gives the positions of its access. GATHER reads its slot at the positions in its input. */
enum { LOAD, COUNT, GATHER, CONVERT, APPLY };

typedef struct {
    int kind, type, itemsize, vertex, inputs, input[3];
    Access access;
} Instruction;

typedef struct {
    int value;
    /* The piece also reads these elements. */
    int overwrites;
    Access access;
} Store;

/* A box of a sweep's indices, in which every operand has plain strides. The edges of a `roll`, and
   the elements around a write, are pieces of their own. */
typedef struct Piece {
    struct Piece *next;
    int rank, count, store_count;
    npy_intp size, *shape;
    Instruction *code;
    Store *stores;
    /* The value that the step's reduction takes. */
    int reduced;
    /* The interpreter's form of it, and whether it keeps to the first or last rows of its arrays. */
    struct Routine *routine;
    int is_at_an_end;
} Piece;

typedef struct {
    int vertex;
    /* The vertex whose memory it takes over, or -1. */
    int donor;
    /* If the pieces write only a region: the vertex that has the other elements, or -1. */
    int remainder;
    /* With no donor: a vertex of its size that an earlier step was the last to read, or -1. */
    int predecessor;
} Output;

typedef struct Step {
    struct Step *next;
    /* With no pieces to it, a step is a call of NumPy. */
    int is_call, in_place;
    /* The reduction or scan that ends it, or -1. */
    int ending;
    int slot_count, output_count, member_count;
    Slot *slots;
    Output *outputs;
    /* The vertices that it computes. */
    int *members;
    Piece *pieces;
    npy_intp size;
    double work;
    /* For the runtime: the time that it has taken since its last review, and its record of tiers. */
    double seconds;
    void *tiers;
    /* If it begins a chain that the interpreter runs in bands: the steps of that, and their tasks. */
    int chained;
    npy_intp tasks;
} Step;

typedef struct {
    /* Why it is stored, or NULL. */
    const char *reason;
    /* It is still needed after the evaluation; and it was computed in full without being stored. */
    int kept, passed_over;
    /* A vertex that does the same work and stands in for it, or itself. */
    int twin;
} Fate;

typedef struct {
    Arena arena;
    Graph graph;
    const Operation **operations;
    Fate *fates;
    Step *steps;
    int most_slots;
    /* Too many of its values have been computed before, and not stored, to store them all. */
    int wants_many;
    /* For how many workers its chains were found. */
    int banded_for;
} Steps;

static inline npy_intp bytes_of(const Vertex *vertex) { return vertex->shape->size * vertex->itemsize; }
static inline const Axes *region_of(const Vertex *vertex) { return vertex->detail; }
