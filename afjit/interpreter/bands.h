/* Running a chain of steps band by band, so that each reads what the one before has left in cache.

   Every step is cut into the same number of tasks along its first axis, and task `t` keeps near the
   same share of each large array. A worker takes a run of tasks. It does each step LAG tasks behind
   the one before, and stops LAG tasks short of that one at both ends. What is left, and the pieces
   at the very ends of the arrays, is then done step by step. */

enum { LAG = 2, LONGEST_CHAIN = 8 };
/* The bytes that a task should write, and the arrays that are worth the trouble. */
static npy_intp band_bytes = 32 << 10, least_banded = 1 << 21;

typedef struct {
    Sweep sweeps[LONGEST_CHAIN];
    int count, workers, step;
    npy_intp tasks;
} Bands;

/* Of an access to `size` elements, as shares of those: how far a task strays from its own share, and
   how far the whole piece is from lying at one end. */
static inline double straying(const Piece *piece, const Access *access, double size) {
    Walk walk = {piece->rank - 1, piece->shape + 1, access->strides + 1, access->offset};
    double low = access->offset, high = low, pitch = access->strides[0];
    for (int axis = 0; axis < walk.rank; axis++) *(walk.strides[axis] < 0 ? &low : &high) += (walk.shape[axis] - 1) * (double)walk.strides[axis];
    double end = pitch * piece->shape[0] - size;
    /* A share may be rounded to whole rows, twice, and may end within a row. */
    return (fmax(fmax(fabs(low), fabs(high)), fmax(fabs(low + end), fabs(high + end))) + 3 * fabs(pitch)) / size;
}

static inline double distance_from_an_end(const Piece *piece, const Access *access, double size) {
    double low = access->offset, high = low;
    for (int axis = 0; axis < piece->rank; axis++) *(access->strides[axis] < 0 ? &low : &high) += (piece->shape[axis] - 1) * (double)access->strides[axis];
    return fmin(high + 1, size - low) / size;
}

/* Arrays that are smaller are only read, since a chain's outputs are all large. */
static inline int is_banded(const Steps *plan, int vertex) { return vertex >= 0 && bytes_of(plan->graph.vertices + vertex) >= least_banded; }

/* An input whose memory no step takes over may be read in any order. */
static int is_only_read(const Steps *plan, int vertex) {
    if (plan->graph.vertices[vertex].kind != LEAF_NODE) return 0;
    for (const Step *step = plan->steps; step; step = step->next)
        for (const Output *output = step->outputs; output < step->outputs + step->output_count; output++)
            if (output->donor == vertex || output->predecessor == vertex) return 0;
    return 1;
}

/* The width of the narrowest tasks that a step can have, as a share. It marks the pieces at the ends. */
static double least_width(const Steps *plan, Step *step) {
    double width = 0;
    if (step->is_call || step->ending >= 0 || !step->pieces) return 1;
    for (const Output *output = step->outputs; output < step->outputs + step->output_count; output++)
        if (output->remainder >= 0 || !is_banded(plan, output->vertex)) return 1;
    for (Piece *piece = step->pieces; piece; piece = piece->next) {
        double stray = 0, distance = 0;
        for (int place = 0; piece->size && place < piece->count + piece->store_count; place++) {
            const Instruction *each = piece->code + (place < piece->count ? place : piece->stores[place - piece->count].value);
            const Access *access = place < piece->count ? &each->access : &piece->stores[place - piece->count].access;
            if (place < piece->count && each->kind != LOAD && each->kind != GATHER) continue;
            if (!is_banded(plan, step->slots[access->slot].vertex) || is_only_read(plan, step->slots[access->slot].vertex)) continue;
            if (!access->strides || step->slots[access->slot].anchor >= 0) return 1;
            double size = (double)bytes_of(plan->graph.vertices + step->slots[access->slot].vertex) / each->itemsize;
            stray = fmax(stray, straying(piece, access, size)), distance = fmax(distance, distance_from_an_end(piece, access, size));
        }
        if (piece->size < TINY_PIECE) stray = 1;
        piece->is_at_an_end = distance < stray, width = fmax(width, fmin(stray, distance));
    }
    return width;
}

/* Find the chains of a plan: set `chained` and `tasks` in the first step of each. */
static void find_bands(Steps *plan, int workers) {
    for (Step *step = plan->steps; step; step = step->next) step->chained = 0;
    plan->banded_for = workers;
    for (Step *first = plan->steps, *step; first; first = step == first ? first->next : step) {
        double width = 0, bytes = 0, fresh = 0, own;
        int count = 0;
        for (step = first; step && count < LONGEST_CHAIN; step = step->next, count++) {
            own = fmax(width, least_width(plan, step));
            /* At most about a quarter of the tasks is left over. */
            if (own * workers * 4 * LAG * most(count, 1) > 1) break;
            bytes = fmax(bytes, (double)bytes_of(plan->graph.vertices + step->outputs->vertex) * step->output_count);
            /* All its steps need their memory at once. */
            for (const Output *output = step->outputs; output < step->outputs + step->output_count; output++)
                if (output->donor < 0 && output->predecessor < 0) fresh += bytes_of(plan->graph.vertices + output->vertex);
            if (fresh > 3 * bytes) break;
            width = own;
        }
        first->chained = count > 1 ? count : 0;
        /* Rounding to 64 elements may take another quarter of a task. */
        if (count > 1) first->tasks = (npy_intp)fmin(0.75 / width, fmax(bytes / band_bytes, workers * 4 * LAG * count));
    }
}

static inline void run_band(Bands *bands, int step, int worker, npy_intp task) {
    found_error(bands->sweeps + step, -1);
    (bands->sweeps[step].uses_kernels ? groups_task : map_task)(bands->sweeps + step, worker, task);
}

static void middle_task(void *job, int worker, npy_intp share) {
    Bands *bands = job;
    npy_intp first = bands->tasks * share / bands->workers, end = bands->tasks * (share + 1) / bands->workers;
    for (npy_intp task = first; task < end; task++)
        for (int step = 0; step < bands->count && task - step * LAG >= first + step * LAG; step++) run_band(bands, step, worker, task - step * LAG);
}

static void rest_task(void *job, int worker, npy_intp share) {
    Bands *bands = job;
    npy_intp first = bands->tasks * share / bands->workers, end = bands->tasks * (share + 1) / bands->workers, margin = bands->step * LAG;
    Sweep *sweep = bands->sweeps + bands->step;
    for (npy_intp task = first; task < end; task++)
        if (task < first + margin || task >= end - margin) run_band(bands, bands->step, worker, task);
    found_error(sweep, -1);
    for (const Piece *piece = sweep->step->pieces; piece; piece = piece->next)
        if (piece->size && piece->is_at_an_end) interpret_share(bench_of(sweep, worker), piece, share, bands->workers);
}

/* Each sweep has its step and its addresses, and no kernel that is still to be tried. Nothing has been written unless this gives DONE. */
static int run_bands(Steps *plan, Bands *bands, int workers) {
    npy_intp bytes = 0;
    for (Sweep *sweep = bands->sweeps; sweep < bands->sweeps + bands->count; sweep++) {
        if (measure_sweep(plan, (Step *)sweep->step, sweep)) return NO_MEMORY;
        bytes += workers * sweep->worker_bytes;
    }
    char *scratch = take_scratch(&bytes), *next = scratch;
    if (!scratch) return NO_MEMORY;
    for (Sweep *sweep = bands->sweeps; sweep < bands->sweeps + bands->count; next += workers * sweep++->worker_bytes) {
        begin_sweep(sweep, next, workers, 0);
        sweep->tasks = bands->tasks, sweep->skips_ends = 1;
    }
    bands->workers = workers;
    share_out(middle_task, bands, workers, workers);
    for (bands->step = 0; bands->step < bands->count; bands->step++) share_out(rest_task, bands, workers, workers);
    keep_scratch(scratch, bytes);
    return DONE;
}
