// Integer functions with NumPy's results. The notation is explained in library.py.

U integer_magnitude(T a) {
    return a < 0 ? -(W)a : (W)a;
}

// Division by zero is undefined, and so is that of the lowest value by -1. Both divide by 1
// instead, which gives the remainder that NumPy has for them.
T signed_divisor(T b) {
    return ((b == 0) | (b == -1)) ? 1 : b;
}

T signed_fmod(T a, T b) {
    return a % signed_divisor(b);
}

T signed_remainder(T a, T b) {
    T rest = signed_fmod(a, b);
    return ((rest != 0) & ((rest ^ b) < 0)) ? (T)((W)rest + (W)b) : rest;
}

T signed_floor_divide(T a, T b) {
    T divisor = signed_divisor(b);
    T quotient = a / divisor;
    T rest = a - quotient * divisor;
    quotient -= (rest != 0) & ((rest ^ b) < 0);
    return b == 0 ? 0 : b == -1 ? (T)-(W)a : quotient;
}

T unsigned_divide(T a, T b) {
    T quotient = a / (b == 0 ? 1 : b);
    return b == 0 ? 0 : quotient;
}

T unsigned_remainder(T a, T b) {
    return a % (b == 0 ? 1 : b);
}

// Vector units divide floats and not integers, and a float holds 8 or 16 bits with room to spare.
// The half keeps the quotient off whole numbers, so rounding errors cannot carry it across one.
int narrow_floor_divide(T a, T b) {
    float divisor = b == 0 ? INFINITY : b;
    return (int)floor((a + copysign(0.5f, divisor)) * (1.0f / divisor));
}

T narrow_remainder(T a, T b) {
    return b == 0 ? 0 : a - narrow_floor_divide(a, b) * b;
}

T narrow_fmod(T a, T b) {
    int rest = narrow_remainder(a, b);
    return ((rest != 0) & ((a ^ b) < 0)) ? rest - b : rest;
}

T integer_power(T a, T b) {
    W result = 1, square = a;
    for (U bits = b; bits != 0; bits >>= 1) {
        result *= (bits & 1) ? square : 1;
        square *= square;
    }
    return result;
}

U integer_gcd(T a, T b) {
    U kept = integer_magnitude(a), divisor = integer_magnitude(b);
    while (divisor != 0) {
        U rest = kept % divisor;
        kept = divisor;
        divisor = rest;
    }
    return kept;
}

U integer_lcm(T a, T b) {
    W common = integer_gcd(a, b);
    return integer_magnitude(a) / (common == 0 ? 1 : common) * integer_magnitude(b);
}
