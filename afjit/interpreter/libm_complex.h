/* Complex128 exp. For plain arguments glibc multiplies the exp of the real part by the cosine and the
   sine of the imaginary part (math/s_cexp_template.c). Its sincos is made of the same parts as its
   sin and cos (s_sincos.c), so their margins hold. */

/* Results from here on are far from underflow, and the passes reject those near overflow. */
#define LEAST_PLAIN_RESULT 1e-290

/* Gives the number of elements that went to NumPy's loop. */
VECTOR int complex_exp_chunk(Loop *numpy_loop, void *data, const double *given, double *out, int count) {
    double real[CHUNK], imaginary[CHUNK], sizes[CHUNK], sines[CHUNK], cosines[CHUNK], packed[2][2 * CHUNK];
    uint8_t accepted[CHUNK / LANES] = {0}, of_sines[CHUNK / LANES], of_cosines[CHUNK / LANES];
    uint16_t places[CHUNK + BATCH];
    unsigned status = _mm_getcsr();
    uint64_t any_real = 0;
    for (int n = 0; n < count; n++) real[n] = given[2 * n], imaginary[n] = given[2 * n + 1];
    for (int n = 0; n < count; n++) any_real |= real[n] != 0;
    if (any_real) exp_pass(real, real, sizes, accepted, count);
    else EACH_VECTOR(n, count) store(sizes, n, all(1)), accepted[n] = 15;
    sin_pass(imaginary, imaginary, sines, of_sines, count);
    cos_pass(imaginary, imaginary, cosines, of_cosines, count);
    EACH_VECTOR(n, count) {
        Vector x = load(sizes, n) * load(cosines, n), y = load(sizes, n) * load(sines, n), least = all(LEAST_PLAIN_RESULT);
        Vector even = _mm256_unpacklo_pd(x, y), odd = _mm256_unpackhi_pd(x, y);
        store(out, 2 * n, _mm256_permute2f128_pd(even, odd, 0x20));
        store(out, 2 * n + 1, _mm256_permute2f128_pd(even, odd, 0x31));
        accepted[n] &= of_sines[n] & of_cosines[n] & _mm256_movemask_pd(both(less(least, magnitude(x)), less(least, magnitude(y))));
    }
    if ((_mm_getcsr() ^ status) & ERROR_FLAGS) _mm_setcsr(status);
    npy_intp rejected = list_rejected(accepted, 0, count, places);
    for (int n = 0; n < rejected; n++) memcpy(packed[0] + 2 * n, given + 2 * places[n], 2 * ITEM);
    numpy_loop((char *[]){(char *)packed[0], (char *)packed[1]}, &rejected, (npy_intp[]){2 * ITEM, 2 * ITEM}, data);
    for (int n = 0; n < rejected; n++) memcpy(out + 2 * places[n], packed[1] + 2 * n, 2 * ITEM);
    return rejected;
}

static npy_intp run_complex_exp(Loop *numpy_loop, char **args, npy_intp count, const npy_intp *steps, void *data) {
    int is_apart = args[0] + count * 2 * ITEM <= args[1] || args[1] + count * 2 * ITEM <= args[0];
    int is_plain = steps[0] == 2 * ITEM && steps[1] == 2 * ITEM && is_apart && (_mm_getcsr() & CONTROLS) == USUAL_CONTROLS;
    npy_intp done = 0, deferred = 0;
    /* Special values come in runs, and NumPy's loop is quick on them. */
    for (int length; is_plain && count - done >= LANES && deferred <= done / 2 + CHUNK; done += length) {
        length = count - done < CHUNK ? (count - done) & -LANES : CHUNK;
        deferred += complex_exp_chunk(numpy_loop, data, (double *)args[0] + 2 * done, (double *)args[1] + 2 * done, length);
    }
    npy_intp rest = count - done;
    if (rest) numpy_loop((char *[]){args[0] + done * steps[0], args[1] + done * steps[1]}, &rest, steps, data);
    return deferred + rest;
}
