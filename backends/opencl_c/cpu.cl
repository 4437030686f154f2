// Functions for a CPU, in place of the built-ins. Those are calls that look up tables a lane at a
// time and leave the vector for arguments such as -inf. The notation is explained in library.py.

// exp(a - k ln 2) - 1, where k is the whole number nearest to a / ln 2.
T cpu_reduced_expm1(T a, T k) {
    const T terms[] = {T_EXP_SERIES};
    T r = fma(k, -T_LN2_REST, fma(k, -T_LN2, a));
    return fma(r * r, real_fused_polynomial(terms, sizeof terms / sizeof(T), r), r);
}

// Within 1.1 ULP. Scaling in two steps reaches subnormal results and infinity.
T cpu_exp(T a) {
    T x = a > T_EXP_ZERO ? a : T_EXP_ZERO;
    x = x < -T_EXP_ZERO ? x : -T_EXP_ZERO;
    T k = rint(x * T_LOG2E), part = rint(0.5 * k);
    T scale = a > T_EXP_ZERO ? real_two_to(part) : 0.0;
    T result = fma(cpu_reduced_expm1(x, k), scale, scale) * real_two_to(k - part);
    return isnan(a) ? a : result;
}

// Within 2.5 ULP, as expm1(2a) / (expm1(2a) + 2).
T cpu_tanh(T a) {
    T twice = 2.0 * fabs(a), x = 40.0 < twice ? 40.0 : twice;
    T k = rint(x * T_LOG2E), scale = real_two_to(k);
    T grown = fma(cpu_reduced_expm1(x, k), scale, scale - 1.0);
    return copysign(grown / (grown + 2.0), a);
}

// Within 1.1 ULP. a is 2^k (1 + f), with 1 + f within a factor of sqrt(2) of one, and log(1 + f)
// is 2 atanh(s).
T cpu_log(T a) {
    const T terms[] = {T_LOG_SERIES};
    T2 split = real_split(a);
    T f = split.x, k = split.y;
    T s = f / (2.0 + f), z = s * s;
    T near = fma(s, fma(z, real_fused_polynomial(terms, sizeof terms / sizeof(T), z), -f), f);
    T result = fma(k, T_LN2, fma(k, T_LN2_REST, near));
    return a > 0 ? (a < T_INFINITY ? result : a) : a == 0 ? -T_INFINITY : T_NAN;
}

// sin(x + quarters pi / 2), for x from 0 to T_ANGLE_LIMIT. The sine and the cosine of one angle
// share all but the last two lines.
T cpu_turned_sin(T x, U quarters) {
    const T odd[] = {T_SIN_SERIES}, even[] = {T_COS_SERIES};
    T k = rint(x * (2.0 / T_PI));
    T r = fma(k, -T_HALF_PI_LAST, fma(k, -T_HALF_PI_REST, fma(k, -0.5 * T_PI, x))), z = r * r;
    T sine = fma(r * z, real_fused_polynomial(odd, sizeof odd / sizeof(T), z), r);
    T cosine = fma(z, fma(z, real_fused_polynomial(even, sizeof even / sizeof(T), z), -0.5), 1.0);
    U turn = as_U(k + 1.0 / T_EPSILON) + quarters;
    return as_T(as_U(turn & 1 ? cosine : sine) ^ turn >> 1 << (T_BITS - 1));
}

// Within 1.5 ULP up to the limit, as is the cosine. Past it the built-in takes over, and without the
// hint that would be called for every angle.
T cpu_sin(T a) {
    T result = as_T(as_U(cpu_turned_sin(fabs(a), 0)) ^ (as_U(a) ^ as_U(fabs(a))));
    if (__builtin_expect(fabs(a) > T_ANGLE_LIMIT, 0)) result = sin(a);
    return result;
}

T cpu_cos(T a) {
    T result = cpu_turned_sin(fabs(a), 1);
    if (__builtin_expect(fabs(a) > T_ANGLE_LIMIT, 0)) result = cos(a);
    return result;
}

// The method of narrow_floor_divide, for 32 bits. The lowest value over -1 wraps.
T cpu_floor_divide(T a, T b) {
    double divisor = b == 0 ? 1 : b;
    double quotient = floor((a + copysign(0.5, divisor)) * (1 / divisor));
    T whole = (int)(quotient > INT_MAX ? quotient - 4294967296 : quotient);
    return b == 0 ? 0 : whole;
}

T cpu_remainder(T a, T b) {
    return b == 0 ? 0 : (W)a - (W)cpu_floor_divide(a, b) * (W)b;
}
