/* Running a piece, one tile after another: each instruction in turn on some rows and columns. */

/* One run of a step. */
typedef struct {
    const Step *step;
    char *const *addresses;
    /* Its pieces by their shapes, or NULL if kernels are ruled out; and whether any kernel is in use. */
    Groups *groups;
    int uses_kernels, forces_kernels;
    /* The flags of the errors that matter; by vertex, NumPy's bits of those found; and whether any was. */
    int watched;
    char *errors;
    atomic_int has_errors;
    /* Asked now and then by the first worker of a long sweep. If it gives true, the sweep is given up. */
    int (*is_interrupted)(void);
    atomic_int is_cancelled;
    char *scratch;
    npy_intp worker_bytes, strips, registers, size, tasks;
    /* Its tasks leave out the pieces at the ends of its arrays. */
    int skips_ends;
    /* For the reduction that may end it. */
    Fold fold;
    npy_intp block, stride, part, parts;
    /* Its values, if they lie in order in memory and nothing is computed. */
    char *plain;
    Cell *partials;
    int depth;
    atomic_int decided, zeros;
} Sweep;

/* What a worker has to itself. Its places, and then its registers, follow. */
typedef struct {
    _Alignas(64) Sweep *sweep;
    /* The routine whose constants are in the registers. */
    const Routine *prepared;
    int is_first;
    npy_intp unasked, patience;
    Place *places;
    /* The last is for kernels. */
    char *registers, *packed, *scratch;
    npy_intp index[MAX_AXES], column, rows, columns;
} Bench;

static inline Bench *bench_of(Sweep *sweep, int worker) { return (Bench *)(sweep->scratch + worker * sweep->worker_bytes); }

/* Whether an error that matters has happened since the last call. It is put down to `vertex`. */
static inline int found_error(Sweep *sweep, int vertex) {
    int flags = sweep->watched ? raised_errors() & sweep->watched : 0;
    if (!flags) return 0;
    clear_errors();
    if (vertex >= 0) sweep->has_errors = __atomic_or_fetch(sweep->errors + vertex, as_bits(flags), __ATOMIC_RELAXED);
    return 1;
}

/* The start of the tile's first row. Without a slot it is a position, and no address. */
static inline char *row_of(const Bench *bench, const Routine *routine, const Mover *mover) {
    npy_uintp address = (mover->slot < 0 ? 0 : (npy_uintp)bench->sweep->addresses[mover->slot]) + mover->offset;
    for (int axis = 0; axis < routine->outer; axis++) address += bench->index[axis] * mover->steps[axis];
    return (char *)address;
}

static inline char *corner_of(const Bench *bench, const Routine *routine, const Mover *mover) {
    return (char *)((npy_uintp)row_of(bench, routine, mover) + (mover->table ? mover->table[bench->column] : bench->column * mover->step));
}

static void fetch(const Mover *mover, char *to, char *row, npy_intp column, npy_intp rows, npy_intp columns) {
    if (mover->slot < 0) count_tile((npy_int64 *)to, (npy_intp)row, mover->table, mover->step, mover->pitch, column, columns, rows);
    else if (mover->table) move_by_table(to, row, mover->table + column, mover->pitch, columns, rows, mover->size, 1);
    else copy_tile(to, mover->size, columns * mover->size, row + column * mover->step, mover->step, mover->pitch, columns, rows, mover->size);
}

static void prepare_constants(Bench *bench, const Routine *routine, npy_intp size) {
    for (const Order *each = routine->orders; each < routine->orders + routine->count; each++) {
        if (!each->source.is_constant || each->place < 0) continue;
        npy_intp count = least(routine->block, size), columns = routine->is_packed ? routine->row : count;
        fetch(&each->source, bench->registers + each->place * REGISTER_BYTES, row_of(bench, routine, &each->source), 0, count / columns, columns);
    }
    bench->prepared = routine;
}

static void compute(const Order *each, char **in, npy_intp *steps, char *out, npy_intp count, Sweep *sweep) {
    npy_intp size = each->size;
    if (each->cast) return each->cast(in[0], out, count);
    if (each->kind == GATHER) return gather_each(out, sweep->addresses[each->source.slot], (npy_int64 *)in[0], count, size);
    switch (each->code->kind) {
    case WHERE: return choose_each(out, (npy_uint8 *)in[0], in[1], in[2], count, size);
    case COPY: return copy_tile(out, size, 0, in[0], steps[0], 0, count, 1, size);
    case IMAG: return copy_tile(out, size, 0, in[0] + size, steps[0], 0, count, 1, size);
    case COMPLEX: return pair_each(out, in[0], in[1], count, size);
    }
    if (each->code->shortcut && steps[0] && !steps[1]) {
        found_error(sweep, each->vertex);
        int is_done = each->code->shortcut(in[0], in[1], out, count);
        found_error(sweep, -1);
        if (is_done) return;
    }
    in[each->inputs] = out, steps[each->inputs] = size;
    each->code->function(in, &count, steps, each->code->data);
}

/* One instruction alone: in one call if the rows of all its operands lie end to end. */
static void run_order(Bench *bench, const Routine *routine, int number, npy_intp rows, npy_intp columns) {
    const Order *each = routine->orders + number;
    Place *places = bench->places;
    npy_intp steps[4];
    char *in[4];
    if (each->within) places[number].pitch = columns * each->size, places[number].moves = -1;
    int is_dense = places[number].pitch == columns * each->size;
    for (int n = 0; n < each->inputs; n++) {
        const Order *given = routine->orders + each->input[n];
        steps[n] = is_number(given) || (given->source.is_scalar && each->code && each->code->kind == LOOP) ? 0 : given->size;
        is_dense &= places[each->input[n]].pitch == columns * steps[n] || given->source.is_scalar;
    }
    for (npy_intp row = 0; row < (is_dense ? 1 : rows); row++) {
        for (int n = 0; n < each->inputs; n++) in[n] = places[each->input[n]].data + row * places[each->input[n]].pitch;
        compute(each, in, steps, places[number].data + row * places[number].pitch, is_dense ? rows * columns : columns, bench->sweep);
    }
    found_error(bench->sweep, each->vertex);
}

/* If a chain meets an error, its instructions run again one by one to find whose it is. */
static void run_chain(Bench *bench, const Routine *routine, const Order *last, npy_intp rows, npy_intp columns) {
    Chain chain = chain_for(last->type, last->size, columns);
    if (chain) {
        chain(routine->links + routine->orders[last->chain_start].first_link, bench->places, rows, columns * last->size);
        if (!found_error(bench->sweep, -1)) return;
    }
    for (int number = last->chain_start; number <= last->chain_end; number++)
        if (routine->orders[number].action) run_order(bench, routine, number, rows, columns);
}

static void run_tile(Bench *bench, const Routine *routine) {
    npy_intp rows = routine->is_packed ? 1 : bench->rows, columns = routine->is_packed ? bench->rows * bench->columns : bench->columns;
    for (int number = 0; number < routine->count; number++) {
        const Order *each = routine->orders + number;
        Place *place = bench->places + number;
        if (each->place < 0) {
            const Mover *mover = each->target < 0 ? &each->source : &routine->deliveries[each->target].target;
            *place = (Place){corner_of(bench, routine, mover), mover->pitch, -1};
        } else {
            *place = (Place){bench->registers + each->place * REGISTER_BYTES, each->within ? 0 : columns * each->size, each->within - 1};
            if (each->source.is_constant) place->data += routine->is_packed ? bench->column * each->size : 0;
            else if (each->kind <= COUNT) fetch(&each->source, place->data, row_of(bench, routine, &each->source), bench->column, bench->rows, bench->columns);
        }
        if (each->kind <= COUNT) continue;
        if (!each->action) run_order(bench, routine, number, rows, columns);
        else if (number == each->chain_end) run_chain(bench, routine, each, rows, columns);
    }
    for (const Delivery *each = routine->deliveries; each < routine->deliveries + routine->delivery_count; each++) {
        if (each->is_done) continue;
        const Mover *to = &each->target;
        const Place *from = bench->places + each->value;
        if (to->mode == DIRECT)
            copy_tile(corner_of(bench, routine, to), to->size, to->pitch, from->data, to->size, from->pitch, columns, rows, to->size);
        else if (to->table)
            move_by_table(from->data, row_of(bench, routine, to), to->table + bench->column, to->pitch, bench->columns, bench->rows, to->size, 0);
        else
            copy_tile(corner_of(bench, routine, to), to->step, to->pitch, from->data, to->size, routine->is_packed ? bench->columns * to->size : from->pitch,
                      bench->columns, bench->rows, to->size);
    }
}

static inline int is_given_up(Bench *bench, npy_intp count) {
    Sweep *sweep = bench->sweep;
    if (!sweep->is_interrupted) return 0;
    if (bench->is_first && !sweep->is_cancelled && (bench->unasked += count) > 1 << 22) {
        bench->unasked = 0;
        if (sweep->is_interrupted()) sweep->is_cancelled = sweep->decided = 1;
        clear_errors();
    }
    return sweep->is_cancelled;
}

/* The elements from `start` to `end`, in C order. For a reduction they fit a block, and this gives
   the place where its values lie side by side. */
static char *run_range(Bench *bench, const Piece *piece, npy_intp start, npy_intp end) {
    const Routine *routine = piece->routine;
    npy_intp whole = end - start, row = routine->row, line = start < row ? 0 : start / row, first = start - line * row;
    int last = routine->outer - 1;
    char *packed = bench->packed;
    digits_of(line, routine->outer, routine->shape, bench->index);
    if (bench->prepared != routine) prepare_constants(bench, routine, piece->size);
    while (start < end && !is_given_up(bench, least(end - start, routine->block))) {
        npy_intp width = least(row - first, end - start), rows = 1, columns = least(width, routine->tile_columns);
        if (width == row && last >= 0 && end - start >= 2 * row)
            rows = least(least(routine->block / columns, (end - start) / row), routine->shape[last] - bench->index[last]);
        if (!routine->outer) width = columns;
        bench->rows = rows;
        for (bench->column = first; bench->column < first + width; bench->column += columns) {
            bench->columns = least(columns, first + width - bench->column);
            run_tile(bench, routine);
        }
        if (routine->reduced >= 0) {
            const Place *values = bench->places + routine->reduced;
            npy_intp size = routine->orders[routine->reduced].size, pitch = routine->is_packed || rows == 1 ? width * size : values->pitch;
            assert(width == columns);
            if (rows * width == whole && pitch == width * size) return values->data;
            copy_tile(packed, size, width * size, values->data, size, pitch, width, rows, size);
            packed += rows * width * size;
        }
        start += rows * width, first += width;
        if (first < row || last < 0) continue;
        first = 0, bench->index[last] += rows;
        for (int axis = last; axis > 0 && bench->index[axis] == routine->shape[axis]; axis--) bench->index[axis] = 0, bench->index[axis - 1]++;
    }
    return bench->packed;
}
