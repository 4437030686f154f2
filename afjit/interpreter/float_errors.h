/* The floating-point state of the calling thread: its flags of errors, and its modes. */
#include <fenv.h>

enum { ALL_ERRORS = FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID };

#ifdef __x86_64__
#include <xmmintrin.h>
/* The C library's forms take several times as long, and these run after every operation on a tile. */
typedef unsigned Modes;
static inline int raised_errors(void) {
    unsigned short legacy;
    __asm__ volatile("fnstsw %0" : "=a"(legacy) : : "memory");
    return (_mm_getcsr() | legacy) & ALL_ERRORS;
}
static inline void clear_errors(void) {
    __asm__ volatile("fnclex" : : : "memory");
    _mm_setcsr(_mm_getcsr() & ~ALL_ERRORS);
}
static inline void get_modes(Modes *modes) { *modes = _mm_getcsr() & ~0x3f; }
static inline void set_modes(const Modes *modes) { if ((_mm_getcsr() & ~0x3f) != *modes) _mm_setcsr(*modes); }
static inline int rounds_as_usual(void) { return (_mm_getcsr() & 0xe040) == 0; }
static inline void relax(void) { _mm_pause(); }
#else
typedef fenv_t Modes;
static inline int raised_errors(void) { return fetestexcept(ALL_ERRORS); }
static inline void clear_errors(void) { feclearexcept(ALL_ERRORS); }
static inline void get_modes(Modes *modes) { fegetenv(modes); }
static inline void set_modes(const Modes *modes) { fesetenv(modes); }
static inline int rounds_as_usual(void) { return fegetround() == FE_TONEAREST; }
static inline void relax(void) {}
#endif

/* The processor's flags, in the order of NumPy's bits. */
static const int flag_of_bit[4] = {FE_DIVBYZERO, FE_OVERFLOW, FE_UNDERFLOW, FE_INVALID};

static inline int as_flags(int bits) {
    int flags = 0;
    for (int bit = 0; bit < 4; bit++) flags |= bits >> bit & 1 ? flag_of_bit[bit] : 0;
    return flags;
}

static inline int as_bits(int flags) {
    int bits = 0;
    for (int bit = 0; bit < 4; bit++) bits |= (flags & flag_of_bit[bit] ? 1 : 0) << bit;
    return bits;
}
