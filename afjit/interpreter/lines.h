/* One of NumPy's loops for "(n),()->(m)", such as a Fourier transform, on each line of an array. */

#include <errno.h>

/* The two arrays are seen as (outer, length, inner), in C order. */
typedef struct {
    PyUFuncGenericFunction function;
    void *data;
    char *source, *factor, *target;
    npy_intp outer, inner, lengths[2], sizes[2], tasks;
    /* NumPy has to do it again itself, to raise or to warn. */
    atomic_int failed;
} Lines;

/* Columns that lie a multiple of this far apart compete for the same places in the cache. So many
   of them are then copied side by side, if they are no longer than this. */
enum { CONFLICTING = 1024, PANEL = 16, LONGEST_PANEL = 1 << 14 };

static void run_lines(Lines *lines, char *source, char *target, npy_intp count, npy_intp inner) {
    npy_intp *sizes = lines->sizes, counts[] = {count, lines->lengths[0], lines->lengths[1]};
    npy_intp steps[] = {sizes[0] * (inner > 1 ? 1 : counts[1]), 0, sizes[1] * (inner > 1 ? 1 : counts[2]), inner * sizes[0], inner * sizes[1]};
    lines->function((char *[]){source, lines->factor, target}, counts, steps, lines->data);
    if (errno == ENOMEM || raised_errors() & (FE_INVALID | FE_OVERFLOW)) lines->failed = 1;
}

static void run_panel(Lines *lines, char *source, char *target, npy_intp count, char *panel) {
    npy_intp *sizes = lines->sizes, *lengths = lines->lengths;
    char *results = sizes[0] == sizes[1] && lengths[0] == lengths[1] ? panel : panel + (PANEL + 2) * sizes[0] * lengths[0];
    copy_tile(panel, sizes[0], (PANEL + 2) * sizes[0], source, sizes[0], lines->inner * sizes[0], count, lengths[0], sizes[0]);
    run_lines(lines, panel, results, count, PANEL + 2);
    copy_tile(target, sizes[1], lines->inner * sizes[1], results, sizes[1], (PANEL + 2) * sizes[1], count, lengths[1], sizes[1]);
}

static void lines_task(void *job, int worker, npy_intp task) {
    Lines *lines = job;
    npy_intp inner = lines->inner, total = lines->outer * inner, *sizes = lines->sizes;
    npy_intp rows[2] = {lines->lengths[0] * sizes[0], lines->lengths[1] * sizes[1]};
    int conflicts = inner * sizes[0] % CONFLICTING == 0 && most(lines->lengths[0], lines->lengths[1]) <= LONGEST_PANEL;
    char *panel = conflicts ? malloc((PANEL + 2) * (rows[0] + rows[1])) : NULL;
    /* The loop tells of a lack of memory by a Python exception, which a worker cannot see. */
    errno = 0;
    clear_errors();
    for (npy_intp line = total * task / lines->tasks, end = total * (task + 1) / lines->tasks, count; line < end; line += count) {
        npy_intp column = line % inner, first = line - column;
        char *source = lines->source + first * rows[0] + column * sizes[0], *target = lines->target + first * rows[1] + column * sizes[1];
        count = inner > 1 ? least(inner - column, end - line) : end - line;
        if (panel) run_panel(lines, source, target, count = least(count, PANEL), panel);
        else run_lines(lines, source, target, count, inner);
    }
    free(panel);
}
