/* Moving the elements of a block between strided memory and a register, and the ops that only move. */

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WIDE __attribute__((target_clones("avx2", "default"), optimize("O3")))
#else
#define WIDE
#endif

enum { MAX_AXES = 64 };

static inline npy_intp least(npy_intp a, npy_intp b) { return a < b ? a : b; }

typedef struct {
    npy_intp extent, step;
} Axis;

/* Elements of `size` bytes in C order. The axes are merged, and the fastest is first. */
typedef struct {
    char *data;
    Axis *axes;
    npy_intp first_axis;
    int rank, size;
    /* As a part of a concatenation: how many of its elements are in each row of that, of how many. */
    npy_intp length, row;
    /* If it is a concatenation itself, how many places further on its parts are. */
    int parts;
} Access;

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

/* `rows` lines of `count` elements. Each side has a step along a line, and one between lines. */
WIDE static void copy_tile(char *to, npy_intp to_step, npy_intp to_row, char *from, npy_intp from_step,
                           npy_intp from_row, npy_intp count, npy_intp rows, int size) {
    /* A transposed side is followed along its own rows, so that each line of memory is fetched once. */
    int across = count < 8 || (rows > 1 && (labs(from_row) == size || labs(to_row) == size) && labs(from_step) + labs(to_step) > 128);
#define TILE(T) \
    if (across) { \
        for (npy_intp n = 0; n < count; n++, to += to_step, from += from_step) \
            for (npy_intp row = 0; row < rows; row++) \
                *(T *)(to + row * to_row) = *(T *)(from + row * from_row); \
    } else for (; rows--; to += to_row, from += from_row) { \
        T first = *(T *)from; \
        if (to_step == sizeof(T) && from_step == sizeof(T)) memmove(to, from, count * sizeof(T)); \
        else if (to_step == sizeof(T) && !from_step) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = first; \
        else if (to_step == sizeof(T) && from_step == 2 * sizeof(T)) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = ((T *)from)[2 * n]; \
        else if (to_step == sizeof(T) && from_step == -(npy_intp)sizeof(T)) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = ((T *)from)[-n]; \
        else _Pragma("GCC unroll 4") for (npy_intp n = 0; n < count; n++) *(T *)(to + n * to_step) = *(T *)(from + n * from_step); \
    }
    BY_SIZE(size, TILE)
}

WIDE static void count_tile(npy_int64 *to, npy_int64 first, npy_intp step, npy_intp row_step, npy_intp count,
                            npy_intp rows) {
    for (; rows--; to += count, first += row_step)
        for (npy_intp n = 0; n < count; n++) to[n] = first + n * step;
}

static inline char *locate(Access *access, npy_intp position, npy_intp *index) {
    char *place = access->data;
    int last = access->rank - 1;
    for (int axis = 0; axis < last; axis++) {
        npy_intp extent = access->axes[axis].extent;
        npy_intp whole = (position | extent) >> 32 ? position / extent : (npy_uint32)position / (npy_uint32)extent;
        index[axis] = position - whole * extent, position = whole;
        place += index[axis] * access->axes[axis].step;
    }
    index[last] = position;
    return place + position * access->axes[last].step;
}

/* Where these elements are, if they lie side by side. */
static inline char *side_by_side(Access *access, npy_intp start, npy_intp count) {
    npy_intp index[MAX_AXES];
    if (access->axes[0].step != access->size || count > access->axes[0].extent) return NULL;
    char *place = locate(access, start, index);
    return index[0] + count <= access->axes[0].extent ? place : NULL;
}

enum { READING, WRITING, COUNTING };

/* With `COUNTING` there is no memory, and each element is its own address. */
static void transfer(Access *access, npy_intp start, npy_intp count, char *block, int way) {
    npy_intp index[MAX_AXES], size = access->size;
    Axis *axes = access->axes, none = {1, 0}, *second = access->rank > 1 ? axes + 1 : &none;
    index[1] = 0;
    while (count) {
        char *place = locate(access, start, index);
        npy_intp line = axes[0].extent - index[0], rows = 1;
        if (line >= count) line = count;
        else if (!index[0]) rows = count / line;
        if (rows > second->extent - index[1]) rows = second->extent - index[1];
        if (way == READING) copy_tile(block, size, line * size, place, axes[0].step, second->step, line, rows, size);
        else if (way == WRITING) copy_tile(place, axes[0].step, second->step, block, size, line * size, line, rows, size);
        else count_tile((npy_int64 *)block, (npy_intp)place, axes[0].step, second->step, line, rows);
        start += line * rows, count -= line * rows, block += line * rows * size;
    }
}

/* Whole rows of a concatenation, if each part's are evenly apart: a tile for each part. */
static int read_rows(Access *parts, npy_intp first, npy_intp rows, char *block) {
    Access *part = parts;
    for (npy_intp along = 0; along < parts->row; along += part++->length) {
        Axis *axes = part->axes;
        if (part->parts || (part->rank > 1 && (part->rank > 2 || axes->extent != part->length))) return 0;
        npy_intp step = part->rank > 1 ? axes[1].step : axes->step * part->length, size = part->size;
        copy_tile(block + along * size, size, parts->row * size, part->data + first * step, axes->step, step, part->length, rows, size);
    }
    return 1;
}

/* Elements of the concatenation of these parts. Gives where they are. */
static char *read_parts(Access *parts, npy_intp start, npy_intp count, char *block) {
    npy_intp row = start / parts->row, along = start % parts->row, within = along;
    Access *part = parts;
    for (; within >= part->length; part++) within -= part->length;
    for (npy_intp done = 0; done < count; within = 0) {
        npy_intp rows = along || count - done < 2 * parts->row ? 0 : (count - done) / parts->row;
        if (rows && read_rows(parts, row, rows, block + done * part->size)) {
            row += rows, done += rows * parts->row;
            continue;
        }
        npy_intp some = part->length - within < count - done ? part->length - within : count - done;
        npy_intp first = row * part->length + within;
        char *own = block + done * part->size, *place = own;
        if (part->parts) place = read_parts(part + part->parts, first, some, own);
        else if (some < count || !(place = side_by_side(part, first, count))) transfer(part, first, some, place = own, READING);
        if (some == count) return place;
        if (place != own) memcpy(own, place, some * part->size);
        done += some, along += some, part++;
        if (along == parts->row) along = 0, part = parts, row++;
    }
    return block;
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
