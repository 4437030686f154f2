/* Conversions between the real types. NumPy offers none of its own to C code without the GIL. */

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
