/* Chains: plain arithmetic on a strip of elements that stays in the processor's registers.
   Each of these operations is correctly rounded, so the bits are those of NumPy's loops. */
#include <math.h>

/* Where a value's elements are in the present tile. `moves` is all ones, or zero if the place has
   only the present strip. */
typedef struct {
    char *data;
    npy_intp pitch, moves;
} Place;

/* It may first take a new strip, then acts on it, and may then put it down. The others are values, or -1. */
typedef struct {
    int action, take, operand, factor, put, is_last;
} Link;

/* Follows the links for each strip of each row. The last strip of a row may overlap the one before. */
typedef void (*Chain)(const Link *links, const Place *places, npy_intp rows, npy_intp bytes);

/* A strip is so many vectors. */
#define VECTORS 8
#define EACH(DO, HOW) DO(0, HOW) DO(1, HOW) DO(2, HOW) DO(3, HOW) DO(4, HOW) DO(5, HOW) DO(6, HOW) DO(7, HOW)
#define DECLARE(n, V) V strip##n = {0};
#define CHANGE(n, HOW) { enum { k = n }; Vector a = strip##n; (void)a, strip##n = HOW; }
#define TO_MEMORY(n, UNUSED) memory[n] = strip##n;
#define BY_LANE(n, FUNCTION) \
    { Vector a = strip##n, b; for (unsigned lane = 0; lane < sizeof(a) / sizeof(Element); lane++) b[lane] = FUNCTION(a[lane]); strip##n = b; }

#define STRIP_OF(value) (Unaligned *)(places[value].data + row * places[value].pitch + (offset & places[value].moves))
#define NUMBER_OF(value) (*(Element *)(places[value].data + row * places[value].pitch) - (Vector){0})
#define OF_TWO(ACTION, BEFORE, AFTER) \
    case ACTION: memory = STRIP_OF(link->operand); EACH(CHANGE, BEFORE memory[k] AFTER) break; \
    case ACTION + BY_NUMBER: number = NUMBER_OF(link->operand); EACH(CHANGE, BEFORE number AFTER) break;
#define OF_THREE(ACTION, SIGN) \
    case ACTION: memory = STRIP_OF(link->operand), other = STRIP_OF(link->factor); EACH(CHANGE, a SIGN memory[k] * other[k]) break; \
    case ACTION + BY_NUMBER: memory = STRIP_OF(link->operand), number = NUMBER_OF(link->factor); EACH(CHANGE, a SIGN memory[k] * number) break;

#define OF_FLOATS(BITS, SQRT) \
    OF_TWO(DIVIDE, a /, ) OF_TWO(DIVIDE_INTO, , / a) \
    case ABSOLUTE: { typedef BITS Bits __attribute__((vector_size(sizeof(Vector)))); EACH(CHANGE, (Vector)((Bits)a << 1 >> 1)) } break; \
    case RECIPROCAL: EACH(CHANGE, (Element)1 / a) break; \
    case ROOT: EACH(BY_LANE, SQRT) break;
#define OF_INTEGERS OF_TWO(AND, a &, ) OF_TWO(OR, a |, ) OF_TWO(XOR, a ^, )

#define DEFINE_CHAIN(T, WIDTH, TARGET, OTHERS) \
    TARGET static void chain_##T##_##WIDTH(const Link *links, const Place *places, npy_intp rows, npy_intp bytes) { \
        typedef npy_##T Element; \
        typedef Element Vector __attribute__((vector_size(WIDTH))); \
        typedef Element Unaligned __attribute__((vector_size(WIDTH), aligned(1), may_alias)); \
        Unaligned *memory, *other; \
        Vector number; \
        EACH(DECLARE, Vector) \
        npy_intp offset = 0, row = 0, last = bytes - VECTORS * WIDTH; \
        for (const Link *link = links;;) { \
            if (link->take >= 0) { memory = STRIP_OF(link->take); EACH(CHANGE, memory[k]) } \
            switch (link->action) { \
                OF_TWO(ADD, a +, ) OF_TWO(MULTIPLY, a *, ) OF_TWO(SUBTRACT, a -, ) OF_TWO(SUBTRACT_FROM, , - a) \
                OF_THREE(ADD_PRODUCT, +) OF_THREE(SUBTRACT_PRODUCT, -) \
                case SQUARE: EACH(CHANGE, a * a) break; \
                case NEGATIVE: EACH(CHANGE, -a) break; \
                OTHERS \
                default: __builtin_unreachable(); \
            } \
            if (link++->put < 0) continue; \
            memory = STRIP_OF(link[-1].put); \
            EACH(TO_MEMORY, ) \
            if (!link[-1].is_last) continue; \
            link = links; \
            if (offset < last) offset = least(offset + VECTORS * WIDTH, last); \
            else if (++row < rows) offset = 0; \
            else return; \
        } \
    }

#define DEFINE_CHAINS(WIDTH, TARGET) \
    DEFINE_CHAIN(float, WIDTH, TARGET, OF_FLOATS(npy_uint32, __builtin_sqrtf)) \
    DEFINE_CHAIN(double, WIDTH, TARGET, OF_FLOATS(npy_uint64, __builtin_sqrt)) \
    DEFINE_CHAIN(uint8, WIDTH, TARGET, OF_INTEGERS) DEFINE_CHAIN(uint16, WIDTH, TARGET, OF_INTEGERS) \
    DEFINE_CHAIN(uint32, WIDTH, TARGET, OF_INTEGERS) DEFINE_CHAIN(uint64, WIDTH, TARGET, OF_INTEGERS) \
    static const Chains chains_##WIDTH = {8 * WIDTH, {chain_float_##WIDTH, chain_double_##WIDTH}, \
                                          {chain_uint8_##WIDTH, chain_uint16_##WIDTH, chain_uint32_##WIDTH, chain_uint64_##WIDTH}};

typedef struct {
    /* The bytes of a strip. */
    npy_intp strip;
    Chain floats[2], integers[4];
} Chains;

DEFINE_CHAINS(16, )
#ifdef __x86_64__
DEFINE_CHAINS(32, __attribute__((target("avx2"))))
DEFINE_CHAINS(64, __attribute__((target("avx512f,avx512bw,avx512dq"))))
#endif

/* For the edges and corners of an array of doubles. */
#undef VECTORS
#undef EACH
#define VECTORS 1
#define EACH(DO, HOW) DO(0, HOW)
#define chain_double_8 chain_of_one
DEFINE_CHAIN(double, 8, , OF_FLOATS(npy_uint64, __builtin_sqrt))
#undef VECTORS
#undef EACH
#define VECTORS 4
#define EACH(DO, HOW) DO(0, HOW) DO(1, HOW) DO(2, HOW) DO(3, HOW)
#define chain_double_16 chain_of_eight
DEFINE_CHAIN(double, 16, , OF_FLOATS(npy_uint64, __builtin_sqrt))

static const Chains *chains;

/* Use the widest vectors that the processor has, of at most so many bytes. */
static void choose_chains(int width) {
    chains = &chains_16;
#ifdef __x86_64__
    if (width >= 32 && __builtin_cpu_supports("avx2")) chains = &chains_32;
    if (width >= 64 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) chains = &chains_64;
#endif
}

/* NULL if a row is too short for any. */
static inline Chain chain_for(int type, int size, npy_intp columns) {
    if (columns * size < chains->strip) return type != NPY_DOUBLE ? NULL : columns >= 8 ? chain_of_eight : chain_of_one;
    return PyTypeNum_ISFLOAT(type) ? chains->floats[size == 8] : chains->integers[__builtin_ctz(size)];
}

/* The same operation with its operands swapped. */
static inline int swapped(int action) { return action == SUBTRACT || action == DIVIDE ? action + 1 : action; }
