/* Moving the elements of a block between strided memory and a register, and the ops that only move. */

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WIDE __attribute__((target_clones("avx2", "default"), optimize("O3")))
#else
#define WIDE
#endif

enum { MAX_AXES = 64 };

typedef struct {
    npy_intp extent, step;
} Axis;

/* Elements of `size` bytes in C order. The axes are merged, and the fastest is first. */
typedef struct {
    char *data;
    Axis *axes;
    npy_intp first_axis;
    int rank, size;
    /* As a part of a concatenation: how many of its elements are in each row of that. */
    npy_intp length;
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
#define TILE(T) \
    if (count < 8) { \
        for (npy_intp n = 0; n < count; n++, to += to_step, from += from_step) \
            for (npy_intp row = 0; row < rows; row++) \
                *(T *)(to + row * to_row) = *(T *)(from + row * from_row); \
    } else for (; rows--; to += to_row, from += from_row) { \
        T first = *(T *)from; \
        if (to_step == sizeof(T) && from_step == sizeof(T)) memmove(to, from, count * sizeof(T)); \
        else if (to_step == sizeof(T) && !from_step) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = first; \
        else for (npy_intp n = 0; n < count; n++) *(T *)(to + n * to_step) = *(T *)(from + n * from_step); \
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

/* Elements of a concatenation whose rows have this length. Gives where they are. */
static char *read_parts(Access *parts, npy_intp length, npy_intp start, npy_intp count, char *block) {
    npy_intp row = start / length, within = start % length;
    Access *part = parts;
    for (; within >= part->length; part++) within -= part->length;
    char *place = within + count <= part->length ? side_by_side(part, row * part->length + within, count) : NULL;
    if (place) return place;
    for (npy_intp done = 0, along = start % length; done < count; within = 0) {
        npy_intp some = part->length - within < count - done ? part->length - within : count - done;
        transfer(part, row * part->length + within, some, block + done * part->size, READING);
        done += some, along += some, part++;
        if (along == length) along = 0, part = parts, row++;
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

static void gather_each(char *to, char *base, npy_int64 *positions, npy_intp count, int size) {
#define GATHER_AS(T) for (npy_intp n = 0; n < count; n++) ((T *)to)[n] = ((T *)base)[positions[n]]
    BY_SIZE(size, GATHER_AS)
}

WIDE static unsigned count_flags(npy_uint8 *flags, npy_intp count) {
    npy_uint16 total = 0; /* A block is shorter than this can count. */
    for (npy_intp n = 0; n < count; n++) total += flags[n] != 0;
    return total;
}

/* Add each row to the totals. A call of NumPy's loop for each would cost more than the work. */
#define ADD_ROWS(T) \
    WIDE static void add_rows_##T(char *totals, char *rows, npy_intp count, npy_intp width) { \
        T *restrict sums = (T *)totals, *restrict values = (T *)rows; \
        for (; count--; values += width) \
            for (npy_intp n = 0; n < width; n++) sums[n] += values[n]; \
    }
ADD_ROWS(float)
ADD_ROWS(double)
ADD_ROWS(npy_uint64)
