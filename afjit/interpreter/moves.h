/* Moving the elements of a tile between strided memory and a register, and the ops that only move. */

typedef struct __attribute__((may_alias)) { npy_uint64 low, high; } Item16;
typedef npy_uint64 __attribute__((may_alias, aligned(4))) Item8;
typedef npy_uint32 __attribute__((may_alias)) Item4;
typedef npy_uint16 __attribute__((may_alias)) Item2;

#define BY_SIZE(size, DO) \
    switch (size) { \
    case 1: DO(npy_uint8); break; \
    case 2: DO(Item2); break; \
    case 4: DO(Item4); break; \
    case 8: DO(Item8); break; \
    default: DO(Item16); \
    }

/* Eight-byte elements, of which the source has its columns side by side and the target its rows. */
WIDE static void transpose_tile(char *to, npy_intp to_row, char *from, npy_intp from_step, npy_intp count, npy_intp rows) {
    typedef npy_int64 Four __attribute__((vector_size(32), aligned(4), may_alias));
    for (npy_intp n = 0; n < count; n += 4)
        for (npy_intp row = 0; row < rows; row += 4) {
            npy_intp i = least(n, count - 4), j = least(row, rows - 4);
            char *source = from + i * from_step + 8 * j, *target = to + j * to_row + 8 * i;
            Four a = *(Four *)source, b = *(Four *)(source + from_step), c = *(Four *)(source + 2 * from_step), d = *(Four *)(source + 3 * from_step);
            for (int ahead = 16; ahead < 20 && !(row & 4); ahead++) __builtin_prefetch(source + ahead * from_step);
            *(Four *)target = (Four){a[0], b[0], c[0], d[0]}, *(Four *)(target + to_row) = (Four){a[1], b[1], c[1], d[1]};
            *(Four *)(target + 2 * to_row) = (Four){a[2], b[2], c[2], d[2]}, *(Four *)(target + 3 * to_row) = (Four){a[3], b[3], c[3], d[3]};
        }
}

/* `rows` lines of `count` elements. Each side has a step along a line, and one between lines. */
WIDE static void copy_tile(char *to, npy_intp to_step, npy_intp to_row, char *from, npy_intp from_step,
                           npy_intp from_row, npy_intp count, npy_intp rows, int size) {
    /* A transposed side is followed along its own rows, so that each line of memory is fetched once. */
    int across = count < 8 || (rows > 1 && (labs(from_row) == size || labs(to_row) == size) && labs(from_step) + labs(to_step) > 128);
    if (across && size == 8 && count >= 8 && rows >= 4 && from_row == 8 && to_step == 8) return transpose_tile(to, to_row, from, from_step, count, rows);
#define SHORT_ROWS(T, COUNT) \
    for (; rows--; to += to_row, from += from_row) { \
        T items[COUNT]; \
        for (int n = 0; n < COUNT; n++) items[n] = *(T *)(from + n * from_step); \
        for (int n = 0; n < COUNT; n++) *(T *)(to + n * to_step) = items[n]; \
    }
#define TILE(T) \
    if (count == 2 && rows > 1) SHORT_ROWS(T, 2) \
    else if (count == 3 && rows > 1) SHORT_ROWS(T, 3) \
    else if (count == 4 && rows > 1) SHORT_ROWS(T, 4) \
    else if (across) { \
        for (npy_intp n = 0; n < count; n++, to += to_step, from += from_step) \
            for (npy_intp row = 0; row < rows; row++) \
                *(T *)(to + row * to_row) = *(T *)(from + row * from_row); \
    } else for (; rows--; to += to_row, from += from_row) { \
        T first = *(T *)from; \
        if (to_step == sizeof(T) && from_step == sizeof(T)) memmove(to, from, count * sizeof(T)); \
        else if (to_step == sizeof(T) && !from_step) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = first; \
        else if (to_step == sizeof(T) && from_step == 2 * sizeof(T)) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = ((T *)from)[2 * n]; \
        else if (to_step == sizeof(T) && from_step == 3 * sizeof(T)) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = ((T *)from)[3 * n]; \
        else if (to_step == sizeof(T) && from_step == 4 * sizeof(T)) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = ((T *)from)[4 * n]; \
        else if (to_step == sizeof(T) && from_step == -(npy_intp)sizeof(T)) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = ((T *)from)[-n]; \
        else _Pragma("GCC unroll 4") for (npy_intp n = 0; n < count; n++) *(T *)(to + n * to_step) = *(T *)(from + n * from_step); \
    }
    BY_SIZE(size, TILE)
}

static void move_by_table(char *packed, char *spread, const npy_intp *table, npy_intp pitch, npy_intp count, npy_intp rows, int size, int packing) {
#define BY_TABLE(T) \
    for (T *items = (T *)packed; rows--; items += count, spread += pitch) { \
        if (packing) _Pragma("GCC unroll 4") for (npy_intp n = 0; n < count; n++) items[n] = *(T *)(spread + table[n]); \
        else _Pragma("GCC unroll 4") for (npy_intp n = 0; n < count; n++) *(T *)(spread + table[n]) = items[n]; \
    }
    BY_SIZE(size, BY_TABLE)
}

WIDE static void count_tile(npy_int64 *to, npy_int64 first, const npy_intp *table, npy_intp step, npy_intp pitch, npy_intp column,
                            npy_intp count, npy_intp rows) {
    for (; rows--; to += count, first += pitch) {
        if (table) for (npy_intp n = 0; n < count; n++) to[n] = first + table[column + n];
        else for (npy_intp n = 0; n < count; n++) to[n] = first + (column + n) * step;
    }
}

WIDE static void choose_each(char *to, npy_uint8 *flags, char *yes, char *no, npy_intp count, int size) {
#define CHOOSE(T) \
    _Pragma("GCC ivdep") for (npy_intp n = 0; n < count; n++) { \
        T first = ((T *)yes)[n], second = ((T *)no)[n], mask = -(T)(flags[n] != 0); \
        ((T *)to)[n] = (first & mask) | (second & ~mask); \
    }
    switch (size) {
    case 1: CHOOSE(npy_uint8); break;
    case 2: CHOOSE(Item2); break;
    case 4: CHOOSE(Item4); break;
    case 8: CHOOSE(Item8); break;
    default: for (npy_intp n = 0; n < count; n++) ((Item16 *)to)[n] = ((Item16 *)(flags[n] ? yes : no))[n];
    }
}

WIDE static void pair_each(char *to, char *firsts, char *seconds, npy_intp count, int size) {
#define PAIR(T) \
    _Pragma("GCC ivdep") for (npy_intp n = 0; n < count; n++) ((T *)to)[2 * n] = ((T *)firsts)[n], ((T *)to)[2 * n + 1] = ((T *)seconds)[n]
    if (size == 8) { PAIR(Item4); } else { PAIR(Item8); }
}

static void gather_each(char *to, char *base, npy_int64 *positions, npy_intp count, int size) {
#define GATHER_AS(T) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = ((T *)base)[positions[n]]
    BY_SIZE(size, GATHER_AS)
}

WIDE static unsigned count_flags(npy_uint8 *flags, npy_intp count) {
    npy_uint16 total = 0; /* A block is shorter than this can count. */
    for (npy_intp n = 0; n < count; n++) total += flags[n] != 0;
    return total;
}
