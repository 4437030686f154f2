/* Running a step in the interpreter: sharing its pieces, or its reduction, among the threads. */
#include "interpreter/codes.h"
#include "interpreter/float_errors.h"
#include "interpreter/workers.h"
#include "interpreter/moves.h"
#include "interpreter/casts.h"
#include "interpreter/chains.h"
#include "interpreter/routines.h"
#include "interpreter/groups.h"
#include "interpreter/tiles.h"
#include "interpreter/kernels.h"
#include "interpreter/folds.h"
#include "interpreter/lines.h"
#include "interpreter/bins.h"

/* Work, in float additions, that pays for one more thread, and that is worth a task of its own. */
static int work_of_a_thread = 100000;
enum { WORK_OF_A_TASK = 400000, TINY_PIECE = 64 };
enum { DONE, TIED, NO_MEMORY = -1, CANCELLED = -2 };

static inline npy_intp share_of(const Piece *piece, npy_intp unit, npy_intp task, npy_intp tasks) {
    npy_intp row = piece->routine->row;
    if (!task || task == tasks) return task ? piece->size : 0;
    if (piece->size < TINY_PIECE) return 0;
    if (unit == 1) unit = piece->size / row >= 8 * tasks || piece->routine->is_packed ? row : piece->size >= 8 * 64 * tasks ? 64 : 1;
    return (npy_intp)((__int128)(piece->size / unit) * task / tasks) * unit;
}

static inline void interpret_share(Bench *bench, const Piece *piece, npy_intp task, npy_intp tasks) {
    npy_intp start = share_of(piece, 1, task, tasks), end = share_of(piece, 1, task + 1, tasks);
    if (start < end) run_range(bench, piece, start, end);
}

/* The same share of every piece, so that an edge is done by the thread that has its rows in cache. */
static void map_task(Sweep *sweep, int worker, npy_intp task) {
    for (const Piece *piece = sweep->step->pieces; piece; piece = piece->next)
        if (piece->size && !(sweep->skips_ends && piece->is_at_an_end)) interpret_share(bench_of(sweep, worker), piece, task, sweep->tasks);
}

static void groups_task(Sweep *sweep, int worker, npy_intp task) {
    Bench *bench = bench_of(sweep, worker);
    for (const Group *group = sweep->groups->groups; group < sweep->groups->groups + sweep->groups->count; group++) {
        const Piece *first = *group->pieces;
        npy_intp unit = group->kernel->unit;
        int is_whole = 1;
        for (int n = 0; sweep->skips_ends && n < group->count; n++) is_whole &= !group->pieces[n]->is_at_an_end;
        if (group->is_on && is_whole) run_group(bench, group, share_of(first, unit, task, sweep->tasks), share_of(first, unit, task + 1, sweep->tasks));
        else for (int n = 0; n < group->count; n++) if (is_whole || !group->pieces[n]->is_at_an_end) interpret_share(bench, group->pieces[n], task, sweep->tasks);
    }
}

static void choose_tiers(Sweep *sweep, int may_try) {
    for (Group *group = sweep->groups->groups; group < sweep->groups->groups + sweep->groups->count; group++) {
        int *state = &group->kernel->state;
        if (*state == UNTRIED && may_try && !sweep->forces_kernels) *state = try_kernel(bench_of(sweep, 0), group);
        sweep->uses_kernels |= group->is_on = *state == FASTER || (sweep->forces_kernels && *state != NO_KERNEL);
    }
}

static inline int workers_for(const Step *step, int workers) {
    return (int)least(least(workers, MAX_WORKERS), 1 + (npy_intp)fmin(step->work / work_of_a_thread, MAX_WORKERS));
}

/* Several pieces go through the same memory, so their tasks must stay in cache. */
static inline npy_intp tasks_for(const Step *step, int workers) {
    double tasks = step->work / WORK_OF_A_TASK / workers;
    return workers * (npy_intp)fmax(1, step->pieces->next ? fmin(tasks, 1 << 20) : fmin(tasks, 8 + tasks / 64));
}

static int ready(Steps *plan, Step *step) {
    jmp_buf escape;
    plan->arena.escape = &escape;
    if (setjmp(escape)) return NO_MEMORY;
    for (Piece *piece = step->pieces; piece; piece = piece->next)
        if (piece->size && !piece->routine) piece->routine = routine_of(&plan->arena, plan, step, piece);
    return DONE;
}

/* The instruction whose values a step's reduction is given, or -1. The step is ready. */
static inline int folded_value(const Piece *piece) { return piece->routine->reduced; }

/* The memory of the last sweep, for the next. A signal's handler may start one inside another. */
static struct { char *memory; npy_intp bytes; } spare;

static char *take_scratch(npy_intp *bytes) {
    char *memory = spare.memory;
    npy_intp has = spare.bytes;
    spare.memory = NULL, spare.bytes = 0;
    if (memory && has >= *bytes) return *bytes = has, memory;
    free(memory);
    return posix_memalign((void **)&memory, 64, *bytes) ? NULL : memory;
}

static void keep_scratch(char *memory, npy_intp bytes) {
    free(spare.memory);
    spare.memory = memory, spare.bytes = bytes;
}

/* Find what each worker needs for a step. */
static inline int measure_sweep(Steps *plan, Step *step, Sweep *sweep) {
    npy_intp orders = 0, of_kernels = 0;
    sweep->step = step, sweep->size = step->size, sweep->registers = 0;
    for (Piece *piece = step->pieces; piece; piece = piece->next) {
        if (!piece->size) continue;
        if (!piece->routine && ready(plan, step)) return NO_MEMORY;
        follow_length(piece->routine);
        orders = most(orders, piece->routine->count), sweep->registers = most(sweep->registers, piece->routine->registers);
    }
    if (sweep->groups && !rounds_as_usual()) sweep->groups = NULL;
    for (int n = 0; sweep->groups && n < sweep->groups->count; n++) of_kernels = most(of_kernels, sweep->groups->groups[n].kernel->registers);
    sweep->strips = sizeof(Bench) + divide_up(orders * sizeof(Place), 64) * 64;
    sweep->worker_bytes = sweep->strips + (sweep->registers + 1) * REGISTER_BYTES + KERNEL_HEADER + of_kernels * KERNEL_REGISTER;
    return DONE;
}

static inline void begin_sweep(Sweep *sweep, char *scratch, int workers, int may_try) {
    sweep->scratch = scratch;
    for (int worker = 0; worker < workers; worker++) {
        Bench *bench = bench_of(sweep, worker);
        bench->sweep = sweep, bench->prepared = NULL, bench->is_first = !worker, bench->unasked = 0;
        bench->places = (Place *)(bench + 1), bench->packed = (char *)bench + sweep->strips, bench->registers = bench->packed + REGISTER_BYTES;
        bench->scratch = bench->registers + sweep->registers * REGISTER_BYTES, bench->patience = 8;
    }
    sweep->watched = as_flags(sweep->watched), sweep->uses_kernels = sweep->skips_ends = 0;
    atomic_init(&sweep->has_errors, 0), atomic_init(&sweep->is_cancelled, 0), atomic_init(&sweep->decided, 0), atomic_init(&sweep->zeros, 0);
    if (sweep->groups) choose_tiers(sweep, may_try);
}

/* `sweep` has its addresses, and what it needs to know of errors. Nothing has been written over if
   this fails. The caller holds the runtime's lock. */
static int run_sweep(Steps *plan, Step *step, Sweep *sweep, int workers) {
    int status = DONE;
    if (!step->size) return DONE;
    if (measure_sweep(plan, step, sweep)) return NO_MEMORY;
    workers = workers_for(step, workers);
    npy_intp bytes = workers * sweep->worker_bytes;
    char *scratch = take_scratch(&bytes);
    if (!scratch) return NO_MEMORY;
    begin_sweep(sweep, scratch, workers, 1);
    if (step->ending >= 0) {
        sweep->fold = ((const Code *)plan->operations[step->ending])->fold;
        for (int slot = 0; slot < step->slot_count; slot++) if (step->slots[slot].vertex == step->ending) sweep->fold.out = sweep->addresses[slot];
        status = run_fold(sweep, workers);
        if (status == DONE && is_tied(sweep)) status = TIED;
    } else {
        sweep->tasks = tasks_for(step, workers);
        share_tasks(sweep->uses_kernels ? groups_task : map_task, sweep, sweep->tasks, workers);
    }
    keep_scratch(scratch, bytes);
    return sweep->is_cancelled ? CANCELLED : status;
}

#include "interpreter/bands.h"

typedef struct {
    char *to, *from;
    npy_intp count, tasks;
    int size, step;
} Copy;

static void copy_task(void *job, int worker, npy_intp task) {
    Copy *copy = job;
    npy_intp start = copy->count / copy->tasks * task, end = task + 1 == copy->tasks ? copy->count : start + copy->count / copy->tasks;
    copy_tile(copy->to + start * copy->size, copy->size, 0, copy->from + start * copy->step, copy->step, 0, end - start, 1, copy->size);
}

/* With a `step` of 0, it repeats one element. */
static void copy_elements(char *to, char *from, int step, npy_intp count, int size, int workers) {
    Copy copy = {to, from, count, least(least(workers, MAX_WORKERS), 1 + count * size / 8 / work_of_a_thread), size, step};
    share_out(copy_task, &copy, copy.tasks, copy.tasks);
}
