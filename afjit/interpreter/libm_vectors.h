/* What the vector passes share: lanes, table look-ups and the test of rounding.

   A pass computes each result to about 63 bits. If glibc is within 0.5 + a ULP, and the pass is
   within b ULP before it rounds, then both give the nearest double wherever the pass's value is more
   than a + b ULP from a midpoint between doubles. That sum is the margin. Every other lane is
   rejected, and may hold anything and raise any flag.

   The files of glibc that are cited are in sysdeps/ieee754/dbl-64. */

#include <immintrin.h>

#define VECTOR static __attribute__((target("avx2,fma,bmi")))
#define INLINE VECTOR inline __attribute__((always_inline))

/* A pass is two or three short loops over a chunk. As one loop it would wait on its own latency. */
enum { LANES = 4, CHUNK = 128, ENTRIES = 256 };
#define EACH_VECTOR(n, count) for (int n = 0; n < (count) / LANES; n++)

typedef __m256d Vector;
typedef struct {
    Vector hi, lo;
} Sum;
typedef struct {
    _Alignas(16) double first;
    double second;
} Entry;

/* `count` is a multiple of LANES, and at most CHUNK. `accepted` gets a byte for each vector, with a
   bit for each lane. */
typedef void Pass(const double *x, const double *y, double *out, uint8_t *accepted, int count);

/* Adding this leaves the nearest whole number in the low bits. */
#define ROUNDER 0x1.8p52

/* Stretches what rounding dropped, so that it reaches half an ULP from within `margin` of it. */
#define STRETCH(margin) (0.5 / (0.5 - (margin)))

INLINE Vector all(double value) { return _mm256_set1_pd(value); }
INLINE __m256i all_bits(int64_t value) { return _mm256_set1_epi64x(value); }
INLINE __m256i to_bits(Vector a) { return _mm256_castpd_si256(a); }
INLINE Vector from_bits(__m256i a) { return _mm256_castsi256_pd(a); }
INLINE Vector load(const double *items, int n) { return _mm256_loadu_pd(items + n * LANES); }
INLINE void store(double *items, int n, Vector a) { _mm256_storeu_pd(items + n * LANES, a); }
INLINE Vector add_product(Vector c, Vector a, Vector b) { return _mm256_fmadd_pd(a, b, c); }
INLINE Vector sub_product(Vector c, Vector a, Vector b) { return _mm256_fnmadd_pd(a, b, c); }
INLINE Vector product_error(Vector a, Vector b, Vector ab) { return _mm256_fmsub_pd(a, b, ab); }
INLINE Vector magnitude(Vector a) { return _mm256_andnot_pd(all(-0.0), a); }
INLINE Vector both(Vector a, Vector b) { return _mm256_and_pd(a, b); }
INLINE Vector less(Vector a, Vector b) { return _mm256_cmp_pd(a, b, _CMP_LT_OQ); }
INLINE Vector equal(Vector a, Vector b) { return _mm256_cmp_pd(a, b, _CMP_EQ_OQ); }

/* Exact if `a` is the larger, or is a multiple of the last place of `b`. */
INLINE Sum sum(Vector a, Vector b) {
    Vector hi = a + b;
    return (Sum){hi, (a - hi) + b};
}

/* c + a b, to about 105 bits if that is within a factor of two of `c`, or `c` is zero. */
INLINE Sum sum_with_product(Vector c, Vector a, Vector b) {
    Vector hi = add_product(c, a, b);
    return (Sum){hi, add_product(c - hi, a, b)};
}

/* The lanes where `hi`, which is `hi + lo` rounded, would stay so if `lo` moved by the margin. */
INLINE Vector rounds_safely(Sum value, Vector stretch) {
    return equal(value.hi, add_product(value.hi, value.lo, stretch));
}

/* The entries numbered by the low byte of each lane. Gather instructions are slower than these loads
   on AMD's processors, and on Intel's with the microcode against Downfall. */
INLINE void look_up(const Entry *table, const Vector *keys, Vector *first, Vector *second) {
    const uint8_t *key = (const uint8_t *)keys;
#define ENTRY(lane) _mm_load_pd(&table[key[8 * lane]].first)
    Vector even = _mm256_insertf128_pd(_mm256_castpd128_pd256(ENTRY(0)), ENTRY(2), 1);
    Vector odd = _mm256_insertf128_pd(_mm256_castpd128_pd256(ENTRY(1)), ENTRY(3), 1);
#undef ENTRY
    *first = _mm256_unpacklo_pd(even, odd);
    *second = _mm256_unpackhi_pd(even, odd);
}
