// Complex functions. Branch cuts, signed zeros, infinities and NaN are those of C99's Annex G,
// except in arithmetic, where they are NumPy's. The notation is explained in library.py.

bool complex_isnan(T2 z) {
    return isunordered(z.x, z.y);
}

bool complex_nonzero(T2 z) {
    return (z.x != 0) | (z.y != 0);
}

bool complex_at_most(T2 a, T2 b) {
    return a.x == b.x ? a.y <= b.y : (a.x < b.x) & isordered(a.y, b.y);
}

// Unlike the comparison ufuncs, numpy.clip lets the real parts decide despite an imaginary NaN.
bool complex_before(T2 a, T2 b) {
    return a.x == b.x ? a.y < b.y : a.x < b.x;
}

T2 complex_clip(T2 z, T2 low, T2 high) {
    T2 raised = (complex_isnan(z) | complex_before(low, z)) ? z : low;
    return (complex_isnan(raised) | complex_before(raised, high)) ? raised : high;
}

T2 complex_multiply(T2 a, T2 b) {
    return (T2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// The roundings of NumPy's multiply and square on any processor that has multiply-add.
T2 complex_fused_multiply(T2 a, T2 b) {
    return (T2)(fma(a.x, b.x, -(a.y * b.y)), fma(a.x, b.y, a.y * b.x));
}

// Smith's method: dividing through by the divisor's larger part avoids squaring it.
T2 complex_divide(T2 a, T2 b) {
    bool flat = fabs(b.x) >= fabs(b.y);
    T large = flat ? b.x : b.y, small = flat ? b.y : b.x;
    T ratio = small / large;
    T scale = 1.0 / (large + small * ratio);
    T x = flat ? a.x + a.y * ratio : a.x * ratio + a.y;
    T y = flat ? a.y - a.x * ratio : a.y * ratio - a.x;
    bool pole = !complex_nonzero(b);
    return (T2)(pole ? a.x * T_INFINITY : x * scale, pole ? a.y * T_INFINITY : y * scale);
}

T2 complex_reciprocal(T2 z) {
    bool flat = fabs(z.x) >= fabs(z.y);
    T large = flat ? z.x : z.y, small = flat ? z.y : z.x;
    T ratio = small / large;
    T size = large + small * ratio;
    return (T2)((flat ? 1.0 : ratio) / size, -(flat ? ratio : 1.0) / size);
}

// An even power of two that brings z to where its modulus neither overflows nor is subnormal.
T complex_scale(T2 z) {
    T large = fmax(fabs(z.x), fabs(z.y));
    return large > T_MAX / 4.0 ? 0.25 : large < T_TINY * 4.0 ? 0x1p60 : 1.0;
}

T2 complex_sign(T2 z) {
    T scale = complex_scale(z);
    T x = z.x * scale, y = z.y * scale, size = hypot(x, y);
    if (size == 0) return (T2)(0.0, 0.0);
    if (isinf(x) & !isinf(y)) return (T2)(copysign(1.0, x), 0.0);
    if (isinf(y) & !isinf(x)) return (T2)(0.0, copysign(1.0, y));
    return (T2)(x / size, y / size);
}

// The root's larger part comes from a sum that cannot cancel, and the other from 2uv = y.
T2 complex_sqrt(T2 z) {
    T scale = complex_scale(z);
    T x = z.x * scale, y = z.y * scale;
    T unscale = scale < 1.0 ? 2.0 : scale > 1.0 ? 0x1p-30 : 1.0;
    T large = isinf(y) ? T_INFINITY : sqrt(0.5 * (fabs(x) + hypot(x, y))) * unscale;
    T small = isinf(y) ? T_INFINITY : large == 0 ? 0.0 : fabs(z.y) / (2.0 * large);
    return (T2)(z.x < 0 ? small : large, copysign(z.x < 0 ? large : small, z.y));
}

// (u, v) times `weight` times exp(x), all but the last up to 1. The product can be finite when
// exp(x) is not, so that is applied in up to three factors. A zero stays zero whatever x is.
T2 complex_times_exp(T u, T v, T weight, T x) {
    bool once = x > T_EXP_LIMIT, twice = x > 2.0 * T_EXP_LIMIT;
    T first = weight * (once ? T_EXP_OF_LIMIT : 1.0), second = twice ? T_EXP_OF_LIMIT : 1.0;
    T rest = exp(x - (twice ? 2.0 * T_EXP_LIMIT : once ? T_EXP_LIMIT : 0.0));
    return (T2)(u == 0 ? u : u * first * second * rest, v == 0 ? v : v * first * second * rest);
}

T2 complex_exp(T2 z) {
    T2 w = complex_times_exp(cos(z.y), sin(z.y), 1.0, z.x);
    bool no_angle = isinf(z.x) & !isfinite(z.y);
    T x = no_angle ? fmax(z.x, 0.0) : w.x;
    T y = (no_angle & (z.x < 0)) ? copysign(0.0, z.y) : w.y;
    return (T2)(x, y);
}

// exp(x) cos(y) - 1 is expm1(x) cos(y) - 2 sin(y/2)^2, which keeps its digits near zero.
T2 complex_expm1(T2 z) {
    T2 w = complex_exp(z);
    T sine = sin(0.5 * z.y);
    T near = expm1(z.x) * cos(z.y) - 2.0 * sine * sine;
    return (T2)(fabs(z.x) < 1.0 ? near : w.x - 1.0, w.y);
}

T complex_log_modulus(T2 z) {
    T scale = complex_scale(z);
    T size = hypot(z.x * scale, z.y * scale);
    if ((size > 0.7) & (size < 1.4)) {
        // Rounding the modulus would lose the digits of its small logarithm.
        T large = fmax(fabs(z.x), fabs(z.y)), small = fmin(fabs(z.x), fabs(z.y));
        return 0.5 * log1p(fma(small, small, (large - 1.0) * (large + 1.0)));
    }
    return log(size) + (scale < 1.0 ? 2.0 * T_LN2 : scale > 1.0 ? -60.0 * T_LN2 : 0.0);
}

T2 complex_log(T2 z) {
    return (T2)(complex_log_modulus(z), atan2(z.y, z.x));
}

T2 complex_log1p(T2 z) {
    T2 w = complex_log((T2)(1.0 + z.x, z.y));
    T near = 0.5 * log1p(z.x * (2.0 + z.x) + z.y * z.y);
    return (T2)(((fabs(z.x) < 0.5) & (fabs(z.y) < 0.5)) ? near : w.x, w.y);
}

// NumPy multiplies out whole exponents below 100, so that small powers of integers are exact.
T2 complex_whole_power(T2 z, int exponent) {
    if (exponent == 1) return z;
    T2 square = complex_multiply(z, z);
    if (exponent == 2) return square;
    if (exponent == 3) return complex_multiply(z, square);
    T2 one = (T2)(1.0, 0.0);
    T2 result = (exponent & 1) ? complex_multiply(one, z) : one;
    for (uint bits = abs(exponent) >> 1; bits != 0; bits >>= 1) {
        if (bits & 1) result = complex_multiply(result, square);
        square = complex_multiply(square, square);
    }
    return exponent < 0 ? complex_divide(one, result) : result;
}

T2 complex_power(T2 a, T2 b) {
    if (!complex_nonzero(b)) return (T2)(1.0, 0.0);
    if (!complex_nonzero(a)) return b.x > 0 ? (T2)(0.0, 0.0) : (T2)(T_NAN, T_NAN);
    if ((b.y == 0) & (fabs(b.x) < 100.0) & (b.x == rint(b.x))) {
        return complex_whole_power(a, (int)b.x);
    }
    return complex_exp(complex_multiply(b, complex_log(a)));
}

// (u sinh x, v cosh x), for u and v up to 1.
T2 complex_times_sinh_cosh(T u, T v, T x) {
    if (fabs(x) > T_EXP_LIMIT) return complex_times_exp(x < 0 ? -u : u, v, 0.5, fabs(x));
    return (T2)((isnan(x) & (u == 0)) ? u : u * sinh(x), v == 0 ? v : v * cosh(x));
}

T2 complex_sinh(T2 z) {
    T2 w = complex_times_sinh_cosh(cos(z.y), sin(z.y), z.x);
    bool no_angle = !isfinite(z.y);
    return (T2)((no_angle & isinf(z.x)) ? T_INFINITY : (no_angle & (z.x == 0)) ? z.x : w.x, w.y);
}

T2 complex_cosh(T2 z) {
    T2 w = complex_times_sinh_cosh(sin(z.y), cos(z.y), z.x);
    bool no_angle = !isfinite(z.y);
    return (T2)((no_angle & isinf(z.x)) ? T_INFINITY : w.y, (no_angle & (z.x == 0)) ? 0.0 : w.x);
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y): no term cancels another.
T2 complex_tanh(T2 z) {
    T sine = sin(z.y), cosine = cos(z.y);
    if (fabs(z.x) > 20.0) {
        T decay = exp(-fabs(z.x));
        T y = 4.0 * sine * cosine * decay * decay;
        if (isinf(z.x) & !isfinite(z.y)) y = copysign(0.0, z.y);
        return (T2)((isfinite(z.y) | isinf(z.x)) ? copysign(1.0, z.x) : T_NAN, y);
    }
    T s = sinh(z.x), size = s * s + cosine * cosine;
    T x = s * sqrt(1.0 + s * s) / size;
    return (T2)(z.x == 0 ? z.x : x, z.y == 0 ? z.y : sine * cosine / size);
}

// Swapping the parts of the argument and of the result turns an odd function f into -i f(iz).
T2 complex_sin(T2 z) {
    return complex_sinh(z.yx).yx;
}

T2 complex_cos(T2 z) {
    return complex_cosh((T2)(-z.y, z.x));
}

T2 complex_tan(T2 z) {
    return complex_tanh(z.yx).yx;
}

// Whether 1 is lost in rounding beside z.
bool complex_is_huge(T2 z) {
    return fmax(fabs(z.x), fabs(z.y)) > 1.0 / T_EPSILON;
}

// The inverse sine and cosine follow Kahan, "Branch cuts for complex elementary functions":
// products of sqrt(1 - z) and sqrt(1 + z) put the cuts in place, and their terms never cancel.
T2 complex_asin(T2 z) {
    if (complex_is_huge(z)) {
        return (T2)(atan2(z.x, fabs(z.y)), copysign(complex_log_modulus(z) + T_LN2, z.y));
    }
    T2 m = complex_sqrt((T2)(1.0 - z.x, -z.y)), p = complex_sqrt((T2)(1.0 + z.x, z.y));
    T x = atan2(z.x, m.x * p.x - m.y * p.y);
    return (T2)(z.x == 0 ? z.x : x, copysign(asinh(m.x * p.y - m.y * p.x), z.y));
}

T2 complex_acos(T2 z) {
    if (complex_is_huge(z)) {
        return (T2)(atan2(fabs(z.y), z.x), copysign(complex_log_modulus(z) + T_LN2, -z.y));
    }
    T2 m = complex_sqrt((T2)(1.0 - z.x, -z.y)), p = complex_sqrt((T2)(1.0 + z.x, z.y));
    T x = 2.0 * atan2(m.x, p.x);
    return (T2)(z.x == 0 ? 0.5 * T_PI : x, copysign(asinh(p.x * m.y - p.y * m.x), -z.y));
}

T2 complex_asinh(T2 z) {
    return complex_asin(z.yx).yx;
}

T2 complex_acosh(T2 z) {
    T2 w = complex_acos(z);
    return (T2)(fabs(w.y), copysign(w.x, z.y));
}

// Half the logarithm of (1 + z) / (1 - z), taken on the right of the plane, where the squared
// modulus of that quotient is 1 plus a positive term.
T2 complex_atanh(T2 z) {
    T x = fabs(z.x), y = fabs(z.y), real, angle;
    if (complex_is_huge(z)) {
        T size = hypot(0.5 * x, 0.5 * y);
        real = isinf(size) ? 0.0 : 0.25 * (x / size) / size;
        angle = (isnan(real) | isnan(y)) ? T_NAN : T_PI;
    } else {
        T gap = 1.0 - x;
        // At the pole the square of a tiny y would underflow.
        real = ((gap == 0) & (y < T_EPSILON)) ? 0.5 * (T_LN2 - log(y))
                                            : 0.25 * log1p(4.0 * x / (gap * gap + y * y));
        angle = atan2(2.0 * y, gap * (1.0 + x) - y * y);
    }
    return (T2)(copysign(x == 0 ? x : real, z.x), copysign(0.5 * angle, z.y));
}

T2 complex_atan(T2 z) {
    return complex_atanh(z.yx).yx;
}
