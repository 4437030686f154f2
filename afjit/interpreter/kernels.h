/* Running a group by its kernel, one block after another, and trying a kernel against the interpreter.

   Kernels run on the interpreter's threads, so the processor's flags show their errors. But flags do
   not say whose error it is. So the block is undone, and the interpreter repeats it. */

enum { SAMPLES = 3 };

static inline char *located(const Location *location, const npy_intp *arguments, npy_intp start) {
    return (char *)arguments[location->buffer] + location->offset + start * location->advance;
}

/* Copy the elements that a store writes in a range into `packed`, or back. */
static void move_stored(Sweep *sweep, const Piece *piece, const Store *store, npy_intp start, npy_intp end, char *packed, int back) {
    npy_intp size = piece->code[store->value].itemsize, last = piece->rank - 1, step = store->access.strides[last] * size;
    for (npy_intp count; start < end; start += count, packed += count * size) {
        npy_intp position = store->access.offset;
        for (npy_intp axis = last, rest = start; axis >= 0; rest /= piece->shape[axis--]) position += rest % piece->shape[axis] * store->access.strides[axis];
        char *memory = sweep->addresses[store->access.slot] + position * size;
        count = least(end - start, piece->shape[last] - start % piece->shape[last]);
        if (back) copy_tile(memory, step, 0, packed, size, 0, count, 1, size);
        else copy_tile(packed, size, 0, memory, step, 0, count, 1, size);
    }
}

/* Gives where the values for a reduction are, or NULL if the interpreter has to do the range. Only a
   reduction, which overwrites nothing, has ranges that are not whole units. */
static char *run_stages(Bench *bench, const Group *group, npy_intp start, npy_intp end) {
    Sweep *sweep = bench->sweep;
    const Kernel *kernel = group->kernel;
    npy_intp arguments[MOST_BUFFERS + 3], first = start, last = end, *doubts = (npy_intp *)bench->scratch;
    int count = group->buffer_count;
    if (kernel->unit > 1) first = start / kernel->unit, last = divide_up(end, kernel->unit);
    for (int n = 0; n < count; n++) arguments[n] = (npy_intp)sweep->addresses[group->slots[n]] + group->offsets[n];
    arguments[count] = (npy_intp)bench->scratch, arguments[count + 1] = first, arguments[count + 2] = last;
    first *= kernel->unit, last *= kernel->unit, *doubts = 0;
    assert(!kernel->save_count || (first == start && last == end));
    for (const Stage *stage = kernel->stages; stage < kernel->stages + kernel->stage_count; stage++) {
        if (!stage->function) {
            const Order *order = group->pieces[stage->piece]->routine->orders + stage->number;
            npy_intp steps[4];
            char *in[4];
            for (int n = 0; n < order->inputs; n++) in[n] = located(stage->operands + n, arguments, first), steps[n] = stage->operands[n].step;
            compute(order, in, steps, located(stage->operands + order->inputs, arguments, first), last - first, sweep);
            found_error(sweep, order->vertex);
            continue;
        }
        stage->function(arguments);
        int is_last = stage == kernel->stages + kernel->stage_count - 1;
        if ((!found_error(sweep, -1) && !*doubts) || (is_last && kernel->ends_safely)) continue;
        for (const Save *save = kernel->saves; is_last && save < kernel->saves + kernel->save_count; save++)
            move_stored(sweep, group->pieces[save->piece], group->pieces[save->piece]->stores + save->store, start, end, bench->scratch + save->offset, 1);
        return NULL;
    }
    return located(&kernel->reduced, arguments, first) + (start - first) * kernel->reduced.step;
}

static char *interpret_group(Bench *bench, const Group *group, npy_intp start, npy_intp end) {
    char *values = NULL;
    for (int n = 0; n < group->count; n++) values = run_range(bench, group->pieces[n], start, end);
    return values;
}

/* Where errors are everywhere, as comparisons with NaN seem to be, the kernel is given up for this run. */
static char *run_block(Bench *bench, const Group *group, npy_intp start, npy_intp end) {
    if (bench->patience <= 0) return interpret_group(bench, group, start, end);
    char *values = run_stages(bench, group, start, end);
    bench->patience += values ? 1 : -4;
    return values ? values : interpret_group(bench, group, start, end);
}

/* The elements of one call: whole rows if any fit, so that few loops are cut. */
static inline npy_intp span_of(const Group *group) {
    const Piece *piece = *group->pieces;
    npy_intp span = group->kernel->registers ? piece->routine->block : BLOCKS_OF_A_CALL * piece->routine->block, row = group->kernel->unit;
    for (int n = 1; n < group->count && group->kernel->registers; n++) span = least(span, group->pieces[n]->routine->block);
    if (piece->rank > 1 && piece->shape[piece->rank - 1] <= span) row = piece->shape[piece->rank - 1];
    return most(span / row, 1) * row;
}

static void run_group(Bench *bench, const Group *group, npy_intp start, npy_intp end) {
    for (npy_intp span = span_of(group); start < end && !is_given_up(bench, least(span, end - start)); start += span)
        run_block(bench, group, start, least(start + span, end));
}

/* The values that a step's reduction takes. Errors since the last call were the reduction's own. */
static inline char *values_to_fold(Sweep *sweep, int worker, npy_intp start, npy_intp count) {
    Bench *bench = bench_of(sweep, worker);
    if (sweep->plain) return is_given_up(bench, count), sweep->plain + start * sweep->fold.size;
    assert(count <= sweep->block);
    found_error(sweep, sweep->step->ending);
    if (!sweep->uses_kernels || is_given_up(bench, count)) return run_range(bench, sweep->step->pieces, start, start + count);
    return run_block(bench, sweep->groups->groups, start, start + count);
}

static int have_same_bits(const char *a, const char *b, npy_intp bytes, int type) {
    if (!memcmp(a, b, bytes)) return 1;
    if (!PyTypeNum_ISFLOAT(type) && !PyTypeNum_ISCOMPLEX(type)) return 0;
    int size = type == NPY_FLOAT || type == NPY_CFLOAT ? 4 : 8;
    for (const char *end = a + bytes; a < end; a += size, b += size) {
        int are_nan = size == 4 ? isnan(*(float *)a) && isnan(*(float *)b) : isnan(*(double *)a) && isnan(*(double *)b);
        if (!are_nan && memcmp(a, b, size)) return 0;
    }
    return 1;
}

/* Copy all that a group stores in a range into `packed`, a register for each store, or back. With
   `other`, give whether that has the same. */
static int move_results(Sweep *sweep, const Group *group, npy_intp start, npy_intp end, char *packed, int back, const char *other) {
    npy_intp offset = 0;
    int is_same = 1;
    for (Piece **piece = group->pieces; piece < group->pieces + group->count; piece++)
        for (const Store *store = (*piece)->stores; store < (*piece)->stores + (*piece)->store_count; store++, offset += KERNEL_REGISTER) {
            const Instruction *value = (*piece)->code + store->value;
            move_stored(sweep, *piece, store, start, end, packed + offset, back);
            is_same &= !other || have_same_bits(packed + offset, other + offset, (end - start) * value->itemsize, value->type);
        }
    return is_same;
}

/* Run some blocks in both tiers, undoing each. That compares their bits, and their times. */
static int try_kernel(Bench *bench, const Group *group) {
    Sweep *sweep = bench->sweep;
    Kernel *kernel = group->kernel;
    const Piece *piece = *group->pieces;
    npy_intp stores = 0, span = piece->routine->block;
    for (int n = 0; n < group->count; n++) stores += group->pieces[n]->store_count, span = least(span, group->pieces[n]->routine->block);
    if (sweep->step->ending < 0) span = most(span / kernel->unit, 1) * kernel->unit;
    char *before = malloc((3 * stores + 1) * KERNEL_REGISTER);
    if (!before) return NO_FASTER;
    char *expected = before + stores * KERNEL_REGISTER, *actual = expected + stores * KERNEL_REGISTER, *folded = actual + stores * KERNEL_REGISTER;
    const Order *reduced = piece->reduced < 0 ? NULL : piece->routine->orders + piece->routine->reduced;
    double totals[2] = {0, 0};
    int is_same = 1;
    for (int sample = 0; sample < SAMPLES; sample++) {
        npy_intp start = divide_up(most(piece->size - span, 0) * sample / (SAMPLES - 1), kernel->unit) * kernel->unit;
        npy_intp end = least(start + span, piece->size), best[2] = {NPY_MAX_INTP, NPY_MAX_INTP};
        char *values = before;
        if (start >= end) continue;
        move_results(sweep, group, start, end, before, 0, NULL);
        for (int turn = 0; turn < 6 && values; turn++) {
            found_error(sweep, -1);
            long long began = nanoseconds();
            values = turn % 2 ? run_stages(bench, group, start, end) : interpret_group(bench, group, start, end);
            best[turn % 2] = least(best[turn % 2], nanoseconds() - began);
            if (turn < 2 && values) is_same &= move_results(sweep, group, start, end, turn ? actual : expected, 0, turn ? expected : NULL);
            if (reduced && turn == 0) memcpy(folded, values, (end - start) * reduced->size);
            if (reduced && turn == 1 && values) is_same &= have_same_bits(folded, values, (end - start) * reduced->size, reduced->type);
            move_results(sweep, group, start, end, before, 1, NULL);
        }
        if (values) totals[0] += best[0], totals[1] += best[1];
    }
    free(before);
    kernel->saving = totals[0] ? 1 - totals[1] / totals[0] : 0;
    return !is_same ? OTHER_BITS : kernel->saving > 0 ? FASTER : NO_FASTER;
}
