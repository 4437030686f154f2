/* Loops that give the bits of NumPy's own in a fraction of the time. */
#include "interpreter/codes.h"

#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
#define FUSED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), optimize("O3")))
#else
#define FUSED WIDE
#endif

/* Where the processor has no fused product, the C library's is far slower than NumPy's remainder. */
static int has_fused_product(void) {
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
    return __builtin_cpu_supports("x86-64-v3");
#elif defined(__FP_FAST_FMA) || defined(__aarch64__)
    return 1;
#else
    return 0;
#endif
}

/* `remainder` by one positive number. The quotient is right or one too high, and the fused product is
   then exact. */
#define DEFINE_REMAINDER(T, FMA, TRUNC, FABS, LIMIT) \
    FUSED static int remainder_##T(char *from, char *by, char *to, npy_intp count) { \
        T *restrict dividends = (T *)from, *restrict results = (T *)to, divisor = *(T *)by; \
        int unusual = 0; \
        if (!(divisor > 1 / LIMIT && divisor < LIMIT)) return 0; \
        for (npy_intp n = 0; n < count; n++) { \
            T size = FABS(dividends[n]), whole = TRUNC(size / divisor); \
            whole -= FMA(-whole, divisor, size) < 0; \
            T rest = FMA(-whole, divisor, size), turned = divisor - rest; \
            unusual |= !(whole < LIMIT); \
            results[n] = (dividends[n] < 0) & (rest != 0) ? turned : rest; \
        } \
        return !unusual; \
    }
DEFINE_REMAINDER(float, __builtin_fmaf, __builtin_truncf, __builtin_fabsf, 0x1p22f)
DEFINE_REMAINDER(double, __builtin_fma, __builtin_trunc, __builtin_fabs, 0x1p51)

/* The same for int64, through doubles, which hold such small numbers exactly. */
FUSED static int remainder_long(char *from, char *by, char *to, npy_intp count) {
    npy_int64 *restrict dividends = (npy_int64 *)from, *restrict results = (npy_int64 *)to, divisor = *(npy_int64 *)by;
    npy_uint64 sizes = 0;
    if (divisor <= 0 || divisor >> 50) return 0;
    for (npy_intp n = 0; n < count; n++) sizes |= (npy_uint64)dividends[n] + (1ULL << 50);
    if (sizes >> 51) return 0;
    double inverse = 1.0 / divisor;
    for (npy_intp n = 0; n < count; n++) {
        npy_int64 rest = dividends[n] - (npy_int64)__builtin_rint(dividends[n] * inverse) * divisor;
        results[n] = rest < 0 ? rest + divisor : rest;
    }
    return 1;
}

/* A sum of up to 128 elements in NumPy's order, which keeps eight running totals. */
#define SHORT_SUM(T, LENGTH) \
    T sum = 0; \
    npy_intp n = 0; \
    if (LENGTH >= 8) { \
        Four low = *(Four *)values, high = *(Four *)(values + 4); \
        for (n = 8; n + 8 <= LENGTH; n += 8) low += *(Four *)(values + n), high += *(Four *)(values + n + 4); \
        sum = ((low[0] + low[1]) + (low[2] + low[3])) + ((high[0] + high[1]) + (high[2] + high[3])); \
    } \
    _Pragma("GCC unroll 7") for (int rest = 0; rest < 7; rest++) if (rest < LENGTH % 8) sum += values[n + rest];
#define SUM_EACH_ROW(T, LENGTH) \
    for (npy_intp row = 0; row < count; row++, values += LENGTH) { \
        SHORT_SUM(T, LENGTH) \
        sums[row] = 0 + sum; \
    }
/* A longer row is cut in two, again and again. `rights` has the lengths of the halves to come. */
#define SUM_EACH_LONG_ROW(T) \
    for (npy_intp row = 0, own = length, depth = 0, rights[64]; row < count;) { \
        for (; own > LONGEST_SHORT_ROW; own -= rights[depth++]) rights[depth] = own - (own / 2 - own / 2 % 8); \
        SHORT_SUM(T, own) \
        for (values += own; depth && !rights[depth - 1];) sum = lefts[--depth] + sum; \
        if (depth) lefts[depth - 1] = sum, own = rights[depth - 1], rights[depth - 1] = 0; \
        else sums[row++] = 0 + sum, own = length; \
    }
#define DEFINE_ROW_SUMS(T) \
    WIDE static void sum_rows_##T(char *totals, char *rows, npy_intp count, npy_intp length) { \
        typedef T Four __attribute__((vector_size(4 * sizeof(T)), aligned(4), may_alias)); \
        T *restrict sums = (T *)totals, *restrict values = (T *)rows, lefts[64]; \
        if (length > LONGEST_SHORT_ROW) SUM_EACH_LONG_ROW(T) else switch (length) { \
        case 2: SUM_EACH_ROW(T, 2) break; \
        case 3: SUM_EACH_ROW(T, 3) break; \
        case 4: SUM_EACH_ROW(T, 4) break; \
        default: SUM_EACH_ROW(T, length) \
        } \
    }
DEFINE_ROW_SUMS(float)
DEFINE_ROW_SUMS(double)
DEFINE_ROW_SUMS(npy_uint64)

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

/* Each total is the one that lies `inner` places before it, combined with its own value. */
#define DEFINE_SCAN(NAME, T, OP) \
    WIDE static void NAME##_##T(char *totals, char *given, npy_intp count, npy_intp inner) { \
        T *out = (T *)totals, *restrict values = (T *)given, total = out[-inner]; \
        if (inner == 1) for (npy_intp n = 0; n < count; n++) out[n] = total = total OP values[n]; \
        else for (npy_intp n = 0; n < count; n++) out[n] = out[n - inner] OP values[n]; \
    }
DEFINE_SCAN(sums, float, +)
DEFINE_SCAN(sums, double, +)
DEFINE_SCAN(sums, npy_uint64, +)
DEFINE_SCAN(products, float, *)
DEFINE_SCAN(products, double, *)

/* One more candidate, at `place`, for each of `count` extremes. They lie `step` elements apart. As
   in NumPy, the first NaN wins. */
#define DEFINE_PICK(NAME, T, LOSES) \
    WIDE static void NAME##_##T(char *extremes, npy_int64 *restrict places, char *given, npy_intp count, npy_intp step, npy_int64 place) { \
        T *restrict best = (T *)extremes, *restrict values = (T *)given; \
        for (npy_intp n = 0; n < count; n++) { \
            T value = values[n * step], old = best[n]; \
            npy_int64 old_place = places[n]; \
            int wins = (place == 0) | (!(value LOSES old) & (old == old)); \
            best[n] = wins ? value : old, places[n] = wins ? place : old_place; \
        } \
    }
DEFINE_PICK(least, float, >=)
DEFINE_PICK(least, double, >=)
DEFINE_PICK(greatest, float, <=)
DEFINE_PICK(greatest, double, <=)
