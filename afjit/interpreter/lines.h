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

static void lines_task(void *job, int worker, npy_intp task) {
    Lines *lines = job;
    npy_intp inner = lines->inner, total = lines->outer * inner, *sizes = lines->sizes;
    npy_intp rows[2] = {lines->lengths[0] * sizes[0], lines->lengths[1] * sizes[1]};
    npy_intp *apart = inner > 1 ? sizes : rows, steps[] = {apart[0], 0, apart[1], inner * sizes[0], inner * sizes[1]};
    /* The loop tells of a lack of memory by a Python exception, which a worker cannot see. */
    errno = 0;
    clear_errors();
    for (npy_intp line = total * task / lines->tasks, end = total * (task + 1) / lines->tasks; line < end;) {
        npy_intp column = line % inner, first = line - column;
        npy_intp counts[] = {inner > 1 ? least(inner - column, end - line) : end - line, lines->lengths[0], lines->lengths[1]};
        char *operands[] = {lines->source + first * rows[0] + column * sizes[0], lines->factor,
                            lines->target + first * rows[1] + column * sizes[1]};
        lines->function(operands, counts, steps, lines->data);
        if (errno == ENOMEM || raised_errors() & (FE_INVALID | FE_OVERFLOW)) lines->failed = 1;
        line += counts[0];
    }
}
