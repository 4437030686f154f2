/* x^y: by repeated products where y is one whole number, and as exp(y log(x)) otherwise.

   glibc: "Worst-case error: 0.54 ULP (~= ulperr_exp + 1024*Ln2*relerr_log*2^53)", e_pow.c, where
   ulperr_exp is 0.511 and relerr_log is 1.5 * 2^-68 without fma. 1024*Ln2 is the greatest |y log(x)|,
   so the margins here grow with that, and are small for results of ordinary size. */

/* Here: that of exp, and one more rounding of r. */
#define POWER_MARGIN (EXP_MARGIN + 0.001)
/* For each unit of |y log(x)|. The logarithm here is within 1.5 * 2^-68 as well. */
#define POWER_MARGIN_SLOPE (2 * 1.5 * 0x1p-15)

/* Products are exact to 80 bits. This allows for the sizes that `finish_whole` rounds down. */
#define WHOLE_MARGIN (0.011 + 0.001)
enum { GREATEST_WHOLE = 1024 };

/* Inlined for constant `y_step` and `log_step`, each 0 or 1. */
INLINE void exp_of_product(const Sum *logs, int log_step, const double *y, int y_step, double *out,
                           uint8_t *accepted, int count) {
    /* STRETCH is convex, so its chord lies above it. */
    const double least = STRETCH(POWER_MARGIN);
    const double slope = (STRETCH(POWER_MARGIN + EXP_LIMIT * POWER_MARGIN_SLOPE) - least) / EXP_LIMIT;
    Vector r[CHUNK / LANES], keys[CHUNK / LANES], sizes[CHUNK / LANES], safe;
    EACH_VECTOR(n, count) {
        Sum logarithm = logs[n * log_step];
        Vector factor = y_step ? load(y, n) : all(*y), hi = factor * logarithm.hi;
        Vector lo = add_product(product_error(factor, logarithm.hi, hi), factor, logarithm.lo);
        r[n] = reduce_for_exp(hi, keys + n) + lo;
        sizes[n] = magnitude(hi);
    }
    EACH_VECTOR(n, count) {
        store(out, n, finish_exp(r[n], keys + n, add_product(all(least), sizes[n], all(slope)), &safe));
        accepted[n] = _mm256_movemask_pd(both(safe, less(sizes[n], all(EXP_LIMIT))));
    }
}

/* NaN, which is rejected later, for a base that is not positive and normal. */
VECTOR void long_logs(const double *x, Sum *logs, int count) {
    Vector keys[CHUNK / LANES], r[CHUNK / LANES];
    EACH_VECTOR(n, count) keys[n] = log_key(load(x, n));
    EACH_VECTOR(n, count) r[n] = reduce_for_log(load(x, n), keys + n, logs + n);
    EACH_VECTOR(n, count) {
        Sum value = finish_long_log(r[n], logs[n]);
        value.hi = _mm256_or_pd(value.hi, _mm256_andnot_pd(is_positive_normal(load(x, n)), all(NAN)));
        logs[n] = value;
    }
}

/* Fields are often zero in much of their domain, and a positive power of zero is exact. */
INLINE void accept_zeros(const double *x, double exponent, double *out, uint8_t *accepted, int count) {
    if (exponent <= 0 || exponent > GREATEST_WHOLE) return;
    Vector sign = all(exponent == floor(exponent) && (int)exponent % 2 ? -0.0 : 0.0);
    EACH_VECTOR(n, count) {
        Vector is_zero = equal(load(x, n), all(0));
        store(out, n, _mm256_blendv_pd(load(out, n), both(load(x, n), sign), is_zero));
        accepted[n] |= _mm256_movemask_pd(is_zero);
    }
}

VECTOR void power_pass(const double *x, const double *y, double *out, uint8_t *accepted, int count) {
    Sum logs[CHUNK / LANES];
    long_logs(x, logs, count);
    exp_of_product(logs, 1, y, 1, out, accepted, count);
}

VECTOR void one_exponent_pass(const double *x, const double *y, double *out, uint8_t *accepted, int count) {
    Sum logs[CHUNK / LANES];
    long_logs(x, logs, count);
    exp_of_product(logs, 1, y, 0, out, accepted, count);
    accept_zeros(x, *y, out, accepted, count);
}

VECTOR void one_base_pass(const double *x, const double *y, double *out, uint8_t *accepted, int count) {
    Sum logarithm;
    long_logs((double[LANES]){*x, *x, *x, *x}, &logarithm, LANES);
    exp_of_product(&logarithm, 0, y, 1, out, accepted, count);
}

INLINE Sum exact_square(Vector x) { return (Sum){x * x, product_error(x, x, x * x)}; }

INLINE Sum squared(Sum a) {
    Sum square = exact_square(a.hi);
    return (Sum){square.hi, add_product(square.lo, a.hi + a.hi, a.lo)};
}

INLINE Sum times(Sum a, Vector x) {
    Vector hi = a.hi * x;
    return (Sum){hi, add_product(product_error(a.hi, x, hi), a.lo, x)};
}

INLINE Sum reciprocal(Sum a) {
    Vector hi = all(1) / a.hi;
    return (Sum){hi, hi * sub_product(sub_product(all(1), hi, a.hi), hi, a.lo)};
}

/* Stores a power, and gives the lanes that are accepted. */
INLINE int finish_whole(Sum power, double *out, int n) {
    Sum value = sum(power.hi, power.lo);
    store(out, n, value.hi);
    /* |log2| of the result, less at most 0.09, in units of 2^-52. */
    __m256i size = _mm256_abs_epi32(_mm256_sub_epi32(to_bits(magnitude(power.hi)), to_bits(all(1))));
    /* glibc's margin needs under 2^-13 more of STRETCH for each unit of that. */
    __m256i stretch = _mm256_add_epi64(to_bits(all(STRETCH(WHOLE_MARGIN))), _mm256_srli_epi64(size, 13));
    /* Every product lies between x and the result, so within this no low part has underflowed. */
    Vector plain = from_bits(_mm256_cmpgt_epi64(all_bits(900LL << 52), size));
    return _mm256_movemask_pd(both(rounds_safely(value, from_bits(stretch)), plain));
}

/* For a whole exponent from 2 to GREATEST_WHOLE in size. */
VECTOR void whole_pass(const double *x, const double *y, double *out, uint8_t *accepted, int count) {
    const int exponent = *y, size = abs(exponent);
#define FINISH(power) EACH_VECTOR(n, count) accepted[n] = finish_whole(power, out, n)
    if (exponent == 3) FINISH(times(exact_square(load(x, n)), load(x, n)));
    else if (exponent == 4) FINISH(squared(exact_square(load(x, n))));
    else if (exponent == 5) FINISH(times(squared(exact_square(load(x, n))), load(x, n)));
    else if (exponent == -2) FINISH(reciprocal(exact_square(load(x, n))));
    else {
        Sum powers[CHUNK / LANES];
        int bit = 1 << (30 - __builtin_clz(size));
        if (size & bit) EACH_VECTOR(n, count) powers[n] = times(exact_square(load(x, n)), load(x, n));
        else EACH_VECTOR(n, count) powers[n] = exact_square(load(x, n));
        while (bit >>= 1) {
            if (size & bit) EACH_VECTOR(n, count) powers[n] = times(squared(powers[n]), load(x, n));
            else EACH_VECTOR(n, count) powers[n] = squared(powers[n]);
        }
        if (exponent < 0) FINISH(reciprocal(powers[n]));
        else FINISH(powers[n]);
    }
#undef FINISH
    accept_zeros(x, *y, out, accepted, count);
}

/* NULL for the exponents that some release of NumPy computes without pow, and for those that are not
   finite, which are told by their bits because comparing a NaN can raise a flag. */
static Pass *pass_for_exponent(const double *y) {
    uint64_t bits;
    memcpy(&bits, y, sizeof bits);
    if ((bits >> 52 & 0x7ff) == 0x7ff) return NULL;
    if (*y == -1 || *y == 0 || *y == 0.5 || *y == 1 || *y == 2) return NULL;
    return fabs(*y) <= GREATEST_WHOLE && *y == floor(*y) ? whole_pass : one_exponent_pass;
}
