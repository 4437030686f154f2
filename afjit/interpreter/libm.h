/* Float64 exp, log, sin, cos and power with glibc's bits, at the speed of vectors: where they may
   stand in for NumPy's loops. */

#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <numpy/ndarraytypes.h>
#include <numpy/ufuncobject.h>

enum { EXP, LOG, SIN, COS, POWER, COMPLEX_EXP, FUNCTIONS };
typedef void Loop(char **args, const npy_intp *count, const npy_intp *steps, void *data);

static Loop *loop_of_type(PyObject *item, int type, void **data) {
    PyUFuncObject *ufunc = (PyUFuncObject *)item;
    for (int loop = 0; loop < ufunc->ntypes; loop++) {
        int same = 1;
        for (int n = 0; n < ufunc->nargs; n++) same &= ufunc->types[loop * ufunc->nargs + n] == type;
        if (!same) continue;
        *data = ufunc->data ? ufunc->data[loop] : NULL;
        return ufunc->functions[loop];
    }
    return NULL;
}

/* The flags as NumPy numbers them, which are then cleared. */
static int take_flags(void) {
    int raised = fetestexcept(FE_ALL_EXCEPT);
    feclearexcept(FE_ALL_EXCEPT);
    return (raised & FE_DIVBYZERO ? 1 : 0) | (raised & FE_OVERFLOW ? 2 : 0) | (raised & FE_UNDERFLOW ? 4 : 0)
           | (raised & FE_INVALID ? 8 : 0);
}

#if defined(__x86_64__) && defined(__GLIBC__) && __LDBL_MANT_DIG__ >= 64

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "libm_vectors.h"

#include "libm_exp.h"
#include "libm_log.h"
#include "libm_power.h"
#include "libm_sine.h"

#include "libm_loops.h"

#include "libm_complex.h"

/* The releases of glibc 2 whose source gives the bounds that the margins cite. Before adding one,
   read its e_exp.c, e_exp_data.c, e_log.c, e_pow.c, s_sin.c and s_sincos.c. */
enum { OLDEST_GLIBC = 29, NEWEST_GLIBC = 43 };

/* Each is written once, with the GIL, before its loop is handed out. */
static Loop *numpy_loops[FUNCTIONS];

static npy_intp run_function(int function, char **args, npy_intp count, const npy_intp *steps, void *data) {
    if (function == COMPLEX_EXP) return run_complex_exp(numpy_loops[function], args, count, steps, data);
    Call call = {numpy_loops[function], data, function == POWER ? 2 : 1, args, steps};
    return run_call(function, &call, count);
}

#define DEFINE_LOOP(NAME, FUNCTION) \
    static void NAME(char **args, const npy_intp *count, const npy_intp *steps, void *data) { \
        run_function(FUNCTION, args, *count, steps, data); \
    }
DEFINE_LOOP(exp_loop, EXP)
DEFINE_LOOP(log_loop, LOG)
DEFINE_LOOP(sin_loop, SIN)
DEFINE_LOOP(cos_loop, COS)
DEFINE_LOOP(power_loop, POWER)
DEFINE_LOOP(complex_exp_loop, COMPLEX_EXP)

#include "libm_sample.h"

static int is_supported(void) {
    int major, minor;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi")
           && sscanf(gnu_get_libc_version(), "%d.%d", &major, &minor) == 2 && major == 2
           && minor >= OLDEST_GLIBC && minor <= NEWEST_GLIBC;
}

/* A table is never filled again, since another thread may be reading it. */
static void fill_tables(int function) {
    static int exp_filled, log_filled, sine_filled;
    if ((function == EXP || function >= POWER) && !exp_filled++) fill_exp_table();
    if ((function == LOG || function == POWER) && !log_filled++) fill_log_table();
    if ((function == SIN || function == COS || function == COMPLEX_EXP) && !sine_filled++) fill_sine_table();
}

/* The loop that stands in for `numpy_loop`, or NULL. Needs the GIL. */
static Loop *stand_in(int function, Loop *numpy_loop, void *data) {
    static Loop *const loops[] = {
        [EXP] = exp_loop, [LOG] = log_loop, [SIN] = sin_loop, [COS] = cos_loop, [POWER] = power_loop, [COMPLEX_EXP] = complex_exp_loop};
    if (!is_supported()) return NULL;
    /* The tables must not depend on the caller's rounding mode, nor its flags on the sample. */
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    fill_tables(function);
    int agrees = function == COMPLEX_EXP ? complex_sample_agrees(numpy_loop, data) : sample_agrees(function, numpy_loop, data);
    fesetenv(&environment);
    if (agrees && !numpy_loops[function]) numpy_loops[function] = numpy_loop;
    return agrees && numpy_loops[function] == numpy_loop ? loops[function] : NULL;
}

#else

static Loop *stand_in(int function, Loop *numpy_loop, void *data) { return NULL; }

static npy_intp run_function(int function, char **args, npy_intp count, const npy_intp *steps, void *data) {
    return count;
}

#endif
