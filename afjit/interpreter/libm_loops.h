/* Inner loops made of a vector pass, and of NumPy's own loop for the elements that it rejects. NumPy's
   loop, and not libm itself, so that each NaN and each flag is the one NumPy gives. */

enum { BLOCK = 1024, BATCH = 7, ITEM = sizeof(double) };

/* In MXCSR: the flags but for inexact; and every trap masked, to nearest, subnormal numbers kept. */
enum { ERROR_FLAGS = 0x1f, CONTROLS = 0xffc0, USUAL_CONTROLS = 0x1f80 };

/* A call of an inner loop, with `inputs` operands and then the output. */
typedef struct {
    Loop *numpy_loop;
    void *data;
    int inputs;
    char **args;
    const npy_intp *steps;
} Call;

static inline double *item_at(const Call *call, int operand, npy_intp n) {
    return (double *)(call->args[operand] + n * call->steps[operand]);
}

static void defer_range(const Call *call, npy_intp start, npy_intp count) {
    char *args[3];
    for (int n = 0; n <= call->inputs; n++) args[n] = (char *)item_at(call, n, start);
    call->numpy_loop(args, &count, call->steps, call->data);
}

/* The steps stay as they were, since NumPy's power treats a step of zero differently. */
static void defer_places(const Call *call, npy_intp start, const uint16_t *places, npy_intp count) {
    double packed[3][BLOCK], *out = item_at(call, call->inputs, start);
    char *args[3];
    for (int operand = 0; operand < call->inputs; operand++) {
        const double *items = item_at(call, operand, start);
        args[operand] = call->steps[operand] ? (char *)packed[operand] : (char *)items;
        if (call->steps[operand])
            for (npy_intp n = 0; n < count; n++) packed[operand][n] = items[places[n]];
    }
    args[call->inputs] = (char *)packed[2];
    call->numpy_loop(args, &count, call->steps, call->data);
    for (npy_intp n = 0; n < count; n++) out[places[n]] = packed[2][n];
}

/* Appends the places of the rejected elements, and may write BATCH more. Rejections have no pattern,
   so they are taken in batches, of which one is nearly always enough for 64 elements. */
INLINE int list_rejected(const uint8_t *accepted, int start, int count, uint16_t *places) {
    int found = 0;
    for (int at = 0; at < count; at += 64) {
        __m128i nibbles = _mm_loadu_si128((const __m128i *)(accepted + at / LANES));
        __m128i bytes = _mm_maddubs_epi16(nibbles, _mm_set1_epi16(0x1001));
        uint64_t bits = ~_mm_cvtsi128_si64(_mm_packus_epi16(bytes, bytes));
        if (count - at < 64) bits &= (1ULL << (count - at)) - 1;
        uint16_t *next = places + found;
        found += __builtin_popcountll(bits);
        do {
#pragma GCC unroll 8
            for (int n = 0; n < BATCH; n++, bits &= bits - 1) *next++ = start + at + _tzcnt_u64(bits);
        } while (bits);
    }
    return found;
}

/* Gives the number of elements that went to NumPy's loop. */
VECTOR int run_block(const Call *call, Pass *pass, npy_intp start, int count) {
    unsigned status = _mm_getcsr();
    uint16_t places[BLOCK + BATCH];
    uint8_t accepted[CHUNK / LANES] = {0};
    int done = 0, rejected = 0;
    while (count - done >= LANES) {
        int length = count - done < CHUNK ? (count - done) & -LANES : CHUNK;
        npy_intp at = start + done;
        double *out = item_at(call, call->inputs, at);
        pass(item_at(call, 0, at), item_at(call, call->inputs - 1, at), out, accepted, length);
        int found = list_rejected(accepted, done, length, places + rejected);
        /* Special values come in runs, and NumPy's loop is quick on them. */
        if (found > length - length / 4) break;
        rejected += found, done += length;
    }
    /* glibc raises nothing for an accepted element, so every new flag is spurious. */
    if ((_mm_getcsr() ^ status) & ERROR_FLAGS) _mm_setcsr(status);
    if (rejected) defer_places(call, start, places, rejected);
    if (done < count) defer_range(call, start + done, count - done);
    return rejected + count - done;
}

static int has_plain_layout(const Call *call, npy_intp count) {
    uintptr_t out = (uintptr_t)call->args[call->inputs];
    int moving = 0;
    for (int n = 0; n < call->inputs; n++) {
        uintptr_t in = (uintptr_t)call->args[n];
        npy_intp step = call->steps[n];
        if (step != ITEM && step != 0) return 0;
        if (in < out + count * ITEM && out < in + (count - 1) * step + ITEM) return 0;
        moving |= step != 0;
    }
    return moving && call->steps[call->inputs] == ITEM;
}

/* NULL where NumPy's loop takes the whole call. */
static Pass *choose_pass(int function, const Call *call, npy_intp count) {
    static Pass *const passes[] = {
        [EXP] = exp_pass, [LOG] = log_pass, [SIN] = sin_pass, [COS] = cos_pass, [POWER] = power_pass};
    if (count < 2 * LANES || !has_plain_layout(call, count)) return NULL;
    if ((_mm_getcsr() & CONTROLS) != USUAL_CONTROLS) return NULL;
    if (function == POWER && !call->steps[1]) return pass_for_exponent(item_at(call, 1, 0));
    return function == POWER && !call->steps[0] ? one_base_pass : passes[function];
}

/* Gives the number of elements that went to NumPy's loop. */
static npy_intp run_call(int function, const Call *call, npy_intp count) {
    Pass *pass = choose_pass(function, call, count);
    npy_intp deferred = 0;
    if (!pass) {
        defer_range(call, 0, count);
        return count;
    }
    for (npy_intp start = 0; start < count; start += BLOCK)
        deferred += run_block(call, pass, start, count - start < BLOCK ? count - start : BLOCK);
    return deferred;
}
