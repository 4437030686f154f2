/* The ways for a sweep to end, along the middle axis of its `Fold`: in a reduction, in running
   totals, or in the positions of extremes. */

typedef void (*SweepTask)(Sweep *sweep, int worker, npy_intp task);

typedef struct {
    SweepTask work;
    Sweep *sweep;
} SweepJob;

static void sweep_task(void *given, int worker, npy_intp task) {
    SweepJob *job = given;
    if (job->sweep->is_cancelled) return;
    found_error(job->sweep, -1);
    job->work(job->sweep, worker, task);
    if (job->sweep->step->ending >= 0) found_error(job->sweep, job->sweep->step->ending);
}

static inline void share_tasks(SweepTask work, Sweep *sweep, npy_intp tasks, int workers) { share_out(sweep_task, &(SweepJob){work, sweep}, tasks, workers); }

static inline void combine(Fold *fold, char *total, npy_intp step, char *values, npy_intp stride, npy_intp count) {
    char *operands[3] = {total, values, total};
    npy_intp steps[3] = {step, stride, step};
    fold->function(operands, &count, steps, fold->data);
}

static inline void combine_rows(Fold *fold, char *totals, char *values, npy_intp rows, npy_intp width) {
    if (fold->add_rows) return fold->add_rows(totals, values, rows, width);
    for (; rows--; values += width * fold->size) combine(fold, totals, fold->size, values, fold->size, width);
}

static inline void start_totals(Fold *fold, char *totals, npy_intp count) {
    copy_tile(totals, fold->size, 0, (char *)&fold->identity, 0, 0, count, 1, fold->size);
}

enum { POSITIVE_ZERO = 1, NEGATIVE_ZERO = 2 };

WIDE static int zeros_among(const char *values, npy_intp count, int size) {
#define ZEROS(T) { \
        T positive = 0, negative = 0, sign = (T)1 << (8 * sizeof(T) - 1); \
        _Pragma("GCC unroll 4") for (npy_intp n = 0; n < count; n++) positive |= -(T)(((T *)values)[n] == 0), negative |= -(T)(((T *)values)[n] == sign); \
        return (positive & POSITIVE_ZERO) | (negative & NEGATIVE_ZERO); \
    }
    if (size == 4) ZEROS(Item4) else ZEROS(Item8)
}

/* A zero can be an extreme only if the totals that have just taken it in have one. */
static inline void note_zeros(Sweep *sweep, const char *totals, npy_intp width, const char *values, npy_intp count) {
    int size = sweep->fold.size;
    if (!sweep->fold.has_ties || (width < count && !zeros_among(totals, width, size))) return;
    int found = zeros_among(values, count, size);
    if (found & ~sweep->zeros) sweep->zeros |= found;
}

/* Whether a result may be the other zero than NumPy's. */
static inline int is_tied(Sweep *sweep) {
    Fold *fold = &sweep->fold;
    return sweep->zeros == (POSITIVE_ZERO | NEGATIVE_ZERO) && zeros_among(fold->out, fold->outer * fold->inner, fold->size);
}

/* Many whole reductions in a block. */
static void short_task(Sweep *sweep, int worker, npy_intp task) {
    Fold *fold = &sweep->fold;
    npy_intp size = fold->size, length = fold->length, inner = fold->inner, each = length * inner;
    npy_intp first = task * sweep->stride, end = least(first + sweep->stride, fold->outer);
    int across = inner == 1 ? length < (fold->sums ? 8 >> fold->is_complex : 16) : inner < 8 && each < 32;
    for (npy_intp rows; first < end; first += rows) {
        rows = least(sweep->block / each, end - first);
        char *values = values_to_fold(sweep, worker, first * each, rows * each);
        char *totals = fold->out + first * inner * size;
        if (inner == 1 && fold->sum_rows) {
            fold->sum_rows(totals, values, rows, length);
            continue;
        }
        start_totals(fold, totals, rows * inner);
        if (across)
            for (npy_intp n = 0; n < each; n++)
                combine(fold, totals + n % inner * size, inner * size, values + n * size, each * size, rows);
        else if (inner == 1)
            for (npy_intp row = 0; row < rows; row++)
                combine(fold, totals + row * size, 0, values + row * length * size, size, length);
        else
            for (npy_intp n = 0; n < rows; n++)
                combine_rows(fold, totals + n * inner * size, values + n * each * size, length, inner);
        note_zeros(sweep, totals, rows * inner, values, rows * each);
    }
}

static void column_task(Sweep *sweep, int worker, npy_intp task) {
    Fold *fold = &sweep->fold;
    npy_intp size = fold->size, inner = fold->inner, outer = task / sweep->parts;
    npy_intp column = task % sweep->parts * sweep->part, width = least(sweep->part, inner - column);
    /* Threads that kept their totals side by side would fight for a line of the cache. */
    _Alignas(64) char totals[BLOCK_BYTES];
    assert(width * size <= BLOCK_BYTES);
    start_totals(fold, totals, width);
    for (npy_intp row = 0, rows; row < fold->length; row += rows) {
        rows = width < inner ? 1 : least(sweep->block / inner, fold->length - row);
        npy_intp start = (outer * fold->length + row) * inner + column;
        char *values = values_to_fold(sweep, worker, start, rows * width);
        combine_rows(fold, totals, values, rows, width);
        note_zeros(sweep, totals, width, values, rows * width);
    }
    memcpy(fold->out + (outer * inner + column) * size, totals, width * size);
}

/* Where NumPy's pairwise sum cuts so many elements. */
static inline npy_intp first_half(Fold *fold, npy_intp count) {
    return fold->is_complex ? (count - count % 8) / 2 : count / 2 - count / 2 % 8;
}

static void fold_range(Sweep *sweep, int worker, npy_intp start, npy_intp count, Cell *total) {
    Fold *fold = &sweep->fold;
    if (sweep->decided) return;
    if (count <= sweep->block * (sweep->plain && !fold->stops ? BLOCKS_OF_A_CALL : 1)) {
        char *values = values_to_fold(sweep, worker, start, count);
        if (fold->counts) *(Item8 *)total += count_flags((npy_uint8 *)values, count);
        else if (fold->sums && fold->sum_rows) fold->sum_rows((char *)total, values, 1, count);
        else combine(fold, (char *)total, 0, values, fold->size, count);
        note_zeros(sweep, (char *)total, 1, values, count);
        if (fold->stops && *(char *)total != *(char *)&fold->identity) sweep->decided = 1;
        return;
    }
    npy_intp half = first_half(fold, count);
    Cell second = fold->identity;
    fold_range(sweep, worker, start, half, total);
    fold_range(sweep, worker, start + half, count - half, fold->sums ? &second : total);
    if (fold->sums) combine(fold, (char *)total, fold->size, (char *)&second, fold->size, 1);
}

/* One of the parts that a row has after `depth` cuts. */
static void long_task(Sweep *sweep, int worker, npy_intp task) {
    Fold *fold = &sweep->fold;
    npy_intp count = fold->length, start = (task >> sweep->depth) * count;
    for (int level = sweep->depth; level--;) {
        npy_intp half = first_half(fold, count);
        if (task >> level & 1) start += half, count -= half;
        else count = half;
    }
    Cell total = fold->identity;
    fold_range(sweep, worker, start, count, &total);
    sweep->partials[task] = total;
}

static int run_long_rows(Sweep *sweep, int workers) {
    Fold *fold = &sweep->fold;
    if (fold->stops) {
        found_error(sweep, -1);
        Cell total = fold->identity;
        fold_range(sweep, 0, 0, sweep->block, &total);
        *fold->out = *(char *)&total;
        if (sweep->decided) return 0;
    }
    for (sweep->depth = 0; workers > 1 && !fold->in_order; sweep->depth++)
        if ((fold->outer << sweep->depth >= 4 * workers && fold->length >> sweep->depth < 1 << 24) || fold->length >> sweep->depth < most(sweep->block, 2 * LONGEST_SHORT_ROW)) break;
    npy_intp parts = (npy_intp)1 << sweep->depth;
    Cell *partials = sweep->partials = malloc(fold->outer * parts * sizeof(Cell));
    if (!partials) return -1;
    share_tasks(long_task, sweep, fold->outer * parts, workers);
    /* If others took all the tasks, this thread still has the flags of earlier work. */
    found_error(sweep, -1);
    for (npy_intp row = 0; row < fold->outer; row++) {
        Cell *own = partials + row * parts;
        for (npy_intp apart = 1; apart < parts; apart *= 2)
            for (npy_intp n = 0; n < parts; n += 2 * apart)
                combine(fold, (char *)(own + n), fold->size, (char *)(own + n + apart), fold->size, 1);
        memcpy(fold->out + row * fold->size, own, fold->size);
    }
    free(partials);
    found_error(sweep, sweep->step->ending);
    return 0;
}

static void scan_block(Sweep *sweep, int worker, npy_intp start, npy_intp count) {
    Fold *fold = &sweep->fold;
    npy_intp size = fold->size, each = fold->length * fold->inner, along = start % each, some;
    char *values = values_to_fold(sweep, worker, start, count), *out = fold->out + start * size;
    for (; count; count -= some, values += some * size, out += some * size) {
        some = least(count, (along < fold->inner ? fold->inner : each) - along);
        if (along < fold->inner) memcpy(out, values, some * size);
        else fold->scan(out, values, some, fold->inner);
        along = along + some < each ? along + some : 0;
    }
}

static void whole_scans_task(Sweep *sweep, int worker, npy_intp task) {
    npy_intp each = sweep->fold.length * sweep->fold.inner, start = task * sweep->stride * each;
    for (npy_intp end = least(start + sweep->stride * each, sweep->size); start < end; start += sweep->block)
        scan_block(sweep, worker, start, least(sweep->block, end - start));
}

static void column_scans_task(Sweep *sweep, int worker, npy_intp task) {
    npy_intp length = sweep->fold.length, inner = sweep->fold.inner, outer = task / sweep->parts;
    npy_intp column = task % sweep->parts * sweep->part, width = least(sweep->part, inner - column);
    for (npy_intp row = 0; row < length; row++) scan_block(sweep, worker, (outer * length + row) * inner + column, width);
}

/* Many short rows in a block. */
static void short_picks_task(Sweep *sweep, int worker, npy_intp task) {
    Fold *fold = &sweep->fold;
    double best[BLOCK_BYTES / sizeof(double)];
    npy_intp length = fold->length, first = task * sweep->stride, end = least(first + sweep->stride, fold->outer);
    for (npy_intp rows; first < end; first += rows) {
        rows = least(sweep->block / length, end - first);
        char *values = values_to_fold(sweep, worker, first * length, rows * length);
        for (npy_intp n = 0; n < length; n++) fold->pick((char *)best, (npy_int64 *)fold->out + first, values + n * fold->size, rows, length, n);
    }
}

static void column_picks_task(Sweep *sweep, int worker, npy_intp task) {
    Fold *fold = &sweep->fold;
    double best[BLOCK_BYTES / sizeof(double)];
    npy_intp inner = fold->inner, outer = task / sweep->parts;
    npy_intp column = task % sweep->parts * sweep->part, width = least(sweep->part, inner - column);
    for (npy_intp row = 0; row < fold->length; row++) {
        char *values = values_to_fold(sweep, worker, (outer * fold->length + row) * inner + column, width);
        fold->pick((char *)best, (npy_int64 *)fold->out + outer * inner + column, values, width, 1, row);
    }
}

static int run_fold(Sweep *sweep, int workers) {
    Fold *fold = &sweep->fold;
    const Piece *piece = sweep->step->pieces;
    npy_intp share = least(divide_up(sweep->size, 4 * workers), 1 << 18), each = fold->length * fold->inner;
    fold->stops &= !piece->store_count && !sweep->watched, fold->counts = piece->routine->reduced != piece->reduced, sweep->block = piece->routine->block;
    const Order *first = piece->routine->orders;
    int is_plain = piece->rank == 1 && piece->count == 1 && !piece->store_count && first->kind == LOAD && first->source.mode == DIRECT;
    sweep->plain = is_plain && !sweep->uses_kernels ? sweep->addresses[first->source.slot] + first->source.offset : NULL;
    if (fold->scan && (fold->outer >= workers || fold->inner < 128)) {
        sweep->stride = divide_up(share, each);
        share_tasks(whole_scans_task, sweep, divide_up(fold->outer, sweep->stride), workers);
    } else if (!fold->scan && !fold->counts && (fold->pick ? fold->inner == 1 : each <= sweep->block)) {
        sweep->stride = divide_up(share, sweep->block) * (sweep->block / each);
        share_tasks(fold->pick ? short_picks_task : short_task, sweep, divide_up(fold->outer, sweep->stride), workers);
    } else if (fold->inner > 1) {
        npy_intp parts = divide_up(fold->inner, sweep->block);
        if (fold->outer * parts < workers && fold->inner >= 128) parts = least(workers, fold->inner / 64);
        sweep->part = divide_up(fold->inner, parts), sweep->parts = divide_up(fold->inner, sweep->part);
        share_tasks(fold->scan ? column_scans_task : fold->pick ? column_picks_task : column_task, sweep, fold->outer * sweep->parts, workers);
    } else {
        return run_long_rows(sweep, workers);
    }
    return 0;
}
