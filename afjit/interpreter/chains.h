/* Chains: plain arithmetic, comparisons and choices on a strip of elements that stays in the processor's
   registers. Each of these operations is exact or correctly rounded, so the bits are those of NumPy's loops. */
#include <math.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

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

/* C's comparisons raise a flag for a NaN, and the chain is then repeated. Those for wide vectors do not. */
#define AS_SIGNED(a, b, OP, PREDICATE) ((Mask)(a) OP (Mask)(b))
#define AS_FLOATS_16(a, b, OP, PREDICATE) (Mask)((a) OP (b))
#define AS_FLOATS_32(a, b, OP, PREDICATE) \
    (sizeof(Element) == 8 ? (Mask)_mm256_cmp_pd((__m256d)(a), (__m256d)(b), PREDICATE) : (Mask)_mm256_cmp_ps((__m256)(a), (__m256)(b), PREDICATE))
#define AS_FLOATS_64(a, b, OP, PREDICATE) \
    (sizeof(Element) == 8 ? (Mask)_mm512_movm_epi64(_mm512_cmp_pd_mask((__m512d)(a), (__m512d)(b), PREDICATE)) \
                          : (Mask)_mm512_movm_epi32(_mm512_cmp_ps_mask((__m512)(a), (__m512)(b), PREDICATE)))

#define BLEND(mask, yes, no) ({ Mask m = mask; (Vector)((m & (Mask)(yes)) | (~m & (Mask)(no))); })
#define TESTED(b, TEST, OP, PREDICATE) (Vector)TEST(a, b, OP, PREDICATE)
#define EXTREME(b, TEST, OP, PREDICATE) BLEND(TEST(a, b, OP, PREDICATE) | TEST(a, a, !=, _CMP_NEQ_UQ), a, b)
#define BY_TEST(ACTION, HOW, ...) \
    case ACTION: memory = STRIP_OF(link->operand); EACH(CHANGE, HOW((Vector)memory[k], __VA_ARGS__)) break; \
    case ACTION + BY_NUMBER: number = NUMBER_OF(link->operand); EACH(CHANGE, HOW(number, __VA_ARGS__)) break;
#define FROM_FLAGS(n, UNUSED) { \
        npy_uint64 word = 0; \
        Mask own; \
        memcpy(&word, flags + n * sizeof(Vector) / 8, sizeof(Vector) / 8); \
        for (unsigned lane = 0; lane < sizeof(Vector) / 8; lane++) own[lane] = 0xffULL << 8 * lane; \
        strip##n = (Vector)((own & (__typeof__(own[0]))word) != 0); \
    }

/* A switch of their own, so that arithmetic is found in fewer branches. */
#define CHOICES(TEST) \
    switch (link->action) { \
        BY_TEST(MAXIMUM, EXTREME, TEST, >, _CMP_GT_OQ) BY_TEST(KEEPING_MAXIMUM, EXTREME, TEST, >=, _CMP_GE_OQ) \
        BY_TEST(MINIMUM, EXTREME, TEST, <, _CMP_LT_OQ) BY_TEST(KEEPING_MINIMUM, EXTREME, TEST, <=, _CMP_LE_OQ) \
        BY_TEST(LESS, TESTED, TEST, <, _CMP_LT_OQ) BY_TEST(GREATER, TESTED, TEST, >, _CMP_GT_OQ) \
        BY_TEST(AT_MOST, TESTED, TEST, <=, _CMP_LE_OQ) BY_TEST(AT_LEAST, TESTED, TEST, >=, _CMP_GE_OQ) \
        BY_TEST(EQUAL, TESTED, TEST, ==, _CMP_EQ_OQ) BY_TEST(UNEQUAL, TESTED, TEST, !=, _CMP_NEQ_UQ) \
        case BOTH: memory = STRIP_OF(link->operand); EACH(CHANGE, (Vector)((Mask)a & (Mask)memory[k])) break; \
        case EITHER: memory = STRIP_OF(link->operand); EACH(CHANGE, (Vector)((Mask)a | (Mask)memory[k])) break; \
        case NEITHER: EACH(CHANGE, (Vector)~(Mask)a) break; \
        case SELECT: memory = STRIP_OF(link->operand), other = STRIP_OF(link->factor); EACH(CHANGE, BLEND((Mask)a, memory[k], other[k])) break; \
        case FLAGS: if (sizeof(Element) == 8) { \
            const char *flags = places[link->operand].data + row * places[link->operand].pitch + offset / 8; \
            EACH(FROM_FLAGS, ) \
        } break; \
        default: __builtin_unreachable(); \
    }

#define DEFINE_CHAIN(T, WIDTH, TARGET, OTHERS, TEST) \
    TARGET static void chain_##T##_##WIDTH(const Link *links, const Place *places, npy_intp rows, npy_intp bytes) { \
        typedef npy_##T Element; \
        typedef Element Vector __attribute__((vector_size(WIDTH))); \
        typedef Element Unaligned __attribute__((vector_size(WIDTH), aligned(1), may_alias)); \
        typedef __typeof__((Vector){0} < (Vector){0}) Mask; \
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
                default: CHOICES(TEST) \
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
    DEFINE_CHAIN(float, WIDTH, TARGET, OF_FLOATS(npy_uint32, __builtin_sqrtf), AS_FLOATS_##WIDTH) \
    DEFINE_CHAIN(double, WIDTH, TARGET, OF_FLOATS(npy_uint64, __builtin_sqrt), AS_FLOATS_##WIDTH) \
    DEFINE_CHAIN(uint8, WIDTH, TARGET, OF_INTEGERS, AS_SIGNED) DEFINE_CHAIN(uint16, WIDTH, TARGET, OF_INTEGERS, AS_SIGNED) \
    DEFINE_CHAIN(uint32, WIDTH, TARGET, OF_INTEGERS, AS_SIGNED) DEFINE_CHAIN(uint64, WIDTH, TARGET, OF_INTEGERS, AS_SIGNED) \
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
DEFINE_CHAIN(double, 8, , OF_FLOATS(npy_uint64, __builtin_sqrt), AS_FLOATS_16)
#undef VECTORS
#undef EACH
#define VECTORS 4
#define EACH(DO, HOW) DO(0, HOW) DO(1, HOW) DO(2, HOW) DO(3, HOW)
#define chain_double_16 chain_of_eight
DEFINE_CHAIN(double, 16, , OF_FLOATS(npy_uint64, __builtin_sqrt), AS_FLOATS_16)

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
static inline int swapped(int action) {
    return action == SUBTRACT || action == DIVIDE ? action + 1 : action >= MAXIMUM && action <= AT_LEAST ? action ^ 1 : action;
}

static inline int gives_mask(int action) { return action >= LESS && action <= NEITHER; }
