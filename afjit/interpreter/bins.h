/* `bincount`, reading the places in their own width. */

typedef struct {
    char *places;
    /* NULL to count. Weights are added in order, and so by one task. */
    double *weights;
    /* A row of `bins` zeros for each task. */
    char *totals;
    npy_intp count, bins, tasks;
    int size;
    atomic_int is_outside;
} Bins;

static void bins_task(void *job, int worker, npy_intp task) {
    Bins *own = job;
    const npy_intp bins = own->bins, start = own->count / own->tasks * task, end = task + 1 == own->tasks ? own->count : start + own->count / own->tasks;
    const double *weights = own->weights;
    const char *places = own->places;
    npy_int64 *counts = (npy_int64 *)own->totals + task * bins;
    double *sums = (double *)own->totals;
#define EACH_PLACE(T, ADD_TO_BIN) \
    for (npy_intp n = start; n < end; n++) { \
        npy_uint64 place = ((const T *)places)[n]; \
        if (place >= (npy_uint64)bins) return (void)(own->is_outside = 1); \
        ADD_TO_BIN; \
    }
#define COUNT_AS(T) if (weights) EACH_PLACE(T, sums[place] += weights[n]) else EACH_PLACE(T, counts[place]++)
    if (own->size == 1) { COUNT_AS(npy_uint8) }
    else if (own->size == 2) { COUNT_AS(npy_uint16) }
    else if (own->size == 4) { COUNT_AS(npy_int32) }
    else { COUNT_AS(npy_int64) }
}
