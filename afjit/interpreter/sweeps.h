/* Running a step in the interpreter: sharing its pieces, or its reduction, among the threads. */
#include "interpreter/codes.h"
#include "interpreter/float_errors.h"
#include "interpreter/workers.h"
#include "interpreter/moves.h"
#include "interpreter/casts.h"
#include "interpreter/chains.h"
#include "interpreter/routines.h"
#include "interpreter/tiles.h"
#include "interpreter/folds.h"
#include "interpreter/lines.h"

/* Work, in float additions, that pays for one more thread, and that is worth a task of its own. */
static int work_of_a_thread = 100000;
enum { WORK_OF_A_TASK = 400000, TINY_PIECE = 64 };
enum { DONE, NO_MEMORY = -1, CANCELLED = -2 };

static inline npy_intp share_of(const Piece *piece, npy_intp task, npy_intp tasks) {
    npy_intp row = piece->routine->row, unit = piece->size < TINY_PIECE ? piece->size : piece->size / row >= 8 * tasks || piece->routine->is_packed ? row : 64;
    return task == tasks ? piece->size : (npy_intp)((__int128)(piece->size / unit) * task / tasks) * unit;
}

/* The same share of every piece, so that an edge is done by the thread that has its rows in cache. */
static void map_task(Sweep *sweep, int worker, npy_intp task) {
    for (const Piece *piece = sweep->step->pieces; piece; piece = piece->next) {
        if (!piece->size) continue;
        npy_intp start = task ? share_of(piece, task, sweep->tasks) : 0, end = share_of(piece, task + 1, sweep->tasks);
        if (start < end) run_range(bench_of(sweep, worker), piece, start, end);
    }
}

static void rest_task(Sweep *sweep, int worker, npy_intp task) {
    const npy_intp *range = sweep->rest + 1 + 3 * task;
    const Piece *piece = sweep->step->pieces;
    for (npy_intp n = 0; n < range[0]; n++) piece = piece->next;
    assert(0 <= range[1] && range[1] <= range[2] && range[2] <= piece->size);
    run_range(bench_of(sweep, worker), piece, range[1], range[2]);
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

/* The memory of the last sweep, for the next. A signal's handler may start one inside another. */
static struct { char *memory; npy_intp bytes; } spare;

/* `sweep` has the step, its addresses, and what it needs to know of errors. Nothing has been written
   over unless this gives DONE. The caller holds the runtime's lock. */
static int run_sweep(Steps *plan, Step *step, Sweep *sweep, int workers) {
    npy_intp orders = 0, registers = 0, bytes, strips;
    int status = DONE;
    for (Piece *piece = step->pieces; piece; piece = piece->next) {
        if (!piece->size) continue;
        if (!piece->routine && ready(plan, step)) return NO_MEMORY;
        orders = most(orders, piece->routine->count), registers = most(registers, piece->routine->registers);
    }
    if (!orders) return DONE;
    workers = workers_for(step, workers);
    strips = sizeof(Bench) + divide_up(orders * sizeof(Place), 64) * 64;
    sweep->step = step, sweep->size = step->size, sweep->worker_bytes = strips + (registers + 1) * REGISTER_BYTES;
    sweep->scratch = spare.memory, bytes = spare.bytes, spare.memory = NULL, spare.bytes = 0;
    if (bytes < workers * sweep->worker_bytes) {
        free(sweep->scratch);
        if (posix_memalign((void **)&sweep->scratch, 64, bytes = workers * sweep->worker_bytes)) return NO_MEMORY;
    }
    for (int worker = 0; worker < workers; worker++) {
        Bench *bench = bench_of(sweep, worker);
        bench->sweep = sweep, bench->prepared = NULL, bench->is_first = !worker, bench->unasked = 0;
        bench->places = (Place *)(bench + 1), bench->packed = (char *)bench + strips, bench->registers = bench->packed + REGISTER_BYTES;
    }
    sweep->watched = as_flags(sweep->watched), sweep->has_errors = sweep->is_cancelled = sweep->decided = 0;
    if (step->ending >= 0) {
        sweep->fold = ((const Code *)plan->operations[step->ending])->fold;
        for (int slot = 0; slot < step->slot_count; slot++) if (step->slots[slot].vertex == step->ending) sweep->fold.out = sweep->addresses[slot];
        status = run_fold(sweep, workers);
    } else if (sweep->rest) {
        share_tasks(rest_task, sweep, *sweep->rest, workers);
    } else {
        sweep->tasks = tasks_for(step, workers);
        share_tasks(map_task, sweep, sweep->tasks, workers);
    }
    free(spare.memory);
    spare.memory = sweep->scratch, spare.bytes = bytes;
    return sweep->is_cancelled ? CANCELLED : status;
}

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
