/* Binding sizes late: one plan for graphs that differ only in the lengths of their first axes.

   No stride depends on such a length. So where each step is one piece, only the length of that
   piece changes, provided that what the planner took to be of one size still is. */
#pragma once
#include "plan/grouping.h"

/* Lengths up to eight times apart suit the same choices of what to store and to overwrite. */
static inline npy_intp class_of(npy_intp length) { return length < 2 ? length : 2 + (64 - __builtin_clzll(length)) / 3; }

static inline int has_region(const Vertex *vertex) { return vertex->kind == VIEW_NODE || vertex->kind == UPDATE_NODE; }

static inline npy_uint64 with_outline(npy_uint64 hash, const Axes *axes) {
    for (int axis = 0; axis < axes->rank; axis++) hash = mixed(hash, (axis ? axes->shape[axis] : class_of(*axes->shape)) + 1021 * (npy_uint64)axes->strides[axis]);
    return hash;
}

static npy_uint64 hash_of_outline(const Graph *graph) {
    npy_uint64 hash = graph->count;
    for (const Vertex *each = graph->vertices; each < graph->vertices + graph->count; each++) {
        hash = mixed(hash, each->flags + ((npy_uint64)each->first << 8) + 1021 * (npy_uint64)each->offset + (has_region(each) ? 0 : (size_t)each->detail));
        hash = with_outline(hash, has_region(each) ? region_of(each) : each->shape);
    }
    return mixed(hash, 0) >> 32;
}

static inline int are_alike(const Axes *a, const Axes *b) {
    if (a == b || a->rank != b->rank) return a == b;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->strides[axis] != b->strides[axis] || (axis ? a->shape[axis] != b->shape[axis] : class_of(*a->shape) != class_of(*b->shape))) return 0;
    return 1;
}

static int same_outline(const Graph *a, const Graph *b) {
    if (a->count != b->count || a->operand_count != b->operand_count || memcmp(a->operands, b->operands, a->operand_count * sizeof(int))) return 0;
    for (int number = 0; number < a->count; number++) {
        const Vertex *one = a->vertices + number, *other = b->vertices + number;
        if (memcmp(one, other, offsetof(Vertex, shape)) || one->offset != other->offset || !are_alike(one->shape, other->shape)) return 0;
        if (has_region(one) ? !are_alike(region_of(one), region_of(other)) : one->detail != other->detail) return 0;
    }
    return 1;
}

static inline npy_intp size_at(const Graph *graph, int number) { return graph->vertices[number].shape->size; }

/* Whether no instruction of the plan depends on where an array ends. */
static int is_elastic(const Steps *plan) {
    const Graph *graph = &plan->graph;
    int fused_updates = 0;
    for (int number = 0; number < graph->count; number++) {
        const Vertex *own = graph->vertices + number;
        fused_updates += own->kind == UPDATE_NODE;
        if (own->kind == CONCAT_NODE) return 0;
        if (own->kind != VIEW_NODE) continue;
        int base = *operands_of(graph, number), kind = graph->vertices[base].kind;
        int is_whole = own->type == graph->vertices[base].type && region_of(own)->is_linear && size_at(graph, base) == own->shape->size;
        if (!is_whole && kind > IOTA_NODE && (kind == VIEW_NODE || !plan->fates[base].reason)) return 0;
    }
    for (const Step *step = plan->steps; step; step = step->next)
        for (const Output *output = step->outputs; output < step->outputs + step->output_count; output++) fused_updates -= output->remainder >= 0;
    return !fused_updates;
}

/* The elements that the sweep for an output goes through. */
static inline npy_intp swept_size(const Graph *graph, const Step *step, const Output *output) {
    int *operands = operands_of(graph, output->vertex);
    return size_at(graph, output->vertex == step->ending ? operands[0] : output->remainder >= 0 ? operands[1] : output->vertex);
}

static inline void set_size(Piece *piece, npy_intp size) {
    if (size != piece->size) *piece->shape = size / (piece->size / *piece->shape), piece->size = size;
}

static int step_fits(Step *step, const Graph *graph) {
    npy_intp size = swept_size(graph, step, step->outputs), before = step->pieces ? step->pieces->size : 0;
    int fits = 1;
    for (const Output *output = step->outputs; output < step->outputs + step->output_count; output++) {
        int heir = output->donor >= 0 ? output->donor : output->predecessor;
        fits &= swept_size(graph, step, output) == size && (heir < 0 || bytes_of(graph->vertices + heir) == bytes_of(graph->vertices + output->vertex));
    }
    if (!fits || !step->pieces || !step->in_place) return fits;
    set_size(step->pieces, size);
    for (const Output *output = step->outputs; output < step->outputs + step->output_count; output++)
        fits &= output->donor < 0 || is_harmless(step, output->vertex, output->donor);
    set_size(step->pieces, before);
    return fits;
}

/* Give an elastic plan the sizes of a graph with its outline. False, with nothing changed, if they do not suit it. */
static int stretch(Steps *plan, const Graph *graph) {
    const Graph *old = &plan->graph;
    for (int number = 0; number < graph->count; number++) {
        int *operands = operands_of(graph, number), kind = graph->vertices[number].kind;
        if (kind == VIEW_NODE && (size_at(old, number) == size_at(old, *operands)) != (size_at(graph, number) == size_at(graph, *operands))) return 0;
    }
    for (Step *step = plan->steps; step; step = step->next) if (!step_fits(step, graph)) return 0;
    memcpy(plan->graph.vertices, graph->vertices, graph->count * sizeof(Vertex));
    for (Step *step = plan->steps; step; step = step->next) {
        if (!step->pieces) continue;
        assert(!step->pieces->next);
        set_size(step->pieces, swept_size(graph, step, step->outputs));
        step->work *= step->size ? (double)step->pieces->size / step->size : 1, step->size = step->pieces->size;
    }
    plan->banded_for = 0;
    return 1;
}
