/* Writing in place: an output takes the memory of a dead input, where that cannot be seen. */

/* Results that are smaller come from the pool, and are still in cache. */
static npy_intp worth_donating = 1 << 19;

static inline int vertex_of(const Step *step, const Access *access) { return access->slot < 0 ? -1 : step->slots[access->slot].vertex; }
static inline Walk walk_in(const Piece *piece, const Access *access) { return (Walk){piece->rank, piece->shape, access->strides, access->offset}; }

static inline int is_comparable(const Step *step, const Instruction *load, const Piece *piece, const Store *store) {
    return load->kind == LOAD && load->itemsize == piece->code[store->value].itemsize
           && step->slots[load->access.slot].anchor == step->slots[store->access.slot].anchor;
}

static inline int loads_what_it_stores(const Step *step, const Piece *piece, const Instruction *load, const Store *store) {
    return is_comparable(step, load, piece, store) && load->access.offset == store->access.offset
           && same_strides(piece->rank, piece->shape, load->access.strides, store->access.strides);
}

/* Whether a store would put back what the donor has there already. */
static inline int changes_nothing(const Step *step, const Piece *piece, const Store *store, int donor) {
    const Instruction *value = piece->code + store->value;
    return value->kind == LOAD && vertex_of(step, &value->access) == donor && loads_what_it_stores(step, piece, value, store);
}

static inline Store *store_to(const Step *step, const Piece *piece, int output) {
    for (int n = 0; n < piece->store_count; n++) if (vertex_of(step, &piece->stores[n].access) == output) return piece->stores + n;
    return NULL;
}

/* Whether each index reads of the donor only what it writes itself, or what nobody writes. */
static int is_harmless(const Step *step, int output, int donor) {
    for (const Piece *reader = step->pieces; reader; reader = reader->next)
        for (const Instruction *load = reader->code; load < reader->code + reader->count; load++) {
            if ((load->kind != LOAD && load->kind != GATHER) || vertex_of(step, &load->access) != donor) continue;
            const Store *own = store_to(step, reader, output);
            if (own && loads_what_it_stores(step, reader, load, own)) continue;
            for (const Piece *writer = step->pieces; writer; writer = writer->next) {
                const Store *store = store_to(step, writer, output);
                if (!store || changes_nothing(step, writer, store, donor)) continue;
                if (!is_comparable(step, load, writer, store)) return 0;
                if (walks_may_overlap(walk_in(reader, &load->access), walk_in(writer, &store->access))) return 0;
            }
        }
    return 1;
}

static void donate(Step *step, Output *output, int donor) {
    output->donor = donor, step->in_place = 1;
    for (Piece **place = &step->pieces, *piece; (piece = *place);) {
        Store *store = store_to(step, piece, output->vertex);
        if (store && changes_nothing(step, piece, store, donor)) *store = piece->stores[--piece->store_count];
        else if (store)
            for (const Instruction *load = piece->code; load < piece->code + piece->count; load++)
                store->overwrites |= load->kind == LOAD && vertex_of(step, &load->access) == donor && loads_what_it_stores(step, piece, load, store);
        if (piece->store_count) place = &piece->next;
        else *place = piece->next;
    }
}

/* `last` has the last step that reads each vertex, or NULL for one that cannot be given away. */
static int try_donor(Planner *planner, Step **last, Step *step, Output *output, int donor) {
    if (donor < 0 || last[donor] != step || bytes_of(vertex_at(planner, donor)) != bytes_of(vertex_at(planner, output->vertex))) return 0;
    if (!is_harmless(step, output->vertex, donor)) return 0;
    donate(step, output, donor);
    last[donor] = NULL;
    return 1;
}

/* Memory that is free by now would otherwise come back from the pool. Steps that run together need
   all of theirs at once. `last` is left only for the vertices that are not given away. */
static void choose_predecessors(Planner *planner, Step **last) {
    int dead[16], count = 0;
    for (Step *step = planner->plan->steps; step; step = step->next) {
        for (Output *output = step->outputs; output < step->outputs + step->output_count; output++) {
            output->predecessor = -1;
            for (int n = count; output->donor < 0 && output->predecessor < 0 && n--;)
                if (dead[n] >= 0 && bytes_of(vertex_at(planner, dead[n])) == bytes_of(vertex_at(planner, output->vertex))) output->predecessor = dead[n], dead[n] = -1;
        }
        for (int n = 0; n < step->slot_count; n++) {
            int vertex = step->slots[n].vertex;
            if (vertex < 0 || last[vertex] != step) continue;
            if (count == 16) memmove(dead, dead + 8, 8 * sizeof(int)), count = 8;
            dead[count++] = vertex, last[vertex] = NULL;
        }
    }
}

/* Such a step, as for `a += b`, writes in place at no cost, and then touches less memory. */
static inline int is_one_quick_operation(Planner *planner, const Step *step) {
    const Piece *piece = step->pieces;
    if (!piece || piece->next || piece->rank != 1 || piece->count > 3 || piece->size < 4096) return 0;
    const Instruction *last = piece->code + piece->count - 1;
    return last->kind == APPLY && planner->plan->operations[last->vertex]->work == 1;
}

static void choose_donors(Planner *planner) {
    const Graph *graph = planner->graph;
    Step **last = TAKE(&planner->scratch, Step *, graph->count);
    for (Step *step = planner->plan->steps; step; step = step->next) {
        for (int n = 0; n < step->slot_count; n++) if (step->slots[n].vertex >= 0) last[step->slots[n].vertex] = step;
        for (int n = 0; n < step->output_count; n++) last[step->outputs[n].vertex] = NULL;
    }
    for (int number = 0; number < graph->count; number++) if (planner->plan->fates[number].kept) last[number] = NULL;
    for (Step *step = planner->plan->steps; step; step = step->next) {
        if (step->is_call || step->ending >= 0) continue;
        /* An update gains the most from its base, so it chooses first. */
        for (Output *output = step->outputs; output < step->outputs + step->output_count; output++) {
            int base = output->vertex;
            while (vertex_at(planner, base)->kind == UPDATE_NODE && (base == output->vertex || !in_memory(planner, base))) base = *operands_of(graph, base);
            if (base != output->vertex) try_donor(planner, last, step, output, base);
        }
        for (Output *output = step->outputs; output < step->outputs + step->output_count; output++) {
            if (output->donor >= 0 || output->remainder >= 0) continue;
            if (bytes_of(vertex_at(planner, output->vertex)) < worth_donating && !is_one_quick_operation(planner, step)) continue;
            for (int n = 0; n < step->slot_count && !try_donor(planner, last, step, output, step->slots[n].vertex); n++) continue;
        }
    }
    choose_predecessors(planner, last);
}
