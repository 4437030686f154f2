/* Writing a sweep's instructions. Its indices are cut into pieces until, in each, every
   concatenation and every update stands for just one of its operands. */

enum { BLOCKED = -1, MOST_PIECES = 64, FEW_COMPONENTS = 4 };

/* A position in a vertex's C order, for each index of the piece in the making. */
typedef struct {
    npy_intp offset, *strides;
} Map;

static inline Walk walk_at(Planner *planner, Map at) { return (Walk){planner->piece.rank, planner->piece.shape, at.strides, at.offset}; }
static inline npy_intp *new_strides(Planner *planner) { return TAKE(&planner->scratch, npy_intp, planner->piece.rank + 1); }

static inline int same_strides(int rank, const npy_intp *shape, const npy_intp *a, const npy_intp *b) {
    for (int axis = 0; axis < rank; axis++) if (a[axis] != b[axis] && shape[axis] > 1) return 0;
    return 1;
}

static inline int blocked_by(Planner *planner, int number, int cut_axis, npy_intp cut_at) {
    planner->obstacle = number, planner->cut_axis = cut_axis, planner->cut_at = cut_at;
    return BLOCKED;
}

static inline void *with_room(Planner *planner, void *items, int count, int *room, size_t size) {
    if (count < *room) return items;
    void *larger = take(&planner->scratch, (*room = 2 * count + 16) * size);
    return count ? memcpy(larger, items, count * size) : larger;
}

static int slot_of(Planner *planner, int vertex, int anchor) {
    Step *step = &planner->step;
    for (int slot = step->slot_count; slot--;)
        if (step->slots[slot].vertex == vertex && step->slots[slot].anchor == anchor) return slot;
    step->slots = with_room(planner, step->slots, step->slot_count, &planner->slot_room, sizeof(Slot));
    step->slots[step->slot_count] = (Slot){vertex, anchor};
    return step->slot_count++;
}

static int does_the_same(Planner *planner, const Instruction *a, const Instruction *b) {
    if (a->kind != b->kind || a->access.slot != b->access.slot || a->input[0] != b->input[0] || a->type != b->type) return 0;
    if (a->kind <= COUNT)
        return a->access.offset == b->access.offset && same_strides(planner->piece.rank, planner->piece.shape, a->access.strides, b->access.strides);
    return a->kind != APPLY
           || (!memcmp(a->input, b->input, sizeof(a->input)) && vertex_at(planner, a->vertex)->detail == vertex_at(planner, b->vertex)->detail);
}

/* The place of this instruction, or of a recent one that does the same. */
static int added(Planner *planner, Instruction instruction) {
    Piece *piece = &planner->piece;
    for (int place = piece->count; place-- > most(0, piece->count - 128);) {
        if (!does_the_same(planner, piece->code + place, &instruction)) continue;
        if (instruction.kind == APPLY) planner->plan->fates[instruction.vertex].twin = piece->code[place].vertex;
        return place;
    }
    piece->code = with_room(planner, piece->code, piece->count, &planner->code_room, sizeof(Instruction));
    piece->code[piece->count] = instruction;
    return piece->count++;
}

/* Elements of the type of `number`, from the memory of `source`, which may be a scalar. */
static int loaded(Planner *planner, int number, int source, int anchor, Map at) {
    const Vertex *own = vertex_at(planner, number);
    Access access = {slot_of(planner, source, anchor), at.offset, at.strides};
    return added(planner, (Instruction){LOAD, own->type, own->itemsize, number, .access = access});
}

static int follow(Planner *planner, Map *at, Walk inner) {
    npy_intp *strides = new_strides(planner);
    if (!compose_walks(walk_at(planner, *at), inner, strides, &at->offset)) return 0;
    at->strides = strides;
    return 1;
}

static __attribute__((noinline)) int follow_broadcast(Planner *planner, Map *at, const Axes *whole, const Axes *part) {
    npy_intp shape[MAX_AXES], strides[MAX_AXES];
    int rank = 0;
    for (int axis = 0, own = part->rank - whole->rank; axis < whole->rank; axis++, own++)
        if (whole->shape[axis] != 1) shape[rank] = whole->shape[axis], strides[rank++] = own < 0 || part->shape[own] == 1 ? 0 : part->strides[own];
    return follow(planner, at, (Walk){rank, shape, strides, 0});
}

/* Ask for a cut where the piece passes `boundary` on one axis of a vertex. */
static int blocked_at(Planner *planner, int number, const Course *course, int axis, npy_intp boundary) {
    int moving = -1;
    for (int own = 0; own < planner->piece.rank; own++) {
        if (!course->moves[own][axis]) continue;
        if (moving >= 0) return blocked_by(planner, number, -1, 0);
        moving = own;
    }
    npy_intp move = course->moves[moving][axis], first = course->first[axis];
    return blocked_by(planner, number, moving, move > 0 ? divide_up(boundary - first, move) : (first - boundary) / -move + 1);
}

/* The operand of an update or a concatenation in which the piece lies. `at` becomes its place there. */
static __attribute__((noinline)) int enter_part(Planner *planner, int number, Map *at) {
    const Vertex *own = vertex_at(planner, number);
    int *operands = operands_of(planner->graph, number), part = 1;
    npy_intp shape[MAX_AXES], strides[MAX_AXES];
    int rank = long_axes(own->shape, shape);
    Course course;
    Walk inside;
    if (!find_course(walk_at(planner, *at), rank, shape, &course)) return blocked_by(planner, number, -1, 0);
    if (own->kind == UPDATE_NODE) {
        Box *box = planner->notes[number].box;
        for (int axis = 0; axis < rank; axis++)
            if (course.high[axis] < box->low[axis] || course.low[axis] > box->high[axis]) return operands[0];
        for (int axis = 0; axis < rank; axis++) {
            if (course.low[axis] < box->low[axis]) return blocked_at(planner, number, &course, axis, box->low[axis]);
            if (course.high[axis] > box->high[axis]) return blocked_at(planner, number, &course, axis, box->high[axis] + 1);
        }
        inside = box->inside;
    } else {
        int axis = 0;
        npy_intp start = 0;
        for (int before = 0; before < own->offset; before++) axis += own->shape->shape[before] != 1;
        for (part = 0; course.low[axis] >= start + (shape[axis] = vertex_at(planner, operands[part])->shape->shape[own->offset]); part++)
            start += shape[axis];
        if (course.high[axis] >= start + shape[axis]) return blocked_at(planner, number, &course, axis, start + shape[axis]);
        dense_strides(rank, shape, strides);
        inside = (Walk){rank, shape, strides, -start * strides[axis]};
    }
    at->strides = new_strides(planner);
    at->offset = apply_course(&course, planner->piece.rank, inside, at->strides);
    return operands[part];
}

static int emit(Planner *planner, int number, Map at);

static int emit_map(Planner *planner, int number, Map at) {
    const Vertex *own = vertex_at(planner, number);
    const Operation *operation = planner->plan->operations[number];
    Instruction instruction = {APPLY, own->type, own->itemsize, number, own->count};
    assert(own->count <= 3);
    for (int n = 0; n < own->count; n++) {
        int operand = operands_of(planner->graph, number)[n], value;
        Instruction typed = {LOAD, operation->types[n], operation->itemsizes[n], number};
        if (operand < 0) {
            typed.access = (Access){slot_of(planner, operand, -1), 0, new_strides(planner)};
            instruction.input[n] = added(planner, typed);
            continue;
        }
        const Vertex *given = vertex_at(planner, operand);
        Map there = at;
        if (given->shape->size != own->shape->size && !follow_broadcast(planner, &there, own->shape, given->shape))
            return blocked_by(planner, number, -1, 0);
        if ((value = emit(planner, operand, there)) == BLOCKED) return BLOCKED;
        typed.kind = CONVERT, typed.inputs = 1, typed.input[0] = value;
        instruction.input[n] = given->type == typed.type ? value : added(planner, typed);
    }
    return added(planner, instruction);
}

static int emit_anew(Planner *planner, int number, Map at) {
    const Vertex *own = vertex_at(planner, number);
    int *operands = operands_of(planner->graph, number), value;
    switch (own->kind) {
    case FILL_NODE: return loaded(planner, number, *operands, -1, (Map){0, new_strides(planner)});
    case IOTA_NODE: return added(planner, (Instruction){COUNT, own->type, own->itemsize, number, .access = {-1, at.offset, at.strides}});
    case MAP_NODE: return emit_map(planner, number, at);
    case VIEW_NODE:
        if (!follow(planner, &at, walk_of(region_of(own), own->offset))) return blocked_by(planner, number, -1, 0);
        if (in_memory(planner, *operands)) return loaded(planner, number, *operands, own->anchor, at);
        assert(own->anchor < 0 && own->type == vertex_at(planner, *operands)->type);
        return emit(planner, *operands, at);
    case GATHER_NODE:
        if ((value = emit(planner, operands[1], at)) == BLOCKED) return BLOCKED;
        assert(in_memory(planner, *operands));
        return added(planner, (Instruction){GATHER, own->type, own->itemsize, number, 1, {value}, {slot_of(planner, *operands, -1)}});
    }
    assert(own->kind == UPDATE_NODE || own->kind == CONCAT_NODE);
    int part = enter_part(planner, number, &at);
    return part == BLOCKED ? BLOCKED : emit(planner, part, at);
}

/* The instruction that gives a vertex's elements at these positions, or BLOCKED. */
static int emit(Planner *planner, int number, Map at) {
    Note *note = planner->notes + number;
    if (note->is_done) return loaded(planner, number, number, -1, at);
    if (note->emitted == planner->stamp && note->emitted_offset == at.offset
        && same_strides(planner->piece.rank, planner->piece.shape, note->emitted_strides, at.strides))
        return note->value;
    int value = emit_anew(planner, number, at);
    note->emitted = planner->stamp, note->emitted_offset = at.offset, note->emitted_strides = at.strides, note->value = value;
    return value;
}

static inline Access *access_at(Piece *piece, int place) {
    return place < piece->count ? &piece->code[place].access : &piece->stores[place - piece->count].access;
}

/* A lasting copy of the piece in the making, on as few axes as its accesses allow. */
static Piece *finished_piece(Planner *planner) {
    Arena *arena = &planner->plan->arena;
    Piece *piece = take_copy(arena, &planner->piece, sizeof(Piece));
    npy_intp shape[MAX_AXES] = {1};
    int kept[MAX_AXES] = {-1}, rank = 0, accesses = piece->count + piece->store_count;
    piece->code = take_copy(arena, piece->code, piece->count * sizeof(Instruction));
    piece->stores = take_copy(arena, piece->stores, piece->store_count * sizeof(Store));
    piece->size = 1;
    for (int axis = 0; axis < piece->rank; axis++) {
        npy_intp extent = piece->shape[axis];
        int merges = rank > 0;
        if (extent == 1) continue;
        for (int place = 0; merges && place < accesses; place++) {
            npy_intp *strides = access_at(piece, place)->strides;
            merges = !strides || strides[kept[rank - 1]] == strides[axis] * extent;
        }
        if (merges) shape[rank - 1] *= extent;
        else shape[rank++] = extent;
        kept[rank - 1] = axis, piece->size *= extent;
    }
    piece->rank = most(rank, 1), piece->shape = take_copy(arena, shape, piece->rank * sizeof(npy_intp));
    for (int place = 0; place < accesses; place++) {
        Access *access = access_at(piece, place);
        if (!access->strides) continue;
        npy_intp *strides = TAKE(arena, npy_intp, piece->rank);
        for (int axis = 0; axis < rank; axis++) strides[axis] = access->strides[kept[axis]];
        access->strides = strides;
    }
    return piece;
}

/* Give the piece in the making the instructions for the step's outputs. */
static int emit_outputs(Planner *planner, Map whole) {
    Step *step = &planner->step;
    Piece *piece = &planner->piece;
    planner->stamp++, piece->count = piece->store_count = 0, piece->reduced = -1;
    for (Output *output = step->outputs; output < step->outputs + step->output_count; output++) {
        const Vertex *own = vertex_at(planner, output->vertex);
        int *operands = operands_of(planner->graph, output->vertex), is_region = output->remainder >= 0;
        int value = emit(planner, output->vertex == step->ending ? operands[0] : is_region ? operands[1] : output->vertex, whole);
        Map target = whole;
        if (value == BLOCKED) return 0;
        if (is_region && !follow(planner, &target, walk_of(region_of(own), own->offset))) assert(!"a region has its own shape");
        Instruction *last = piece->code + value;
        if (output->vertex == step->ending) piece->reduced = value;
        else if (last->kind != LOAD || !(vertex_at(planner, last->vertex)->flags & IS_BLANK))
            piece->stores[piece->store_count++] = (Store){value, 0, {slot_of(planner, output->vertex, is_region ? own->anchor : -1), target.offset, target.strides}};
    }
    return 1;
}

/* Make a cut that one component needs in all of them, so that a kernel can do them in one pass. */
static void cut_components_last(Planner *planner, npy_intp *shape, Map whole) {
    int last = planner->piece.rank - 1, obstacle = planner->obstacle, is_found = 0;
    npy_intp components = shape[last], at = planner->cut_at;
    shape[last] = 1;
    for (npy_intp n = 0; n < components && !is_found; n++)
        is_found = !emit_outputs(planner, (Map){whole.offset + n * whole.strides[last], whole.strides}) && planner->cut_axis >= 0;
    shape[last] = components;
    if (!is_found) blocked_by(planner, obstacle, last, at);
}

/* Add the pieces for a box of the sweep's indices. False if `obstacle` has to be stored first. */
static int add_pieces(Planner *planner, npy_intp *shape, Map whole) {
    Step *step = &planner->step;
    planner->piece.shape = shape;
    if (emit_outputs(planner, whole)) {
        if (planner->piece.store_count || step->ending >= 0) {
            Piece *piece = finished_piece(planner);
            piece->next = step->pieces, step->pieces = piece;
        }
        return 1;
    }
    int last = planner->piece.rank - 1;
    if (last > 0 && planner->cut_axis == last && shape[last] <= FEW_COMPONENTS && step->ending < 0) cut_components_last(planner, shape, whole);
    int axis = planner->cut_axis, is_own = planner->root_count == 1 && planner->obstacle == *planner->roots;
    if (step->ending >= 0 && axis >= 0) planner->obstacle = *operands_of(planner->graph, step->ending);
    if (step->ending >= 0 || axis < 0 || (++planner->piece_count > MOST_PIECES && !is_own)) return 0;
    npy_intp at = planner->cut_at, extent = shape[axis];
    assert(0 < at && at < extent);
    shape[axis] = extent - at;
    if (!add_pieces(planner, shape, (Map){whole.offset + at * whole.strides[axis], whole.strides})) return 0;
    shape[axis] = at;
    if (!add_pieces(planner, shape, whole)) return 0;
    shape[axis] = extent;
    return 1;
}
