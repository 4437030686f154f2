// float and double functions with NumPy's results. The notation is explained in library.py.

// Out of range, a conversion is undefined in OpenCL C. x86-64 gives the lowest integer.
int int_of(T a) {
    return fabs(a) < 0x1p31 ? (int)a : INT_MIN;
}

long long_of(T a) {
    return fabs(a) < 0x1p63 ? (long)a : LONG_MIN;
}

ulong ulong_of(T a) {
    bool high = a >= 0x1p63;
    return (ulong)long_of(high ? a - 0x1p63 : a) ^ ((ulong)high << 63);
}

T real_clamp(T a, T largest) {
    return a > largest ? largest : a < -largest ? -largest : a;
}

T real_clip(T a, T low, T high) {
    T raised = ((a > low) | isnan(a)) ? a : low;
    return ((raised < high) | isnan(raised)) ? raised : high;
}

T real_remainder(T a, T b) {
    T rest = fmod(a, b);
    return rest == 0 ? copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

// floor(a / b) is one too high when the division rounds up to an integer. With the remainder
// taken off first, the quotient is within rounding of the right one.
T real_floor_divide(T a, T b) {
    T rest = fmod(a, b);
    T near = (a - rest) / b - (((rest != 0) & ((rest < 0) != (b < 0))) ? 1.0 : 0.0);
    T below = floor(near);
    T whole = near - below > 0.5 ? below + 1.0 : below;
    T plain = a / b;
    return b == 0 ? plain : near == 0 ? copysign(0.0, plain) : whole;
}

T real_mantissa(T a) {
    int exponent;
    return frexp(a, &exponent);
}

int real_exponent(T a) {
    int exponent;
    frexp(a, &exponent);
    return isfinite(a) ? exponent : 0;
}

T real_nextafter(T a, T b) {
    T moved = as_T((a < b) == (a > 0) ? as_U(a) + 1 : as_U(a) - 1);
    return isunordered(a, b) ? a + b : a == b ? b : a == 0 ? copysign(as_T((U)1), b) : moved;
}

T real_spacing(T a) {
    return !isfinite(a) ? T_NAN : a == 0 ? as_T((U)1) : as_T(as_U(a) + 1) - a;
}

// Equal infinities have no difference, so equal operands are taken apart.
T real_logaddexp(T a, T b) {
    T excess = log1p(exp(-fabs(a - b)));
    return (a > b ? a : b) + (a == b ? T_LN2 : excess);
}

T real_logaddexp2(T a, T b) {
    T excess = T_LOG2E * log1p(exp2(-fabs(a - b)));
    return (a > b ? a : b) + (a == b ? 1.0 : excess);
}

// Near one half the plain quotient loses the digits of the small result.
T real_logit(T a) {
    T far = log(a / (1.0 - a));
    T near = copysign(log1p(fabs(2.0 * a - 1.0) / fmin(a, 1.0 - a)), a - 0.5);
    return fabs(a - 0.5) < 0.25 ? near : far;
}

T real_xlogy(T a, T b) {
    T product = a * log(b);
    return ((a == 0) & !isnan(b)) ? 0.0 : product;
}

T real_polynomial(const T* terms, int count, T x) {
    T sum = terms[0];
    #pragma unroll
    for (int i = 1; i < count; i++) sum = sum * x + terms[i];
    return sum;
}

// The method of host_math.gammaln. The built-in does not vectorise, and is slower than SciPy.
T real_gammaln_of_positive(T a) {
    const T near_2[] = {T_GAMMALN_NEAR_2};
    const T stirling[] = {T_STIRLING};
    T x = a, product = 1.0;
    #pragma unroll
    for (int i = 0; i < 5; i++) {
        product *= x > 3.0 ? x - 1.0 : 1.0;
        x -= x > 3.0 ? 1.0 : 0.0;
    }
    bool low = a < 1.0, high = !(a < 8.0);
    T logarithm = log((low | high) ? a : product);
    T past_1 = low ? a : x - 1.0, past_2 = low ? a - 1.0 : x - 2.0;
    T near = past_1 * past_2 * real_polynomial(near_2, sizeof near_2 / sizeof(T), past_2);
    T inverse = 1.0 / a;
    T tail = inverse * real_polynomial(stirling, sizeof stirling / sizeof(T), inverse * inverse);
    T far = (a - 0.5) * (logarithm - 1.0) + (0.4189385332046727 + tail);
    return high ? far : low ? near - logarithm : near + logarithm;
}

// gamma(a) gamma(-a) = -pi / (a sin(pi a)). As in SciPy, the error near the zeros on the negative
// axis is small only beside the terms.
T real_gammaln(T a) {
    T size = fabs(a), mirrored = real_gammaln_of_positive(size);
    if (a < -T_EPSILON) {
        T sine = sin(T_PI * fabs(a - rint(a)));
        return isinf(a) ? a : sine == 0 ? T_INFINITY : log(T_PI / (size * sine)) - mirrored;
    }
    return mirrored;
}
