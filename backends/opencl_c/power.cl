// A real power that is exact whenever the result can be, which the built-in does not promise, and
// the pieces that it shares with cpu.cl. A `T2` here is a pair of reals, mostly a rounded value and
// what rounding took off. The notation is explained in library.py.

T real_fused_polynomial(const T* terms, int count, T x) {
    T sum = terms[0];
    #pragma unroll
    for (int i = 1; i < count; i++) sum = fma(sum, x, terms[i]);
    return sum;
}

// Two to a whole power, which the sum leaves in its last bits.
T real_two_to(T k) {
    return as_T(as_U(k + T_BIASED) << T_FRACTION_BITS);
}

// f and k such that the positive a is 2^k (1 + f), with 1 + f within a factor of sqrt(2) of one.
T2 real_split(T a) {
    bool subnormal = a < T_TINY;
    U bits = as_U(a * (subnormal ? 0x1p60 : 1.0)) + (as_U(1.0) - as_U(T_SQRT_HALF));
    U exponent = bits >> T_FRACTION_BITS;
    T k = as_T(exponent | as_U(1.0 / T_EPSILON)) - (subnormal ? T_BIASED + 60.0 : T_BIASED);
    return (T2)(as_T(bits - (exponent << T_FRACTION_BITS) + as_U(T_SQRT_HALF)) - 1.0, k);
}

// The sum of `large`, which may also be zero, and `small`, then its error added to `rest`.
T2 real_long_sum(T large, T small, T rest) {
    T sum = large + small;
    return (T2)(sum, ((large - sum) + small) + rest);
}

// log(1 + f) is 2 atanh(s), or 2s + 2s^3/3 + ..., whose first two terms need the extra digits.
T2 real_long_log(T a) {
    const T terms[] = {T_ATANH_SERIES};
    T2 split = real_split(a);
    T f = split.x, k = split.y, inverse = 1.0 / (2.0 + f), s = f * inverse;
    T s_rest = fma(-s, f, fma(-2.0, s, f)) * inverse;
    T z = s * s, cube = z * s, cube_rest = fma(fma(s, s, -z), s, fma(z, s, -cube));
    T second = cube * T_TWO_THIRDS;
    T rest = fma(cube_rest, T_TWO_THIRDS, fma(cube, T_TWO_THIRDS, -second));
    rest = fma(cube, T_TWO_THIRDS_REST, rest);
    rest = fma(2.0 * s_rest, fma(z, 1.0 + z, 1.0), rest);
    rest = fma(cube * z, real_fused_polynomial(terms, sizeof terms / sizeof(T), z), rest);
    T2 near = real_long_sum(2.0 * s, second, rest);
    T whole = k * T_LN2;
    T2 sum = real_long_sum(whole, near.x, near.y + fma(k, T_LN2_REST, fma(k, T_LN2, -whole)));
    return real_long_sum(sum.x, sum.y, 0.0);
}

// exp(x + rest). Scaling in two steps reaches subnormal results and infinity.
T real_long_exp(T x, T rest) {
    const T terms[] = {T_EXP_SERIES};
    T k = rint(x * T_LOG2E), part = rint(0.5 * k);
    T2 r = real_long_sum(fma(k, -T_LN2, x), fma(k, -T_LN2_REST, rest), 0.0);
    T tail = fma(r.x * r.x, real_fused_polynomial(terms, sizeof terms / sizeof(T), r.x), r.y);
    T2 sum = real_long_sum(1.0, r.x, tail);
    return (sum.x + sum.y) * real_two_to(part) * real_two_to(k - part);
}

// Within 0.9 ULP.
T real_power(T a, T b) {
    T size = fabs(a);
    bool plain = (size > 0) & (size < T_INFINITY), whole = b == rint(b);
    T2 logarithm = real_long_log(size);
    T x = b * (plain ? logarithm.x : size == 0 ? -T_INFINITY : size);
    T result = real_long_exp(x, fma(b, logarithm.y, fma(b, logarithm.x, -x)));
    result = fabs(x) < -T_EXP_ZERO ? result : x > 0 ? T_INFINITY : x < 0 ? 0.0 : x;
    result = ((b == 0) | (a == 1.0) | ((a == -1.0) & whole)) ? 1.0 : result;
    result = (whole & (0.5 * b != rint(0.5 * b))) ? copysign(result, a) : result;
    return ((a < 0) & plain & !whole) ? T_NAN : result;
}

// The same by repeated squaring, for a small whole b other than zero. All lanes have the same b.
T real_whole_power(T a, T b) {
    T x = b < 0 ? 1.0 / a : a, x_rest = b < 0 ? fma(-x, a, 1.0) * x : 0.0;
    T power = x, rest = x_rest;
    int count = (int)fabs(b);
    for (int bit = 30 - clz(count); bit >= 0; bit--) {
        T square = power * power;
        rest = fma(2.0 * power, rest, fma(power, power, -square));
        power = square;
        if (count >> bit & 1) {
            power = square * x;
            rest = fma(rest, x, fma(square, x_rest, fma(square, x, -power)));
        }
    }
    return ((power != 0) & isfinite(rest)) ? power + rest : power;
}
