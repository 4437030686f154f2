// float16, which is held as its bits. The notation is explained in library.py.

// A device without cl_khr_fp16 converts only on the way to or from memory.
T half_bits_to(ushort bits) {
    return vload_half(0, (const half*)&bits);
}

ushort half_bits_of(T value) {
    ushort bits;
    vstore_half_rte(value, 0, (half*)&bits);
    return bits;
}

// A double as a float that rounds to the same float16: cut short, with its last bit set if any
// was lost. Converting directly is a library call on x86-64, and 30 times slower.
float half_safe_float(T value) {
    float near = (float)value;
    uint cut = as_uint(near) - (fabs((T)near) > fabs(value));
    return as_float(cut | islessgreater((T)near, value));
}

// An integer that orders as the number does, with both zeros at 0.
int half_rank(ushort a) {
    return (a & 0x8000) ? -(a & 0x7fff) : a;
}

ushort half_nextafter(ushort a, ushort b) {
    int from = half_rank(a), to = half_rank(b);
    ushort moved = from == 0 ? (b & 0x8000) | 1 : (from < to) == (from > 0) ? a + 1 : a - 1;
    return max(a & 0x7fff, b & 0x7fff) > 0x7c00 ? 0x7e00 : from == to ? a : moved;
}

// Unlike that of wider types, NumPy's float16 spacing is the step towards +inf.
ushort half_spacing(ushort a) {
    int rank = half_rank(a);
    int exponent = (rank < 0 ? -rank - 1 : rank) >> 10;
    ushort gap = exponent > 10 ? (exponent - 10) << 10 : 1 << max(exponent - 1, 0);
    return (a & 0x7c00) == 0x7c00 ? 0x7e00 : a == 0x7bff ? 0x7c00 : gap;
}
