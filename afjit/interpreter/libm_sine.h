/* sin(a + r) = sin(a) cos(r) + cos(a) sin(r), where a = k pi / 128 and |r| <= pi / 256. A cosine is
   the sine a quarter of a turn on. */

/* glibc: "~0.55 ULP", s_sin.c. Its branches there are marked 0.501 to 0.518, but for one use of
   do_sin that is marked 0.548. That error is made of roundings of terms below the step of its table,
   so it does not grow with the result: it is greatest from 1/8, where the table starts, to 1/4, and
   half as many ULP in the next binade. Here: 0.004, nearly all from the table. */
#define SINE_MARGIN (0.025 + 0.004)
#define SINE_MARGIN_FROM_AN_EIGHTH (0.050 + 0.004)

/* Below 105414350, where glibc turns to a reduction that states no bound. */
#define SINE_LIMIT 1e8

#define PI_HI 0x1.921fb54442d18p1
#define PI_LO 0x1.1a62633145c07p-53
enum { HALF_TURN = ENTRIES / 2, QUARTER_TURN = ENTRIES / 4 };

/* sin(j pi / 128) in two parts, for a turn and a half, so that an index may be two quarters on. */
static Entry sines[ENTRIES + HALF_TURN];

static void fill_sine_table(void) {
    const long double step = ((long double)PI_HI + PI_LO) / HALF_TURN;
    for (int j = 0; j <= QUARTER_TURN; j++) {
        long double value = j <= QUARTER_TURN / 2 ? sinl(j * step) : cosl((QUARTER_TURN - j) * step);
        double hi = value, lo = value - hi;
        sines[HALF_TURN + j] = sines[ENTRIES - j] = (Entry){-hi, -lo};
        sines[j] = sines[HALF_TURN - j] = (Entry){hi, lo};
    }
    memcpy(sines + ENTRIES, sines, HALF_TURN * sizeof(Entry));
}

INLINE void sines_from(const Entry *table, const double *x, double *out, uint8_t *accepted, int count) {
    Vector keys[CHUNK / LANES];
    Sum reduced[CHUNK / LANES], values[CHUNK / LANES];
    EACH_VECTOR(n, count) {
        keys[n] = add_product(all(ROUNDER), load(x, n), all(HALF_TURN / PI_HI));
        Vector k = keys[n] - all(ROUNDER), exact = sub_product(load(x, n), k, all(PI_HI / HALF_TURN));
        reduced[n] = sum_with_product(exact, k, all(-PI_LO / HALF_TURN));
    }
    EACH_VECTOR(n, count) {
        Sum sine, cosine;
        look_up(table, keys + n, &sine.hi, &sine.lo);
        look_up(table + QUARTER_TURN, keys + n, &cosine.hi, &cosine.lo);
        Vector r = reduced[n].hi, square = r * r;
        Vector even = add_product(all(-1.0 / 2), square, add_product(all(1.0 / 24), square, all(-1.0 / 720)));
        Vector odd = add_product(all(-1.0 / 6), square, add_product(all(1.0 / 120), square, all(-1.0 / 5040)));
        Sum linear = sum_with_product(sine.hi, cosine.hi, r);
        Vector small = add_product(add_product(sine.lo, cosine.lo, r), cosine.hi, reduced[n].lo) + linear.lo;
        Vector curved = add_product(sine.hi * even, cosine.hi * r, odd);
        values[n] = (Sum){linear.hi, add_product(small, square, curved)};
    }
    EACH_VECTOR(n, count) {
        Sum value = sum(values[n].hi, values[n].lo);
        store(out, n, value.hi);
        Vector binade = both(value.hi, all(INFINITY)), size = magnitude(load(x, n));
        Vector extra = all(STRETCH(SINE_MARGIN_FROM_AN_EIGHTH) - STRETCH(SINE_MARGIN));
        Vector stretch = all(STRETCH(SINE_MARGIN)) + both(equal(binade, all(0.125)), extra);
        /* r is within 2^-105 |x|, which is too little near a root. A zero needs its sign, and a
           subnormal number its flag. */
        Vector least = add_product(all(0x1p-1000), size, all(0x1p-39));
        Vector plain = both(less(size, all(SINE_LIMIT)), less(least, binade));
        accepted[n] = _mm256_movemask_pd(both(rounds_safely(value, stretch), plain));
    }
}

VECTOR void sin_pass(const double *x, const double *y, double *out, uint8_t *accepted, int count) {
    sines_from(sines, x, out, accepted, count);
}

VECTOR void cos_pass(const double *x, const double *y, double *out, uint8_t *accepted, int count) {
    sines_from(sines + QUARTER_TURN, x, out, accepted, count);
}
