/* log(x) = k log(2) - log(c) + log(1 + r), where x = 2^k z, z is between 0.7 and 1.42, and
   r = z c - 1. The table's c has nine bits, so that r is exact, and |r| < 0.003. */

/* glibc: "0.519 ULP (0.520 ULP without fma)" where the result is beyond 1/16, and "around 0.507 ULP"
   nearer zero, e_log.c. Here: 0.001 and 0.008, from rounding r^2 and cutting the series. */
#define LOG_MARGIN (0.020 + 0.002)

/* The bits of the least z. They put 1 inside an interval, so that nothing cancels near it. */
#define INTERVAL_BITS 44
#define LEAST_Z (0x3ff0000000000000 - (150LL << INTERVAL_BITS) - (1LL << (INTERVAL_BITS - 1)))

/* Multiples of 2^-42, so that k log(2) - log(c) is exact in its high part. */
#define COARSE(value) (((value) + 0x1.8p10) - 0x1.8p10)

/* c, in an entry's first half; and -log(c) to 69 bits. */
static Entry reciprocals[ENTRIES], logarithms[ENTRIES];

static void fill_log_table(void) {
    for (int j = 0; j < ENTRIES; j++) {
        int64_t bits = LEAST_Z + ((2LL * j + 1) << (INTERVAL_BITS - 1));
        double middle;
        memcpy(&middle, &bits, sizeof middle);
        double grid = middle < 1 ? 256 : 512;
        /* The interval below 1's is nearly a tie, and c = 1 keeps r^2 small beside its results. */
        double c = 1 + rint((1 / middle - 1) * grid - 0.002) / grid;
        /* -log(c) = 2 atanh(s). Only the first term needs more bits than a long double has. */
        long double s = (1.0L - c) / (1 + c), rest = 0;
        double hi = COARSE((double)s);
        for (int n = 29; n > 1; n -= 2) rest = (rest + 1.0L / n) * (s * s);
        long double lo = ((1.0L - c) - hi * (1.0L + c)) / (1 + c), total = hi + rest * s;
        double coarse = COARSE((double)total);
        reciprocals[j].first = c;
        logarithms[j] = (Entry){2 * coarse, 2 * (((hi - coarse) + rest * s) + lo)};
    }
}

INLINE Vector is_positive_normal(Vector x) {
    /* The sum turns the range into the lowest of the signed integers. */
    __m256i moved = _mm256_add_epi64(to_bits(x), all_bits(0x7ff0000000000000));
    return from_bits(_mm256_cmpgt_epi64(all_bits(-0x0020000000000000), moved));
}

/* The low byte numbers the interval, and the bits above it are k + 1024. */
INLINE Vector log_key(Vector x) {
    __m256i offset = _mm256_add_epi64(to_bits(x), all_bits((1024LL << 52) - LEAST_Z));
    return from_bits(_mm256_srli_epi64(offset, INTERVAL_BITS));
}

/* Gives r, and in `linear` the logarithm without the terms in r^2 and above. */
INLINE Vector reduce_for_log(Vector x, const Vector *key, Sum *linear) {
    Vector c, unused, hi, lo;
    look_up(reciprocals, key, &c, &unused);
    look_up(logarithms, key, &hi, &lo);
    __m256i biased = _mm256_srli_epi64(to_bits(*key), 8);
    __m256i exponent = _mm256_slli_epi64(_mm256_sub_epi64(biased, all_bits(1024)), 52);
    Vector z = from_bits(_mm256_sub_epi64(to_bits(x), exponent));
    Vector k = _mm256_or_pd(from_bits(biased), all(0x1p52)) - all(0x1p52 + 1024);
    Vector r = add_product(all(-1), z, c);
    *linear = sum(add_product(hi, k, all(COARSE(LOG_2_HI))), r);
    linear->lo += add_product(lo, k, all(LOG_2_HI - COARSE(LOG_2_HI) + LOG_2_LO));
    return r;
}

VECTOR void log_pass(const double *x, const double *y, double *out, uint8_t *accepted, int count) {
    Vector keys[CHUNK / LANES], reduced[CHUNK / LANES];
    Sum linear[CHUNK / LANES];
    EACH_VECTOR(n, count) keys[n] = log_key(load(x, n));
    EACH_VECTOR(n, count) reduced[n] = reduce_for_log(load(x, n), keys + n, linear + n);
    EACH_VECTOR(n, count) {
        Vector r = reduced[n], square = r * r;
        Vector series = add_product(add_product(all(-1.0 / 4), r, all(1.0 / 5)), square,
                                    add_product(all(-1.0 / 6), r, all(1.0 / 7)));
        series = add_product(add_product(all(-1.0 / 2), r, all(1.0 / 3)), square, series);
        Sum value = sum(linear[n].hi, add_product(linear[n].lo, square, series));
        store(out, n, value.hi);
        Vector safe = rounds_safely(value, all(STRETCH(LOG_MARGIN)));
        accepted[n] = _mm256_movemask_pd(both(safe, is_positive_normal(load(x, n))));
    }
}

/* The logarithm to 68 bits, from what `reduce_for_log` gives. */
INLINE Sum finish_long_log(Vector r, Sum linear) {
    Vector square = r * r;
    Vector series = add_product(add_product(all(1.0 / 5), r, all(-1.0 / 6)), square,
                                add_product(all(1.0 / 7), r, all(-1.0 / 8)));
    series = add_product(add_product(all(1.0 / 3), r, all(-1.0 / 4)), square, series);
    Sum quadratic = sum_with_product(linear.hi, r * all(-0.5), r);
    return sum(quadratic.hi, add_product(quadratic.lo + linear.lo, square * r, series));
}
