/* Moving the rows that arrays of integers pick along an array's first axes. */

typedef struct {
    char *data;
    /* How many axes are picked from, how many rows are picked, and the bytes of one. */
    int axes;
    npy_intp count, width;
    npy_intp extents[RANK], strides[RANK];
    /* For each axis: its int64 places, and the bytes between those. */
    char *places[RANK];
    npy_intp steps[RANK];
} Picks;

static inline __attribute__((always_inline)) int move_each(const Picks *picks, char *packed, npy_intp stride, int axes, npy_intp width, int packing) {
    /* Copies, which no store can change. */
    char *data = picks->data, *places[RANK];
    npy_intp count = picks->count, steps[RANK], extents[RANK], strides[RANK];
    for (int axis = 0; axis < axes; axis++)
        places[axis] = picks->places[axis], steps[axis] = picks->steps[axis], extents[axis] = picks->extents[axis], strides[axis] = picks->strides[axis];
    _Pragma("GCC unroll 2") for (npy_intp n = 0; n < count; n++, packed += stride) {
        char *row = data;
        for (int axis = 0; axis < axes; axis++) {
            size_t place = *(size_t *)(places[axis] + n * steps[axis]), extent = extents[axis];
            if (__builtin_expect(place >= extent, 0) && (place += extent) >= extent) return 0;
            row += (npy_intp)place * strides[axis];
        }
        memcpy(packing ? packed : row, packing ? row : packed, width);
    }
    return 1;
}

VECTORISED static int are_in_range(const Picks *picks) {
    npy_intp outside = 0;
    for (int axis = 0; axis < picks->axes; axis++) {
        const npy_intp *places = (npy_intp *)picks->places[axis];
        npy_uintp extent = picks->extents[axis];
        /* Both have the sign bit clear just for the places from `-extent` to `extent - 1`. */
#define SIGN_IF_OUTSIDE(place) (npy_intp)((place + extent) | (extent - 1 - place))
        if (picks->steps[axis] == sizeof(npy_intp)) for (npy_intp n = 0; n < picks->count; n++) outside |= SIGN_IF_OUTSIDE(places[n]);
        else for (npy_intp n = 0; n < picks->count; n++) outside |= SIGN_IF_OUTSIDE(places[n * picks->steps[axis] / 8]);
    }
    return outside >= 0;
}

/* False if a place is out of range. The array is then as it was. */
static int move_picked(const Picks *picks, char *packed, npy_intp stride, int packing) {
#define MOVE_ON(axes, width) (packing ? move_each(picks, packed, stride, axes, width, 1) : move_each(picks, packed, stride, axes, width, 0))
#define MOVE_EACH(width) (picks->axes == 1 ? MOVE_ON(1, width) : picks->axes == 2 ? MOVE_ON(2, width) : MOVE_ON(picks->axes, width))
    if (!packing && !are_in_range(picks)) return 0;
    switch (picks->width) {
    case 1: return MOVE_EACH(1);
    case 4: return MOVE_EACH(4);
    case 8: return MOVE_EACH(8);
    case 16: return MOVE_EACH(16);
    case 24: return MOVE_EACH(24);
    default: return MOVE_EACH(picks->width);
    }
}
