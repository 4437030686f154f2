/* Running a sweep: its instructions in turn on each block, then the reduction that may end it. */

#include <stdlib.h>
#include <string.h>

#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

#include "blocks_moves.h"
#include "blocks_casts.h"
#include "blocks_chains.h"
#include "blocks_loops.h"
#include "blocks_workers.h"
#include "blocks_program.h"
#include "blocks_scans.h"
#include "blocks_lines.h"

static int longest_block = 4096;
/* Work, in float additions, that pays for one more thread; and that of a call of a loop. */
static int work_of_a_thread = 60000;
enum { WORK_OF_A_CALL = 60 };

static inline npy_intp divide_up(npy_intp a, npy_intp b) { return (a + b - 1) / b; }

static void map_task(void *job, int worker, npy_intp task) {
    Program *program = job;
    npy_intp start = task * program->stride, end = least(start + program->stride, program->size);
    for (npy_intp count; start < end; start += count) {
        count = least(least(program->block, end - start), program->row - start % program->row);
        run_block(program, worker, start, count);
    }
}

static inline void combine(Fold *fold, char *total, npy_intp step, char *values, npy_intp stride, npy_intp count) {
    char *operands[3] = {total, values, total};
    npy_intp steps[3] = {step, stride, step};
    fold->function(operands, &count, steps, fold->data);
}

static inline void combine_rows(Fold *fold, char *totals, char *values, npy_intp rows, npy_intp width) {
    if (fold->add_rows && width < 64) return fold->add_rows(totals, values, rows, width);
    for (; rows--; values += width * fold->size) combine(fold, totals, fold->size, values, fold->size, width);
}

static inline void start_totals(Fold *fold, char *totals, npy_intp count) {
    copy_tile(totals, fold->size, 0, (char *)&fold->identity, 0, 0, count, 1, fold->size);
}

/* Many whole reductions in a block. */
static void short_task(void *job, int worker, npy_intp task) {
    Program *program = job;
    Fold *fold = &program->fold;
    npy_intp size = fold->size, length = fold->length, inner = fold->inner, each = length * inner;
    npy_intp first = task * program->stride, end = least(first + program->stride, fold->outer);
    int across = inner == 1 ? length < (fold->sums ? 8 >> fold->is_complex : 16) : inner < 8 && each < 32;
    for (npy_intp rows; first < end; first += rows) {
        rows = least(program->block / each, end - first);
        char *values = run_block(program, worker, first * each, rows * each)[fold->value];
        char *totals = fold->out + first * inner * size;
        if (inner == 1 && fold->sum_rows && length <= LONGEST_SHORT_ROW) {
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
    }
}

static void column_task(void *job, int worker, npy_intp task) {
    Program *program = job;
    Fold *fold = &program->fold;
    npy_intp size = fold->size, inner = fold->inner, outer = task / program->pieces;
    npy_intp column = task % program->pieces * program->piece, width = least(program->piece, inner - column);
    char *totals = fold->out + (outer * inner + column) * size;
    start_totals(fold, totals, width);
    for (npy_intp row = 0, rows; row < fold->length; row += rows) {
        rows = width < inner ? 1 : least(program->block / inner, fold->length - row);
        npy_intp start = (outer * fold->length + row) * inner + column;
        char *values = run_block(program, worker, start, rows * width)[fold->value];
        combine_rows(fold, totals, values, rows, width);
    }
}

/* Where NumPy's pairwise sum cuts so many elements. */
static inline npy_intp first_half(Fold *fold, npy_intp count) {
    return fold->is_complex ? (count - count % 8) / 2 : count / 2 - count / 2 % 8;
}

static void fold_range(Program *program, int worker, npy_intp start, npy_intp count, Cell *total) {
    Fold *fold = &program->fold;
    if (program->decided) return;
    if (count <= program->block) {
        char *values = run_block(program, worker, start, count)[fold->value];
        if (fold->counts) *(Item8 *)total += count_flags((npy_uint8 *)values, count);
        else combine(fold, (char *)total, 0, values, fold->size, count);
        if (fold->stops && *(char *)total != *(char *)&fold->identity) program->decided = 1;
        return;
    }
    npy_intp half = first_half(fold, count);
    Cell second = fold->identity;
    fold_range(program, worker, start, half, total);
    fold_range(program, worker, start + half, count - half, fold->sums ? &second : total);
    if (fold->sums) combine(fold, (char *)total, fold->size, (char *)&second, fold->size, 1);
}

/* One of the parts that a row has after `depth` cuts. */
static void long_task(void *job, int worker, npy_intp task) {
    Program *program = job;
    Fold *fold = &program->fold;
    npy_intp count = fold->length, start = (task >> program->depth) * count;
    for (int level = program->depth; level--;) {
        npy_intp half = first_half(fold, count);
        if (task >> level & 1) start += half, count -= half;
        else count = half;
    }
    Cell total = fold->identity;
    fold_range(program, worker, start, count, &total);
    program->partials[task] = total;
}

static int run_long_rows(Program *program, int workers) {
    Fold *fold = &program->fold;
    if (fold->stops) {
        Cell total = fold->identity;
        fold_range(program, 0, 0, program->block, &total);
        *fold->out = *(char *)&total;
        if (program->decided) return 0;
    }
    for (program->depth = 0; workers > 1 && !fold->in_order; program->depth++)
        if (fold->outer << program->depth >= 8 * workers || fold->length >> program->depth < program->block) break;
    npy_intp parts = (npy_intp)1 << program->depth;
    Cell *partials = program->partials = malloc(fold->outer * parts * sizeof(Cell));
    if (!partials) return -1;
    share_out(long_task, program, fold->outer * parts, workers);
    for (npy_intp row = 0; row < fold->outer; row++) {
        Cell *own = partials + row * parts;
        for (npy_intp apart = 1; apart < parts; apart *= 2)
            for (npy_intp n = 0; n < parts; n += 2 * apart)
                combine(fold, (char *)(own + n), fold->size, (char *)(own + n + apart), fold->size, 1);
        memcpy(fold->out + row * fold->size, own, fold->size);
    }
    free(partials);
    return 0;
}

/* Blocks end where rows do, if shorter calls cost less than copying the rows together. */
static npy_intp row_to_follow(Program *program) {
    npy_intp row = program->size, bytes = 0;
    for (int n = 0; n < program->access_count; n++) {
        Access *access = program->accesses + n;
        if (access->rank == 1 || access->axes[0].step != access->size || access->axes[0].extent < 64) continue;
        row = least(row, access->axes[0].extent), bytes += access->size;
    }
    return row >= program->block || row * bytes / 8 > program->instructions * WORK_OF_A_CALL ? row : program->size;
}

/* Accesses that are interleaved visit the same lines of memory, which should stay in cache. */
static npy_intp block_for_interleaving(Program *program) {
    npy_intp widest = 0, count = 0;
    for (int n = 0; n < program->access_count; n++) {
        npy_intp step = labs(program->accesses[n].axes->step);
        if (step > program->accesses[n].size && step <= 256) widest = step > widest ? step : widest, count++;
    }
    return count > 1 ? divide_up(BLOCK_BYTES / widest, 64) * 64 : program->block;
}

static int run_ready(Program *program, int workers) {
    Fold *fold = &program->fold;
    int widest = 1, status = 0;
    for (int n = 0; n < program->access_count; n++)
        program->accesses[n].axes = program->axes + program->accesses[n].first_axis;
    for (int n = 0; n < program->instructions; n++) {
        if (program->code[n].size > widest) widest = program->code[n].size;
        fold->stops &= program->code[n].target < 0;
    }
    double work = (double)program->size * program->work;
    workers = (int)least(least(workers, MAX_WORKERS), 1 + (npy_intp)(work / work_of_a_thread));
    program->block = least(BLOCK_BYTES / widest, longest_block);
    program->slot_bytes = divide_up(least(program->block, program->size) * widest, 64) * 64 + GAP;
    program->strips_at = program->slots[0] * program->slot_bytes;
    program->worker_bytes = program->strips_at + program->slots[1] * (WIDEST_STRIP + 64) + divide_up(program->instructions, 4) * 64;
    program->decided = 0;
    static char *scratch;
    static npy_intp scratch_bytes;
    if (scratch_bytes < workers * program->worker_bytes) {
        free(scratch);
        scratch = aligned_alloc(64, scratch_bytes = workers * program->worker_bytes);
        if (!scratch) return scratch_bytes = 0, -1;
    }
    program->scratch = scratch;
    npy_intp share = least(divide_up(program->size, 6 * workers), 1 << 18), each = fold->length * fold->inner;
    if (!fold->out) {
        program->block = least(program->block, block_for_interleaving(program));
        npy_intp row = program->row = row_to_follow(program);
        npy_intp block = program->block = least(program->block, divide_up(divide_up(row, divide_up(row, program->block)), 64) * 64);
        npy_intp unit = row <= share ? row : least(row, block);
        program->stride = divide_up(share, unit) * unit;
        share_out(map_task, program, divide_up(program->size, program->stride), workers);
    } else if (fold->scan && (fold->outer >= workers || fold->inner < 128)) {
        program->stride = divide_up(share, each);
        share_out(whole_scans_task, program, divide_up(fold->outer, program->stride), workers);
    } else if (!fold->scan && (fold->pick ? fold->inner == 1 : each <= program->block)) {
        program->stride = divide_up(share, program->block) * (program->block / each);
        share_out(fold->pick ? short_picks_task : short_task, program, divide_up(fold->outer, program->stride), workers);
    } else if (fold->inner > 1) {
        npy_intp pieces = divide_up(fold->inner, program->block);
        if (fold->outer * pieces < workers && fold->inner >= 128) pieces = least(workers, fold->inner / 64);
        program->piece = divide_up(fold->inner, pieces);
        program->pieces = divide_up(fold->inner, program->piece);
        Task task = fold->scan ? column_scans_task : fold->pick ? column_picks_task : column_task;
        share_out(task, program, fold->outer * program->pieces, workers);
    } else {
        status = run_long_rows(program, workers);
    }
    return status;
}

/* -1 if there was no memory for it, and then nothing has been written over. */
static int run(Program *program, int workers) {
    int status = ready(program) ? -1 : run_ready(program, workers);
    free(program->links);
    return status;
}
