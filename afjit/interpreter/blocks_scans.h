/* Two more ways for a sweep to end, along the middle axis of its `Fold`: in running totals, and in
   the positions of extremes. */

/* Each total is the one that lies `inner` places before it, combined with its own value. */
#define DEFINE_SCAN(NAME, T, OP) \
    WIDE static void NAME##_##T(char *totals, char *given, npy_intp count, npy_intp inner) { \
        T *out = (T *)totals, *restrict values = (T *)given, total = out[-inner]; \
        if (inner == 1) for (npy_intp n = 0; n < count; n++) out[n] = total = total OP values[n]; \
        else for (npy_intp n = 0; n < count; n++) out[n] = out[n - inner] OP values[n]; \
    }
DEFINE_SCAN(sums, float, +)
DEFINE_SCAN(sums, double, +)
DEFINE_SCAN(sums, npy_uint64, +)
DEFINE_SCAN(products, float, *)
DEFINE_SCAN(products, double, *)

static void scan_block(Program *program, int worker, npy_intp start, npy_intp count) {
    Fold *fold = &program->fold;
    npy_intp size = fold->size, each = fold->length * fold->inner, along = start % each, some;
    char *values = run_block(program, worker, start, count)[fold->value], *out = fold->out + start * size;
    for (; count; count -= some, values += some * size, out += some * size) {
        some = least(count, (along < fold->inner ? fold->inner : each) - along);
        if (along < fold->inner) memcpy(out, values, some * size);
        else fold->scan(out, values, some, fold->inner);
        along = along + some < each ? along + some : 0;
    }
}

static void whole_scans_task(void *job, int worker, npy_intp task) {
    Program *program = job;
    npy_intp each = program->fold.length * program->fold.inner, start = task * program->stride * each;
    for (npy_intp end = least(start + program->stride * each, program->size); start < end; start += program->block)
        scan_block(program, worker, start, least(program->block, end - start));
}

static void column_scans_task(void *job, int worker, npy_intp task) {
    Program *program = job;
    npy_intp length = program->fold.length, inner = program->fold.inner, outer = task / program->pieces;
    npy_intp column = task % program->pieces * program->piece, width = least(program->piece, inner - column);
    for (npy_intp row = 0; row < length; row++) scan_block(program, worker, (outer * length + row) * inner + column, width);
}

/* One more candidate, at `place`, for each of `count` extremes. They lie `step` elements apart. As
   in NumPy, the first NaN wins. */
#define DEFINE_PICK(NAME, T, LOSES) \
    WIDE static void NAME##_##T(char *extremes, npy_int64 *restrict places, char *given, npy_intp count, npy_intp step, npy_int64 place) { \
        T *restrict best = (T *)extremes, *restrict values = (T *)given; \
        for (npy_intp n = 0; n < count; n++) { \
            T value = values[n * step], old = best[n]; \
            npy_int64 old_place = places[n]; \
            int wins = (place == 0) | (!(value LOSES old) & (old == old)); \
            best[n] = wins ? value : old, places[n] = wins ? place : old_place; \
        } \
    }
DEFINE_PICK(least, float, >=)
DEFINE_PICK(least, double, >=)
DEFINE_PICK(greatest, float, <=)
DEFINE_PICK(greatest, double, <=)

/* Many short rows in a block. */
static void short_picks_task(void *job, int worker, npy_intp task) {
    Program *program = job;
    Fold *fold = &program->fold;
    double best[BLOCK_BYTES / sizeof(double)];
    npy_intp length = fold->length, first = task * program->stride, end = least(first + program->stride, fold->outer);
    for (npy_intp rows; first < end; first += rows) {
        rows = least(program->block / length, end - first);
        char *values = run_block(program, worker, first * length, rows * length)[fold->value];
        for (npy_intp n = 0; n < length; n++) fold->pick((char *)best, (npy_int64 *)fold->out + first, values + n * fold->size, rows, length, n);
    }
}

static void column_picks_task(void *job, int worker, npy_intp task) {
    Program *program = job;
    Fold *fold = &program->fold;
    double best[BLOCK_BYTES / sizeof(double)];
    npy_intp inner = fold->inner, outer = task / program->pieces;
    npy_intp column = task % program->pieces * program->piece, width = least(program->piece, inner - column);
    for (npy_intp row = 0; row < fold->length; row++) {
        char *values = run_block(program, worker, (outer * fold->length + row) * inner + column, width)[fold->value];
        fold->pick((char *)best, (npy_int64 *)fold->out + outer * inner + column, values, width, 1, row);
    }
}
