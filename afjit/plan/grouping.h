/* Making the steps, in the order of the program. Stored vertices of one shape share a sweep. */
#pragma once
#include "plan/steps.h"
#include "plan/stores.h"
#include "plan/pieces.h"
#include "plan/donation.h"
#include "plan/waves.h"

/* Whether an update is swept over its region alone, once the rest of its memory is in place. */
static int writes_region(Planner *planner, int number) {
    const Vertex *own = vertex_at(planner, number);
    if (own->kind != UPDATE_NODE) return 0;
    int base = *operands_of(planner->graph, number);
    int is_ready = in_memory(planner, base) || is_stored(planner, base) || vertex_at(planner, base)->kind == FILL_NODE;
    return !planner->notes[number].box || (is_ready && region_of(own)->size < own->shape->size / 2);
}

/* The vertex whose elements a stored vertex's sweep goes through. */
static int swept_for(Planner *planner, int number) {
    int *operands = operands_of(planner->graph, number);
    return vertex_at(planner, number)->kind >= REDUCE_NODE ? operands[0] : writes_region(planner, number) ? operands[1] : number;
}

/* Note what a sweep computes to get a vertex. `is_plain` says that it reads the vertex in order.
   False if that needs one of the sweep's own outputs at another index. */
static int gather_members(Planner *planner, int number, int is_plain) {
    const Vertex *own = vertex_at(planner, number);
    Note *note = planner->notes + number;
    if (note->is_done || note->visited[is_plain] == planner->stamp) return 1;
    if (note->in_group && !is_plain) return 0;
    int is_new = note->visited[!is_plain] != planner->stamp;
    if (is_new) planner->step.members[planner->step.member_count++] = number, note->readers_here = note->is_plain = 0;
    note->visited[is_plain] = planner->stamp, note->is_plain |= is_plain;
    note->is_costly = own->kind == MAP_NODE || own->kind == GATHER_NODE || own->kind == UPDATE_NODE;
    for (int n = 0; n < own->count; n++) {
        int operand = operands_of(planner->graph, number)[n];
        if (operand < 0 || in_memory(planner, operand)) continue;
        int in_order = own->kind == MAP_NODE ? vertex_at(planner, operand)->shape->size == own->shape->size
                       : own->kind == VIEW_NODE ? is_reshape(planner, number) && own->anchor < 0 : own->kind == GATHER_NODE && n;
        if (!gather_members(planner, operand, is_plain && in_order)) return 0;
        planner->notes[operand].readers_here += is_new && !note->is_consumed;
        note->is_costly |= planner->notes[operand].is_costly;
    }
    return 1;
}

static int gather_roots(Planner *planner, const int *roots, int count) {
    planner->stamp++, planner->step.member_count = 0;
    for (int n = 0; n < count; n++) {
        int swept = swept_for(planner, roots[n]);
        if (!gather_members(planner, swept, 1)) return 0;
        if (swept != roots[n]) planner->notes[swept].readers_here++;
    }
    return 1;
}

/* Add as outputs the members that a later sweep would have to compute again. */
static void store_through(Planner *planner) {
    Step *step = &planner->step;
    for (int n = 0; n < step->member_count; n++) {
        int number = step->members[n];
        Note *note = planner->notes + number;
        if (!note->in_group && note->is_plain && note->is_costly && note->readers > note->readers_here && !is_huge_range(planner, number))
            step->outputs[step->output_count++] = (Output){number, -1, -1};
    }
}

static void commit_step(Planner *planner) {
    Arena *arena = &planner->plan->arena;
    Step *step = &planner->step;
    for (Output *output = step->outputs; output < step->outputs + step->output_count; output++) {
        int *operands = operands_of(planner->graph, output->vertex);
        slot_of(planner, output->vertex, -1);
        if (output->remainder >= 0) slot_of(planner, in_memory(planner, *operands) ? *operands : *operands_of(planner->graph, *operands), -1);
        if (step->is_call || output->remainder >= 0 || output->vertex == step->ending) step->members[step->member_count++] = output->vertex;
        store_because(planner, output->vertex, "a later step reads it");
    }
    for (int n = 0; n < step->output_count; n++) planner->notes[step->outputs[n].vertex].is_done = 1;
    for (int n = 0; n < step->member_count; n++) {
        int number = step->members[n], *operands = operands_of(planner->graph, number);
        Note *note = planner->notes + number;
        for (int k = 0; !note->is_consumed && k < vertex_at(planner, number)->count; k++)
            if (operands[k] >= 0) planner->notes[operands[k]].readers--;
        note->is_consumed = 1;
    }
    step = *planner->end = take_copy(arena, step, sizeof(Step));
    step->slots = take_copy(arena, step->slots, step->slot_count * sizeof(Slot));
    step->outputs = take_copy(arena, step->outputs, step->output_count * sizeof(Output));
    step->members = take_copy(arena, step->members, step->member_count * sizeof(int));
    planner->end = &step->next, planner->plan->most_slots = most(planner->plan->most_slots, step->slot_count);
}

static void begin_step(Planner *planner) {
    Step *step = &planner->step;
    *step = (Step){.ending = -1, .slots = step->slots, .outputs = step->outputs, .members = step->members};
}

static void add_call(Planner *planner, int number) {
    begin_step(planner);
    planner->step.is_call = 1, planner->step.outputs[planner->step.output_count++] = (Output){number, -1, -1};
    for (int n = 0; n < vertex_at(planner, number)->count; n++) {
        int operand = operands_of(planner->graph, number)[n];
        if (operand >= 0 && !in_memory(planner, operand) && vertex_at(planner, operand)->kind == VIEW_NODE) operand = *operands_of(planner->graph, operand);
        if (operand >= 0 && in_memory(planner, operand)) slot_of(planner, operand, -1);
    }
    commit_step(planner);
}

/* False if `obstacle` has to be stored first. */
static __attribute__((noinline)) int try_sweep(Planner *planner, int *roots, int count) {
    Step *step = &planner->step;
    npy_intp shape[MAX_AXES], strides[MAX_AXES];
    begin_step(planner);
    for (int n = 0; n < count; n++) {
        int is_region = writes_region(planner, roots[n]);
        step->outputs[step->output_count++] = (Output){roots[n], -1, is_region ? *operands_of(planner->graph, roots[n]) : -1};
        if (vertex_at(planner, roots[n])->kind >= REDUCE_NODE) step->ending = roots[n];
        planner->notes[roots[n]].in_group = 1;
    }
    if (!gather_roots(planner, roots, count)) assert(!"the roots of a sweep can share it");
    store_through(planner);
    for (int n = 0; n < count; n++) planner->notes[roots[n]].in_group = 0;
    planner->roots = roots, planner->root_count = count, planner->piece_count = 1;
    planner->piece.rank = long_axes(vertex_at(planner, swept_for(planner, *roots))->shape, shape);
    dense_strides(planner->piece.rank, shape, strides);
    if (!add_pieces(planner, shape, (Map){0, strides})) return 0;
    /* Either a small value is stored before it overwrites what it reads, or all the rest is copied. */
    const Vertex *first = vertex_at(planner, *roots);
    if (step->outputs->remainder >= 0 && region_of(first)->size < first->shape->size / 2) {
        planner->obstacle = swept_for(planner, *roots);
        if (!in_memory(planner, planner->obstacle) && !is_harmless(step, *roots, step->outputs->remainder)) return 0;
    }
    commit_step(planner);
    return 1;
}

static void add_sweep(Planner *planner, int *roots, int count) {
    while (count && !in_memory(planner, roots[count - 1]) && !try_sweep(planner, roots, count)) {
        if (count > 1) {
            add_sweep(planner, roots, count - 1);
            roots += count - 1, count = 1;
            continue;
        }
        int obstacle = planner->obstacle;
        assert(obstacle != *roots && !in_memory(planner, obstacle));
        store_because(planner, obstacle, "no strides lead to it from the indices of its reader");
        add_sweep(planner, &obstacle, 1);
    }
}

/* Whether the last of these can share the sweep of the others. */
static int can_join(Planner *planner, const int *roots, int count) {
    npy_intp shape[MAX_AXES], other[MAX_AXES];
    if (writes_region(planner, roots[count - 1])) return 0;
    if (planner->plan->fates[roots[count - 2]].reason == CUT_REASON && roots[count - 1] - roots[count - 2] > WAVE / 2) return 0;
    int rank = long_axes(vertex_at(planner, *roots)->shape, shape);
    if (rank != long_axes(vertex_at(planner, swept_for(planner, roots[count - 1]))->shape, other)) return 0;
    if (memcmp(shape, other, rank * sizeof(npy_intp))) return 0;
    /* An update in a reduction's sweep could not be done in place. */
    for (int n = 0; n < count - 1 && vertex_at(planner, roots[count - 1])->kind >= REDUCE_NODE; n++)
        if (vertex_at(planner, roots[n])->kind == UPDATE_NODE) return 0;
    for (int n = 0; n < count; n++) planner->notes[roots[n]].in_group = 1;
    int fits = gather_roots(planner, roots, count) && planner->step.member_count <= 2 * DEEPEST;
    for (int n = 0; n < count; n++) planner->notes[roots[n]].in_group = 0;
    return fits;
}

static void add_steps(Planner *planner) {
    int roots[MOST_ROOTS], count = 0;
    for (int number = 0; number < planner->graph->count; number++) {
        if (!is_stored(planner, number) || in_memory(planner, number)) continue;
        roots[count] = number;
        if (count && (is_call(planner, number) || !can_join(planner, roots, count + 1))) add_sweep(planner, roots, count), count = 0;
        roots[count++] = number;
        if (is_call(planner, number)) add_call(planner, number), count = 0;
        else if (count == MOST_ROOTS || swept_for(planner, number) != number) add_sweep(planner, roots, count), count = 0;
    }
    add_sweep(planner, roots, count);
}

static void find_fates(Planner *planner) {
    Fate *fates = planner->plan->fates;
    for (int number = planner->graph->count; number--;) {
        const Vertex *own = vertex_at(planner, number);
        Note *note = planner->notes + number;
        fates[number].kept |= (own->flags & (IS_NAMED | IS_ROOT)) != 0;
        if (note->is_done) continue;
        fates[number].passed_over = fates[number].kept && note->is_costly && !is_huge_range(planner, number);
        for (int n = 0; n < own->count && fates[number].kept; n++)
            if (operands_of(planner->graph, number)[n] >= 0) fates[operands_of(planner->graph, number)[n]].kept = 1;
    }
}

static void weigh(Steps *plan, Step *step) {
    for (Piece *piece = step->pieces; piece; piece = piece->next) {
        double work = piece->store_count + (step->ending >= 0 ? plan->operations[step->ending]->work : 0);
        for (Instruction *each = piece->code; each < piece->code + piece->count; each++) {
            double width = most(each->itemsize, each->inputs ? piece->code[each->input[0]].itemsize : 0) / 8.0;
            if (each->kind == APPLY) work += plan->operations[each->vertex]->work * (plan->operations[each->vertex]->work > 1 ? 1 : width);
            else if (each->kind == GATHER) work += 4;
            else if (each->kind != LOAD || vertex_of(step, &each->access) >= 0) work += width;
        }
        step->size += piece->size, step->work += work * piece->size;
    }
}

static int plan_once(Steps *plan, const char *wanted, int keeps_named) {
    jmp_buf escape;
    int count = plan->graph.count;
    Planner *volatile planner = calloc(1, sizeof(Planner));
    if (!planner) return -1;
    planner->plan = plan, planner->graph = &plan->graph, planner->end = &plan->steps;
    plan->arena.escape = planner->scratch.escape = &escape;
    int failed = setjmp(escape) ? -1 : 0;
    if (!failed) {
        plan->fates = TAKE(&plan->arena, Fate, count);
        planner->notes = TAKE(&planner->scratch, Note, count);
        planner->step.members = take(&planner->scratch, (count + 1) * sizeof(int));
        planner->step.outputs = take(&planner->scratch, count * sizeof(Output));
        planner->piece.stores = take(&planner->scratch, count * sizeof(Store));
        choose_stores(planner, wanted, keeps_named);
        add_steps(planner);
        find_fates(planner);
        choose_donors(planner);
        for (Step *step = plan->steps; step; step = step->next) weigh(plan, step);
    }
    free_arena(&planner->scratch);
    free(planner);
    return failed;
}

/* `plan` has its graph and its operations. `wanted` marks vertices that were asked for again after
   earlier runs, and `keeps_named` stores all that have a name. -1 if there is no memory. */
static int make_steps(Steps *plan, const char *wanted, int keeps_named) {
    int failed = plan_once(plan, wanted, keeps_named);
    char *marks = failed ? NULL : marks_for_waves(plan, wanted);
    if (!marks) return failed;
    free_arena(&plan->arena);
    plan->steps = NULL, plan->most_slots = 0;
    failed = plan_once(plan, marks, keeps_named);
    free(marks);
    return failed;
}
