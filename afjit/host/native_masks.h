/* Moving the elements that a mask selects. The mask is read 64 at a time, so the cost is for the
   elements selected, and a mask with no pattern costs no mispredicted branches. */

static inline npy_uint64 mask_bits(const char *flags, npy_intp count) {
    const npy_uint64 low = 0x7f7f7f7f7f7f7f7fULL;
    npy_uint64 bits = 0, word;
    npy_intp n = 0;
#if NPY_BYTE_ORDER == NPY_LITTLE_ENDIAN
    for (; n + 8 <= count; n += 8) {
        memcpy(&word, flags + n, 8);
        word = (((word & low) + low) | word) >> 7 & 0x0101010101010101ULL;
        bits |= (word * 0x0102040810204080ULL >> 56) << n;
    }
#endif
    for (; n < count; n++) bits |= (npy_uint64)(flags[n] != 0) << n;
    return bits;
}

/* Between `length` items that are `step` apart, and at most `room` that are `stride` apart. */
static inline __attribute__((always_inline)) void move_items(
    char *spread, npy_intp step, const char *flags, npy_intp length, char *packed, npy_intp stride,
    npy_intp room, npy_intp size, int packing) {
    for (npy_intp start = 0; start < length; start += 64, spread += 64 * step) {
        npy_uint64 bits = length - start >= 64 ? mask_bits(flags + start, 64) : mask_bits(flags + start, length - start);
        npy_uint64 gaps = ~bits;
        for (int n = 0; n < 4; n++) gaps &= gaps - 1;
        /* With four gaps or fewer, the runs between them move whole. */
        while (!gaps && bits && step == size && stride == size && room >= 64) {
            int first = __builtin_ctzll(bits);
            npy_uint64 after = bits + (bits & -bits);
            int run = (after ? __builtin_ctzll(after) : 64) - first;
            char *item = spread + first * size;
            /* The compiler would turn a memcpy of a bounded length into a slow string instruction. */
            memmove(packing ? packed : item, packing ? item : packed, run * size);
            packed += run * size, room -= run, bits &= after;
        }
        for (; bits && room; bits &= bits - 1, packed += stride, room--) {
            char *item = spread + __builtin_ctzll(bits) * step;
            memcpy(packing ? packed : item, packing ? item : packed, size);
        }
    }
}

static void move_masked(char *spread, npy_intp step, const char *flags, npy_intp length, char *packed,
                        npy_intp stride, npy_intp room, npy_intp size, int packing) {
#define MOVE_ITEMS(bytes) \
    packing ? move_items(spread, step, flags, length, packed, stride, room, bytes, 1) \
            : move_items(spread, step, flags, length, packed, stride, room, bytes, 0)
    switch (size) {
    case 1: MOVE_ITEMS(1); break;
    case 4: MOVE_ITEMS(4); break;
    case 8: MOVE_ITEMS(8); break;
    case 16: MOVE_ITEMS(16); break;
    case 24: MOVE_ITEMS(24); break;
    default: MOVE_ITEMS(size);
    }
}

/* The place of the first flag that is set, or 0. NumPy's loop stops there. */
static npy_intp first_set(PyArrayObject *flags) {
    npy_intp place;
    PyDataType_GetArrFuncs(PyArray_DESCR(flags))->argmax(PyArray_DATA(flags), PyArray_SIZE(flags), &place, flags);
    return place;
}

/* Each side is a line of 8-byte elements if it `moves`, and otherwise one element. */
VECTORISED static void choose_line(npy_int64 *restrict to, const char *flags, const npy_int64 *yes, int yes_moves, const npy_int64 *no, int no_moves, npy_intp count) {
#define CHOOSE_EACH(YES, NO) for (npy_intp n = 0; n < count; n++) to[n] = (YES & -(npy_int64)(flags[n] != 0)) | (NO & -(npy_int64)(flags[n] == 0))
    if (yes_moves && no_moves) CHOOSE_EACH(yes[n], no[n]);
    else if (yes_moves) CHOOSE_EACH(yes[n], *no);
    else if (no_moves) CHOOSE_EACH(*yes, no[n]);
    else CHOOSE_EACH(*yes, *no);
}
