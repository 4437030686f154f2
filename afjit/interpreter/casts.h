/* Conversions between types. NumPy offers none of its own to C code without the GIL. */

typedef void (*Cast)(char *from, char *to, npy_intp count);

/* Each target has the type that a float passes through, which decides what overflow gives. */
#define TARGETS(DO, FROM) \
    DO(FROM, bool, , != 0) DO(FROM, byte, (int), ) DO(FROM, ubyte, (int), ) DO(FROM, short, (int), ) \
    DO(FROM, ushort, (int), ) DO(FROM, int, , ) DO(FROM, uint, (npy_long), ) DO(FROM, long, , ) \
    DO(FROM, ulong, , ) DO(FROM, float, , ) DO(FROM, double, , )
#define SOURCES(DO) \
    DO(npy_bool) DO(npy_byte) DO(npy_ubyte) DO(npy_short) DO(npy_ushort) DO(npy_int) DO(npy_uint) \
    DO(npy_long) DO(npy_ulong) DO(npy_float) DO(npy_double)

enum { TRUTH_npy_bool = 1, TRUTH_npy_byte = 0, TRUTH_npy_ubyte = 0, TRUTH_npy_short = 0, TRUTH_npy_ushort = 0,
       TRUTH_npy_int = 0, TRUTH_npy_uint = 0, TRUTH_npy_long = 0, TRUTH_npy_ulong = 0, TRUTH_npy_float = 0,
       TRUTH_npy_double = 0 };

#define DEFINE_CAST(FROM, TO, THROUGH, TEST) \
    WIDE static void FROM##_to_##TO(char *from, char *to, npy_intp count) { \
        FROM * source = (FROM *)from; \
        npy_##TO * target = (npy_##TO *)to; \
        for (npy_intp n = 0; n < count; n++) target[n] = THROUGH(TRUTH_##FROM ? source[n] != 0 : source[n]) TEST; \
    }
#define DEFINE_CASTS(FROM) TARGETS(DEFINE_CAST, FROM)
#define NAME_CAST(FROM, TO, THROUGH, TEST) FROM##_to_##TO,
#define NAME_CASTS(FROM) {TARGETS(NAME_CAST, FROM)},

SOURCES(DEFINE_CASTS)

/* By the places of the two types in "?bBhHiIlLfd". */
static const Cast casts[11][11] = {SOURCES(NAME_CASTS)};

/* To a complex type from a real one, and from a complex type to any. */
#define DEFINE_WIDENING(FROM, PART) \
    WIDE static void FROM##_to_c##PART(char *from, char *to, npy_intp count) { \
        for (npy_intp n = 0; n < count; n++) ((PART *)to)[2 * n] = TRUTH_##FROM ? ((FROM *)from)[n] != 0 : ((FROM *)from)[n], ((PART *)to)[2 * n + 1] = 0; \
    }
#define DEFINE_WIDENINGS(FROM) DEFINE_WIDENING(FROM, float) DEFINE_WIDENING(FROM, double)
#define NAME_WIDENINGS(FROM) {FROM##_to_cfloat, FROM##_to_cdouble},
#define DEFINE_NARROWING(PART, TO, THROUGH, TEST) \
    static void c##PART##_to_##TO(char *from, char *to, npy_intp count) { \
        for (npy_intp n = 0; n < count; n++) ((npy_##TO *)to)[n] = THROUGH((PART *)from)[2 * n] TEST; \
    }
#define NAME_NARROWING(PART, TO, THROUGH, TEST) c##PART##_to_##TO,

SOURCES(DEFINE_WIDENINGS)
TARGETS(DEFINE_NARROWING, float)
TARGETS(DEFINE_NARROWING, double)
static const Cast widenings[11][2] = {SOURCES(NAME_WIDENINGS)};
static const Cast narrowings[2][11] = {{TARGETS(NAME_NARROWING, float)}, {TARGETS(NAME_NARROWING, double)}};
static void cfloat_to_cdouble(char *from, char *to, npy_intp count) { npy_float_to_double(from, to, 2 * count); }
static void cdouble_to_cfloat(char *from, char *to, npy_intp count) { npy_double_to_float(from, to, 2 * count); }

/* For two different types, of which neither is float16, and not from complex to bool. */
static Cast cast_between(int source, int target) {
    int from = source < NPY_FLOAT ? source : source - 2, to = target < NPY_FLOAT ? target : target - 2;
    assert(source != NPY_HALF && target != NPY_HALF && !(PyTypeNum_ISCOMPLEX(source) && (target == NPY_BOOL || target == source)));
    if (PyTypeNum_ISCOMPLEX(source) && PyTypeNum_ISCOMPLEX(target)) return source == NPY_CFLOAT ? cfloat_to_cdouble : cdouble_to_cfloat;
    if (PyTypeNum_ISCOMPLEX(source)) return narrowings[source == NPY_CDOUBLE][to];
    return PyTypeNum_ISCOMPLEX(target) ? widenings[from][target == NPY_CDOUBLE] : casts[from][to];
}
