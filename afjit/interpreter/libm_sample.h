/* The check, at first use, that NumPy's loop is glibc's function and that the passes agree with it. */

enum { SAMPLE = 256, SAMPLE_ROUNDS = 24 };
typedef double Unary(double);
typedef double Binary(double, double);

/* From the library itself, since a preloaded one may have taken the name. */
static void *glibc_function(int function) {
    static const char *const names[] = {
        [EXP] = "exp", [LOG] = "log", [SIN] = "sin", [COS] = "cos", [POWER] = "pow", [COMPLEX_EXP] = "cexp"};
    void *library = dlopen("libm.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return NULL;
    void *address = dlsym(library, names[function]);
    dlclose(library);
    return address;
}

static void draw(uint64_t *state, double *items, double least, double greatest) {
    for (int n = 0; n < SAMPLE; n++) {
        *state = *state * 6364136223846793005u + 1;
        items[n] = least + (greatest - least) * 0x1p-53 * (int64_t)(*state >> 11);
    }
}

static int is_accepted(const uint8_t *accepted, int n) { return accepted[n / LANES] >> n % LANES & 1; }

/* Two good functions differ only near midpoints, which is where a pass rejects. So most rounds put
   just the rejected elements to NumPy's loop and to glibc, and a round costs little. */
static int sample_agrees(int function, Loop *numpy_loop, void *data) {
    void *glibc = glibc_function(function);
    double x[SAMPLE], y[SAMPLE], out[SAMPLE];
    uint64_t state = 1;
    if (!glibc) return 0;
    for (int round = 0; round < SAMPLE_ROUNDS; round++) {
        /* Each of power's passes in turn: two arrays, one base, one exponent, one whole exponent. */
        int binary = function == POWER, form = binary ? round % 4 : 0;
        char *args[] = {(char *)x, (char *)(binary ? y : out), (char *)out};
        npy_intp steps[] = {form == 1 ? 0 : ITEM, form >= 2 ? 0 : ITEM, ITEM};
        Call call = {numpy_loop, data, 1 + binary, args, steps};
        draw(&state, x, function == LOG || binary ? 0.1 : -7.3, function == LOG ? 2.3 : 7.3);
        if (binary) draw(&state, y, -9.1, 9.1);
        if (form == 3) y[0] = 3 + round / 4;

        /* Whatever the pass accepts is compared too, in the first rounds. */
        int thorough = round < 4;
        uint8_t accepted[SAMPLE / LANES];
        double passed[SAMPLE];
        uint16_t places[SAMPLE];
        int count = 0;
        Pass *pass = choose_pass(function, &call, SAMPLE);
        for (int at = 0; at < SAMPLE; at += CHUNK)
            pass(item_at(&call, 0, at), item_at(&call, binary, at), passed + at, accepted + at / LANES, CHUNK);
        for (int n = 0; n < SAMPLE; n++) {
            places[count] = n;
            count += thorough | !is_accepted(accepted, n);
        }
        if (count) defer_places(&call, 0, places, count);
        for (int listed = 0; listed < count; listed++) {
            int n = places[listed];
            double expected = binary ? ((Binary *)glibc)(*item_at(&call, 0, n), *item_at(&call, 1, n))
                                     : ((Unary *)glibc)(x[n]);
            if (out[n] != expected || (is_accepted(accepted, n) && passed[n] != expected)) return 0;
        }
    }
    return 1;
}

static int complex_sample_agrees(Loop *numpy_loop, void *data) {
    _Complex double (*glibc)(_Complex double) = glibc_function(COMPLEX_EXP);
    _Complex double given[SAMPLE / 2], out[SAMPLE / 2];
    uint64_t state = 1;
    for (int round = 0; glibc && round < SAMPLE_ROUNDS; round++) {
        draw(&state, (double *)given, -7.3, 7.3);
        run_complex_exp(numpy_loop, (char *[]){(char *)given, (char *)out}, SAMPLE / 2, (npy_intp[]){2 * ITEM, 2 * ITEM}, data);
        for (int n = 0; n < SAMPLE / 2; n++) if (out[n] != glibc(given[n])) return 0;
    }
    return glibc != NULL;
}
