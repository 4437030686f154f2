/* Which vertices are stored. All others are computed inside the sweep that reads them.

   Each element of a costly vertex is computed exactly once. So no work is repeated, and no element
   that NumPy would warn of is left out. A vertex that only moves elements may be read at any index. */

/* A part of an array that is a range on each of its long axes. `inside` leads from an index of the
   array to a position in that part. */
typedef struct {
    npy_intp *low, *high;
    Walk inside;
} Box;

/* How a vertex's readers go through its elements. Other values are hashes of the parts on the way. */
enum { UNREAD, IN_ORDER, ANY_WAY };

typedef struct {
    npy_uint64 reading;
    /* The update that shows it around a region, or -1; and any update of it. */
    int above, writer;
    /* For an update: its value reads the old elements of its region, as in `a[key] += b`. */
    int reads_region;
    /* For an update: it and those under it write much of a constant, so it is like any formula. */
    int fills_constant;
    /* The last stored vertex that computes it. */
    int due;
    /* How many vertices it comes from if none is a leaf, as for a range. Else 0. */
    int generated;
    /* A reader takes a tiny part of it. */
    int is_sampled;
    int depth, readers;
    double pinned;
    Box *box;
    /* From here on for the steps: it is in memory by now, or is stored by the sweep in the making. */
    int is_done, in_group;
    int visited[2], readers_here, is_costly, is_plain, is_consumed;
    int emitted, value;
    npy_intp emitted_offset, *emitted_strides;
} Note;

typedef struct {
    Steps *plan;
    const Graph *graph;
    Arena scratch;
    Note *notes;
    Step **end;
    int stamp;
    /* Of the values that are stored only in case they are needed again. */
    npy_intp named_bytes;
    int wanted_count;
    /* The step in the making. */
    Step step;
    int *roots, root_count, slot_room;
    /* The piece in the making, and what keeps it from being one: a vertex, and perhaps a cut. */
    Piece piece;
    int code_room, piece_count, obstacle, cut_axis;
    npy_intp cut_at;
} Planner;

/* The depth of the planner's recursion, and the bytes of stored values that may wait for a sweep. */
enum { DEEPEST = 200, MUCH_MEMORY = 8 << 20 };
/* The stored vertices that may share a sweep. */
enum { MOST_ROOTS = 8 };
/* Among the marks of wanted vertices: see `waves.h`. */
enum { AT_A_CUT = 2 };
static const char CUT_REASON[] = "long chains that share values advance together";

static inline const Vertex *vertex_at(Planner *planner, int number) { return planner->graph->vertices + number; }
static inline int is_stored(Planner *planner, int number) { return planner->plan->fates[number].reason != NULL; }
static inline int in_memory(Planner *planner, int number) { return planner->notes[number].is_done; }

static inline void store_because(Planner *planner, int number, const char *reason) {
    if (!is_stored(planner, number)) planner->plan->fates[number].reason = reason;
}

static inline int long_axes(const Axes *axes, npy_intp *shape) {
    int rank = 0;
    for (int axis = 0; axis < axes->rank; axis++) if (axes->shape[axis] != 1) shape[rank++] = axes->shape[axis];
    return rank;
}

static inline int is_reshape(Planner *planner, int view) {
    const Vertex *own = vertex_at(planner, view), *base = vertex_at(planner, *operands_of(planner->graph, view));
    return own->type == base->type && own->shape->size == base->shape->size && region_of(own)->is_linear;
}

/* An update's region as a box, or NULL if it is none. */
static __attribute__((noinline)) Box *box_of(Planner *planner, int number) {
    const Vertex *update = vertex_at(planner, number);
    const Axes *region = region_of(update);
    npy_intp shape[MAX_AXES], step = 1;
    int rank = long_axes(update->shape, shape);
    Course course;
    if (update->anchor >= 0 || vertex_at(planner, operands_of(planner->graph, number)[1])->type != update->type) return NULL;
    if (!find_course(walk_of(region, update->offset), rank, shape, &course)) return NULL;
    npy_intp *strides = TAKE(&planner->scratch, npy_intp, rank), offset = 0;
    for (int own = region->rank; own--; step *= region->shape[own]) {
        int moved = 0;
        for (int axis = 0; axis < rank; axis++) {
            npy_intp move = course.moves[own][axis];
            if (!move) continue;
            if (moved++ || strides[axis] || labs(move) != 1) return NULL;
            strides[axis] = move * step, offset -= course.first[axis] * strides[axis];
        }
        if (!moved && region->shape[own] > 1) return NULL;
    }
    Box box = {take_copy(&planner->scratch, course.low, rank * sizeof(npy_intp)),
               take_copy(&planner->scratch, course.high, rank * sizeof(npy_intp)), {rank, NULL, strides, offset}};
    return take_copy(&planner->scratch, &box, sizeof(box));
}

/* A huge range takes no memory, so a part of it is computed alone. */
static inline int is_huge_range(Planner *planner, int number) {
    return planner->notes[number].generated && planner->notes[number].is_sampled && vertex_at(planner, number)->shape->size >= 1 << 24;
}

static inline void read_by(Planner *planner, int reader, int number, npy_uint64 reading, int above) {
    Note *note = planner->notes + number;
    if (note->reading == UNREAD) note->reading = reading, note->above = above;
    else if (note->reading != reading || note->above != above) note->reading = ANY_WAY;
    note->due = most(note->due, planner->notes[reader].due);
    note->is_sampled |= (is_huge_range(planner, reader) && !is_stored(planner, reader)) || vertex_at(planner, reader)->shape->size < vertex_at(planner, number)->shape->size / 1000;
}

static inline npy_uint64 within(npy_uint64 reading, npy_uint64 part, npy_uint64 place) {
    return reading == ANY_WAY ? ANY_WAY : mixed(mixed(reading, part), place) | 1ULL << 63;
}

static inline npy_uint64 within_region(Planner *planner, int update) {
    return within(planner->notes[update].reading, (size_t)vertex_at(planner, update)->detail, vertex_at(planner, update)->offset);
}

/* Whether the updates above a vertex leave all that it computes to be seen. */
static int shows_in_full(Planner *planner, int number) {
    const Vertex *own = vertex_at(planner, number);
    for (int above = planner->notes[number].above; above >= 0; above = planner->notes[above].above) {
        const Vertex *update = vertex_at(planner, above);
        if (planner->notes[above].reads_region) continue;
        if (own->kind != UPDATE_NODE) return 0;
        if (walks_may_overlap(walk_of(region_of(own), own->offset), walk_of(region_of(update), update->offset))) return 0;
    }
    return 1;
}

static inline int is_count(Planner *planner, int number) {
    if (vertex_at(planner, number)->kind == VIEW_NODE) number = *operands_of(planner->graph, number);
    return vertex_at(planner, number)->kind == IOTA_NODE;
}

static inline int is_call(Planner *planner, int number) {
    int kind = vertex_at(planner, number)->kind;
    return kind == CALL_NODE || ((kind == MAP_NODE || kind >= REDUCE_NODE) && !planner->plan->operations[number]);
}

/* NumPy can be given a constant, or a view of memory. A pick knows its positions by their layout. */
static void read_by_call(Planner *planner, int number) {
    const Vertex *call = vertex_at(planner, number);
    for (int n = 0; n < call->count; n++) {
        int operand = operands_of(planner->graph, number)[n];
        if (operand < 0) continue;
        int kind = call->kind == CALL_NODE ? LEAF_NODE : vertex_at(planner, operand)->kind;
        if (kind == FILL_NODE || (call->kind == REDUCE_NODE && n && vertex_at(planner, operand)->shape == vertex_at(planner, *operands_of(planner->graph, number))->shape && is_count(planner, operand))) continue;
        if (kind == VIEW_NODE) read_by(planner, number, operand, ANY_WAY, -1), operand = *operands_of(planner->graph, operand);
        store_because(planner, operand, "NumPy reads it");
    }
}

static void read_by_view(Planner *planner, int number) {
    const Vertex *view = vertex_at(planner, number);
    int base = *operands_of(planner->graph, number), update = planner->notes[base].above;
    npy_uint64 reading = planner->notes[number].reading;
    if (view->type != vertex_at(planner, base)->type) return store_because(planner, base, "it is read as another type");
    if (update >= 0 && reading != ANY_WAY && reading == within_region(planner, update)
        && view->detail == vertex_at(planner, update)->detail && view->offset == vertex_at(planner, update)->offset)
        planner->notes[update].reads_region = 1;
    else
        read_by(planner, number, base, is_reshape(planner, number) ? reading : ANY_WAY, -1);
}

static void read_operands(Planner *planner, int number) {
    const Vertex *own = vertex_at(planner, number);
    Note *note = planner->notes + number;
    int *operands = operands_of(planner->graph, number);
    if (is_call(planner, number)) return read_by_call(planner, number);
    switch (own->kind) {
    case VIEW_NODE: return read_by_view(planner, number);
    case REDUCE_NODE: case SCAN_NODE: return read_by(planner, number, operands[0], IN_ORDER, -1);
    case GATHER_NODE:
        store_because(planner, operands[0], "it is gathered from");
        return read_by(planner, number, operands[1], note->reading, -1);
    case UPDATE_NODE:
        planner->notes[operands[0]].writer = number;
        if (note->box) read_by(planner, number, operands[0], note->reading, number);
        else if (vertex_at(planner, operands[0])->kind != FILL_NODE) store_because(planner, operands[0], "it is written to");
        return read_by(planner, number, operands[1], within_region(planner, number), -1);
    }
    for (int n = 0; n < own->count; n++) {
        if (operands[n] < 0) continue;
        int whole = vertex_at(planner, operands[n])->shape->size == own->shape->size;
        read_by(planner, number, operands[n], own->kind == CONCAT_NODE ? within(note->reading, own->offset, n) : whole ? note->reading : ANY_WAY, -1);
    }
}

/* Either a view is copied before its base is written to, or all that the write leaves alone is. */
static int is_read_late(Planner *planner, int number) {
    const Vertex *view = vertex_at(planner, number);
    int writer = planner->notes[*operands_of(planner->graph, number)].writer;
    if (writer < 0 || !(view->flags & IS_NAMED || planner->notes[number].due > planner->notes[writer].due)) return 0;
    return view->shape->size < vertex_at(planner, writer)->shape->size - region_of(vertex_at(planner, writer))->size;
}

/* Many values that are asked for again at once are the terms of a long chain, which NumPy would not
   hold together. If they are the user's after all, each evaluation keeps a few more. */
static inline int may_keep(Planner *planner, const Vertex *wanted) {
    return !planner->plan->wants_many || (wanted->flags & IS_NAMED && planner->wanted_count++ < 4);
}

static const char *reason_to_store(Planner *planner, int number, int wanted, int keeps_named, npy_intp largest) {
    const Vertex *own = vertex_at(planner, number);
    Note *note = planner->notes + number;
    if (own->flags & IS_ROOT) return "it was asked for";
    if (is_call(planner, number)) return "NumPy computes it";
    if (own->kind >= REDUCE_NODE) return own->kind == SCAN_NODE ? "it is a scan" : "it is a reduction";
    if (own->kind == FILL_NODE || own->kind == IOTA_NODE || is_huge_range(planner, number)) return NULL;
    if (wanted == AT_A_CUT) return CUT_REASON;
    if (wanted || (own->flags & IS_WANTED && may_keep(planner, own))) return "it is used again later";
    if (own->kind == VIEW_NODE) return is_read_late(planner, number) ? "its base is overwritten before it is read" : NULL;
    if (own->kind == CONCAT_NODE) return NULL;
    if (own->kind == UPDATE_NODE && ((own->flags & IS_NAMED && !note->fills_constant) || !note->box)) return "it is a write to part of an array";
    /* Left pending, a small value could make a write copy the large one that it reads. */
    if (own->flags & IS_NAMED && own->shape->size < largest / 4) return "it has a name";
    /* Other pending work names values too, and may name one for each turn of a loop. */
    if (own->flags & IS_NAMED && keeps_named && (planner->named_bytes += bytes_of(own)) <= MUCH_MEMORY + 3 * bytes_of(own)) return "it has a name";
    if (note->reading == ANY_WAY) return "it is read at several indices, or only in part";
    return shows_in_full(planner, number) ? NULL : "it is written to";
}

/* The reasons that show only from the operands' side. */
static void store_to_bound(Planner *planner, int number) {
    const Vertex *own = vertex_at(planner, number);
    Note *note = planner->notes + number;
    int *operands = operands_of(planner->graph, number);
    for (int n = 0; n < own->count; n++) {
        if (operands[n] < 0) continue;
        Note *operand = planner->notes + operands[n];
        note->depth = most(note->depth, operand->depth + 1), note->pinned += operand->pinned / operand->readers;
    }
    if (note->reading == UNREAD) return;
    if (note->depth > DEEPEST) store_because(planner, number, "the sweep that reads it is full");
    if (own->kind == MAP_NODE && note->pinned > MUCH_MEMORY && note->pinned > 4.0 * bytes_of(own))
        store_because(planner, number, "it lets larger values go");
    if (own->kind == UPDATE_NODE && region_of(own)->size <= own->shape->size / 64
        && (is_stored(planner, *operands) || vertex_at(planner, *operands)->kind <= FILL_NODE))
        store_because(planner, number, "it is a write to part of an array");
    if (is_stored(planner, number)) note->depth = 0, note->pinned = bytes_of(own);
}

static void choose_stores(Planner *planner, const char *wanted, int keeps_named) {
    const Graph *graph = planner->graph;
    npy_intp largest = 0, again = 0;
    double again_bytes = 0;
    for (int number = 0; number < graph->count; number++) {
        const Vertex *own = vertex_at(planner, number);
        Note *note = planner->notes + number;
        int *operands = operands_of(graph, number), generated = own->kind != LEAF_NODE && own->kind <= VIEW_NODE;
        for (int n = 0; n < own->count; n++) {
            if (operands[n] < 0) continue;
            planner->notes[operands[n]].readers++;
            generated = generated && planner->notes[operands[n]].generated ? generated + planner->notes[operands[n]].generated : 0;
        }
        note->generated = generated <= 16 ? generated : 0;
        note->above = note->writer = -1, note->is_done = own->kind == LEAF_NODE;
        if (own->kind == UPDATE_NODE) {
            note->box = box_of(planner, number);
            note->fills_constant = region_of(own)->size > own->shape->size / 64
                                   && (vertex_at(planner, *operands)->kind == FILL_NODE || planner->notes[*operands].fills_constant);
        }
        planner->plan->fates[number].twin = number, largest = most(largest, own->shape->size);
        if (own->flags & IS_WANTED) again++, again_bytes += bytes_of(own);
    }
    planner->plan->wants_many = again > 2 * MOST_ROOTS && again_bytes > MUCH_MEMORY;
    for (int number = graph->count; number--;) {
        Note *note = planner->notes + number;
        if (note->is_done || (note->reading == UNREAD && !is_stored(planner, number) && !(vertex_at(planner, number)->flags & IS_ROOT))) continue;
        store_because(planner, number, reason_to_store(planner, number, wanted[number], keeps_named, largest));
        if (is_stored(planner, number)) note->reading = IN_ORDER, note->above = -1, note->due = number;
        else if (vertex_at(planner, number)->kind != UPDATE_NODE && !shows_in_full(planner, number)) note->reading = ANY_WAY;
        read_operands(planner, number);
    }
    for (int number = 0; number < graph->count; number++)
        if (!planner->notes[number].is_done) store_to_bound(planner, number);
}
