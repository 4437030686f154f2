/* exp(x) = 2^(k / 256) exp(r), with |r| <= log(2) / 512. */

/* glibc: "ulp error: 0.509 (0.511 without fma)", e_exp_data.c. Here: 0.001 for the table, and 0.001
   for each rounding of r, of the series and of the table's error added to it. */
#define EXP_MARGIN (0.011 + 0.004)

/* Within this, a result is normal and finite. */
#define EXP_LIMIT 708.0

#define LOG_2_HI 0x1.62e42fefa39efp-1
#define LOG_2_LO 0x1.abc9e3b39803fp-56

/* 2^(j / 256) as a double, and what that lacks as a fraction of it. */
static Entry powers_of_two[ENTRIES];

static void fill_exp_table(void) {
    for (int j = 0; j < ENTRIES; j++) {
        long double value = exp2l((long double)j / ENTRIES);
        double rounded = value;
        powers_of_two[j] = (Entry){rounded, (value - rounded) / rounded};
    }
}

/* Gives r, and k in the low bits of `key`. The first product cancels exactly. */
INLINE Vector reduce_for_exp(Vector x, Vector *key) {
    *key = add_product(all(ROUNDER), x, all(ENTRIES / LOG_2_HI));
    Vector k = *key - all(ROUNDER);
    return sub_product(sub_product(x, k, all(LOG_2_HI / ENTRIES)), k, all(LOG_2_LO / ENTRIES));
}

INLINE Vector finish_exp(Vector r, const Vector *key, Vector stretch, Vector *safe) {
    Vector power, lack, square = r * r;
    look_up(powers_of_two, key, &power, &lack);
    Vector series = add_product(add_product(all(1.0 / 2), r, all(1.0 / 6)), square,
                                add_product(all(1.0 / 24), r, all(1.0 / 120)));
    Sum value = sum_with_product(power, power, r + add_product(lack, square, series));
    *safe = rounds_safely(value, stretch);
    __m256i exponent = _mm256_slli_epi64(_mm256_srli_epi64(to_bits(*key), 8), 52);
    return from_bits(_mm256_add_epi64(to_bits(value.hi), exponent));
}

VECTOR void exp_pass(const double *x, const double *y, double *out, uint8_t *accepted, int count) {
    Vector r[CHUNK / LANES], keys[CHUNK / LANES], safe;
    EACH_VECTOR(n, count) r[n] = reduce_for_exp(load(x, n), keys + n);
    EACH_VECTOR(n, count) {
        store(out, n, finish_exp(r[n], keys + n, all(STRETCH(EXP_MARGIN)), &safe));
        accepted[n] = _mm256_movemask_pd(both(safe, less(magnitude(load(x, n)), all(EXP_LIMIT))));
    }
}
