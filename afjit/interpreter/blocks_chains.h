/* Chains: plain float arithmetic on a strip of elements that stays in the processor's registers.
   Each of these operations is correctly rounded, so the bits are those of NumPy's loops. */

#include <math.h>

/* A link changes the strip, by an operand that is in memory or, with BY_NUMBER added, in the link. */
enum { END, TAKE, ADD, MULTIPLY, SUBTRACT, SUBTRACT_FROM, DIVIDE, DIVIDE_INTO, BY_NUMBER = 7 };
enum { PUT = 2 * BY_NUMBER + 1, SQUARE, NEGATIVE, ABSOLUTE, ROOT, RECIPROCAL };
enum { WIDEST_STRIP = 512 };

typedef struct {
    /* The operand's instruction, or -1. */
    int action, value;
    /* All ones if the operand has a whole block, and zero if it has only the present strip. */
    npy_intp moves;
    double number;
} Link;

/* Follows the links for each strip in so many bytes. `places` has the address of each value. */
typedef void (*Chain)(const Link *links, char *const *places, npy_intp bytes);

#define EACH(DO, HOW) DO(0, HOW) DO(1, HOW) DO(2, HOW) DO(3, HOW) DO(4, HOW) DO(5, HOW) DO(6, HOW) DO(7, HOW)
#define DECLARE(n, V) V strip##n = {0};
#define WITH_MEMORY(n, HOW) { Vector a = strip##n, b = memory[n]; (void)a, (void)b, strip##n = HOW; }
#define WITH_NUMBER(n, HOW) { Vector a = strip##n, b = number; (void)a, (void)b, strip##n = HOW; }
#define TO_MEMORY(n, UNUSED) memory[n] = strip##n;
#define BY_LANE(n, FUNCTION) \
    { Vector a = strip##n, b; for (unsigned lane = 0; lane < sizeof(a) / sizeof(Element); lane++) b[lane] = FUNCTION(a[lane]); strip##n = b; }
#define OF_TWO(ACTION, HOW) \
    case ACTION: memory = OPERAND; EACH(WITH_MEMORY, HOW) continue; \
    case ACTION + BY_NUMBER: number = (Element)link->number - (Vector){0}; EACH(WITH_NUMBER, HOW) continue;
#define OPERAND (Unaligned *)(places[link->value] + (offset & link->moves))

#define DEFINE_CHAIN(NAME, T, BITS, SQRT, WIDTH, TARGET) \
    TARGET static void NAME(const Link *links, char *const *places, npy_intp bytes) { \
        typedef T Vector __attribute__((vector_size(WIDTH))); \
        typedef BITS Bits __attribute__((vector_size(WIDTH))); \
        typedef T Unaligned __attribute__((vector_size(WIDTH), aligned(4), may_alias)); \
        typedef T Element; \
        Unaligned *memory; \
        Vector number = {0}; \
        EACH(DECLARE, Vector) \
        npy_intp offset = 0; \
        for (const Link *link = links;; link++) switch (link->action) { \
            OF_TWO(TAKE, b) OF_TWO(ADD, a + b) OF_TWO(MULTIPLY, a * b) OF_TWO(SUBTRACT, a - b) \
            OF_TWO(SUBTRACT_FROM, b - a) OF_TWO(DIVIDE, a / b) OF_TWO(DIVIDE_INTO, b / a) \
            case PUT: memory = OPERAND; EACH(TO_MEMORY, ) continue; \
            case SQUARE: EACH(WITH_NUMBER, a * a) continue; \
            case NEGATIVE: EACH(WITH_NUMBER, -a) continue; \
            case ABSOLUTE: EACH(WITH_NUMBER, (Vector)((Bits)a << 1 >> 1)) continue; \
            case RECIPROCAL: EACH(WITH_NUMBER, (T)1 / a) continue; \
            case ROOT: EACH(BY_LANE, SQRT) continue; \
            case END: if ((offset += 8 * WIDTH) >= bytes) return; link = links - 1; continue; \
            default: __builtin_unreachable(); \
        } \
    }
#define DEFINE_CHAINS(WIDTH, TARGET) \
    DEFINE_CHAIN(floats_##WIDTH, float, npy_uint32, __builtin_sqrtf, WIDTH, TARGET) \
    DEFINE_CHAIN(doubles_##WIDTH, double, npy_uint64, __builtin_sqrt, WIDTH, TARGET)

DEFINE_CHAINS(16, )
#ifdef __x86_64__
DEFINE_CHAINS(32, __attribute__((target("avx2"))))
DEFINE_CHAINS(64, __attribute__((target("avx512f"))))
#endif

/* The bytes of a strip, and the chains for floats and for doubles. */
static struct { npy_intp strip; Chain of[2]; } chains;

/* Use the widest vectors that the processor has, of at most so many bytes. */
static void choose_chains(int width) {
    chains.strip = 8 * 16, chains.of[0] = floats_16, chains.of[1] = doubles_16;
#ifdef __x86_64__
    if (width >= 32 && __builtin_cpu_supports("avx2"))
        chains.strip = 8 * 32, chains.of[0] = floats_32, chains.of[1] = doubles_32;
    if (width >= 64 && __builtin_cpu_supports("avx512f"))
        chains.strip = 8 * 64, chains.of[0] = floats_64, chains.of[1] = doubles_64;
#endif
}

/* A link whose operand is a number. Dividing by a power of two is multiplying by its inverse. */
static Link link_by_number(int action, double number) {
    int exponent;
    if (action == DIVIDE && fabs(frexp(number, &exponent)) == 0.5 && abs(exponent) < 100)
        action = MULTIPLY, number = 1 / number;
    return (Link){action + BY_NUMBER, -1, 0, number};
}

/* The same operation with its operands swapped. */
static inline int swapped(int action) { return action == SUBTRACT || action == DIVIDE ? action + 1 : action; }
