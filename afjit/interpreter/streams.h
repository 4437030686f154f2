/* The streams of NumPy's two usual bit generators, in bulk. NumPy calls a function for each word
   and branches on its bits. These loops take a batch of words, never more than will be used, and
   turn them into numbers without a branch. */

#include <math.h>
#include <string.h>

#include <numpy/random/bitgen.h>

#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
#define WIDE __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), optimize("O3")))
#else
#define WIDE
#endif

enum { BATCH = 1024, WORDS = 624, MIDDLE = 397 };

typedef unsigned __int128 Wide;

/* The state of a PCG64, or with `twisted` that of an MT19937. */
typedef struct {
    int twisted, has_half, position;
    npy_uint64 state[2], increment[2];
    npy_uint32 half, key[WORDS];
} Stream;

static const Wide MULTIPLIER = (Wide)0x2360ED051FC65DA4 << 64 | 0x4385DF649FCCF645;

static inline npy_intp at_most(npy_intp count, npy_intp most) { return count < most ? count : most; }

static inline Wide joined(const npy_uint64 *halves) { return (Wide)halves[0] << 64 | halves[1]; }

static inline void set_state(Stream *stream, Wide state) { stream->state[0] = state >> 64, stream->state[1] = state; }

static inline npy_uint64 permuted(Wide state) {
    npy_uint64 folded = (npy_uint64)(state >> 64) ^ (npy_uint64)state, turn = state >> 122;
    return folded >> turn | folded << (-turn & 63);
}

/* Two steps at a time, since each waits for a long multiplication. */
WIDE static void long_words(Stream *stream, npy_uint64 *words, npy_intp count) {
    Wide increment = joined(stream->increment), twice = increment * (MULTIPLIER + 1);
    Wide even = joined(stream->state), odd = even * MULTIPLIER + increment;
    for (; count > 1; count -= 2, words += 2) {
        even = even * (MULTIPLIER * MULTIPLIER) + twice;
        words[0] = permuted(odd), words[1] = permuted(even);
        odd = odd * (MULTIPLIER * MULTIPLIER) + twice;
    }
    if (count) *words = permuted(even = odd);
    set_state(stream, even);
}

static void skip_long_words(Stream *stream, npy_uint64 count) {
    Wide state = joined(stream->state), factor = MULTIPLIER, addend = joined(stream->increment);
    for (; count; count >>= 1, addend *= factor + 1, factor *= factor)
        if (count & 1) state = state * factor + addend;
    set_state(stream, state);
}

static inline npy_uint32 twist(npy_uint32 word, npy_uint32 next, npy_uint32 far) {
    return far ^ ((word & 0x80000000) | (next & 0x7fffffff)) >> 1 ^ (-(next & 1) & 0x9908b0df);
}

WIDE static void twisted_words(Stream *stream, npy_uint32 *restrict words, npy_intp count) {
    npy_uint32 *key = stream->key;
    for (npy_intp some; count; count -= some, words += some, stream->position += some) {
        if (stream->position == WORDS) {
            for (int n = 0; n < WORDS - MIDDLE; n++) key[n] = twist(key[n], key[n + 1], key[n + MIDDLE]);
            for (int n = WORDS - MIDDLE; n < WORDS - 1; n++) key[n] = twist(key[n], key[n + 1], key[n + MIDDLE - WORDS]);
            key[WORDS - 1] = twist(key[WORDS - 1], key[0], key[MIDDLE - 1]);
            stream->position = 0;
        }
        some = at_most(count, WORDS - stream->position);
        npy_uint32 *ahead = key + stream->position;
        for (npy_intp n = 0; n < some; n++) {
            npy_uint32 word = ahead[n] ^ ahead[n] >> 11;
            word ^= word << 7 & 0x9d2c5680, word ^= word << 15 & 0xefc60000;
            words[n] = word ^ word >> 18;
        }
    }
}

/* At most a batch. A PCG64 gives the low half of a long word first, and keeps the other. */
static void short_words(Stream *stream, npy_uint32 *words, npy_intp count) {
    npy_uint64 pairs[BATCH / 2];
    if (stream->twisted) return twisted_words(stream, words, count);
    if (stream->has_half) *words++ = stream->half, count--;
    long_words(stream, pairs, (count + 1) / 2);
    memcpy(words, pairs, count * sizeof(*words));
    if (count) stream->half = pairs[(count - 1) / 2] >> 32;
    stream->has_half = count & 1;
}

WIDE static void fill_uniform(Stream *stream, double *out, npy_intp count, double low, double width) {
    union { npy_uint64 longs[BATCH]; npy_uint32 shorts[2 * BATCH]; } words;
    for (npy_intp some; (some = at_most(count, BATCH)); count -= some, out += some) {
        if (stream->twisted) {
            twisted_words(stream, words.shorts, 2 * some);
            for (npy_intp n = 0; n < some; n++)
                out[n] = low + width * (((int)(words.shorts[2 * n] >> 5) * 0x1p26 + (int)(words.shorts[2 * n + 1] >> 6)) * 0x1p-53);
        } else {
            long_words(stream, words.longs, some);
            for (npy_intp n = 0; n < some; n++) out[n] = low + width * ((npy_int64)(words.longs[n] >> 11) * 0x1p-53);
        }
    }
}

WIDE static void fill_singles(Stream *stream, float *out, npy_intp count) {
    npy_uint32 words[BATCH];
    for (npy_intp some; (some = at_most(count, BATCH)); count -= some, out += some) {
        short_words(stream, words, some);
        for (npy_intp n = 0; n < some; n++) out[n] = (int)(words[n] >> 8) * 0x1p-24f;
    }
}

/* `width` is from 2 to 2^32 - 1. A twister masks and rejects, and a PCG64 multiplies and rejects. */
static void fill_integers(Stream *stream, npy_int64 *out, npy_intp count, npy_int64 low, npy_uint32 width) {
    npy_uint32 words[BATCH], mask = ~0u >> __builtin_clz(width - 1), uneven = -width % width;
    for (npy_int64 *end = out + count; out < end;) {
        npy_intp some = at_most(end - out, BATCH);
        short_words(stream, words, some);
        if (stream->twisted)
            for (npy_intp n = 0; n < some; n++) *out = low + (words[n] & mask), out += (words[n] & mask) < width;
        else
            for (npy_intp n = 0; n < some; n++) *out = low + ((npy_uint64)words[n] * width >> 32), out += words[n] * width >= uneven;
    }
}

/* The legacy normals come in pairs, from points in the unit disc. `count` is even. */
static void fill_disc(Stream *stream, double *out, npy_intp count) {
    double points[BATCH];
    for (double *end = out + count; out < end;) {
        npy_intp some = at_most(end - out, BATCH);
        fill_uniform(stream, points, some, -1, 2);
        for (npy_intp n = 0; n < some; n += 2) {
            double square = points[n] * points[n] + points[n + 1] * points[n + 1];
            out[0] = points[n + 1], out[1] = points[n], out += 2 * ((square < 1) & (square != 0));
        }
    }
}

WIDE static void disc_to_normals(double *out, npy_intp count, double mean, double deviation) {
    double squares[BATCH], logs[BATCH];
    for (npy_intp some; (some = at_most(count / 2, BATCH)); count -= 2 * some, out += 2 * some) {
        for (npy_intp n = 0; n < some; n++) squares[n] = out[2 * n + 1] * out[2 * n + 1] + out[2 * n] * out[2 * n];
        for (npy_intp n = 0; n < some; n++) logs[n] = log(squares[n]);
        for (npy_intp n = 0; n < some; n++) {
            double factor = sqrt(-2 * logs[n] / squares[n]);
            out[2 * n] = mean + deviation * (factor * out[2 * n]), out[2 * n + 1] = mean + deviation * (factor * out[2 * n + 1]);
        }
    }
}

static void uniform_to_exponential(double *out, npy_intp count, double scale) {
    for (npy_intp n = 0; n < count; n++) out[n] = scale * -log(1 - out[n]);
}

/* A `Generator` makes 99 of 100 normals from one word, by its layer's width. NumPy's own function
   does the others, on words that are replayed to it. */
typedef struct {
    npy_uint64 *next, *end;
    Stream *stream;
    int overran;
} Replay;

static double (*numpy_normal)(bitgen_t *);
static struct { npy_uint64 limit; double widths[2]; } layers[256];

static uint64_t replayed_word(void *state) {
    Replay *replay = state;
    npy_uint64 word = 1ULL << 63;
    if (replay->next < replay->end) return *replay->next++;
    if (replay->stream) long_words(replay->stream, &word, 1);
    replay->overran = 1;
    return word;
}

static double replayed_double(void *state) { return (replayed_word(state) >> 11) * 0x1p-53; }

static double replayed_normal(Replay *replay) {
    bitgen_t generator = {replay, replayed_word, NULL, replayed_double, NULL};
    return numpy_normal(&generator);
}

/* Find each layer's width, and the least size for which one word is not enough, by asking. */
static void learn_layers(size_t function) {
    numpy_normal = (double (*)(bitgen_t *))function;
    for (int layer = 0; layer < 256; layer++) {
        npy_uint64 low = 0, high = 1ULL << 52, word;
        while (low < high) {
            word = (low + high) / 2 << 9 | layer;
            Replay replay = {&word, &word + 1};
            replayed_normal(&replay);
            if (replay.overran) high = word >> 9;
            else low = (word >> 9) + 1;
        }
        word = 1 << 9 | layer;
        layers[layer].limit = low, layers[layer].widths[0] = replayed_normal(&(Replay){&word, &word + 1});
        layers[layer].widths[1] = -layers[layer].widths[0];
    }
}

static void fill_normals(Stream *stream, double *out, npy_intp count, double mean, double deviation) {
    npy_uint64 words[BATCH];
    for (double *end = out + count; out < end;) {
        npy_uint64 *next = words, *last = words + at_most(end - out, BATCH);
        long_words(stream, words, last - words);
        while (next < last) {
            npy_uint64 layer = *next & 255, size = *next << 3 >> 12;
            double normal = (npy_int64)size * layers[layer].widths[*next >> 8 & 1];
            if (__builtin_expect(size < layers[layer].limit, 1)) next++;
            else {
                Replay replay = {next, last, stream};
                normal = replayed_normal(&replay), next = replay.next;
            }
            *out++ = mean + deviation * normal;
        }
    }
}

enum { UNIFORM, SINGLES, INTEGERS, NARROW_INTEGERS, NORMALS, DISC };

/* A draw that one thread has to make from start to end, and that leaves `stream` where it ends. */
typedef struct {
    Stream stream;
    int kind;
    char *out;
    npy_intp count;
    /* The start and the width of a range, or a mean and a deviation. Those of integers are exact. */
    double location, scale;
    npy_int64 low;
} Draw;

static void make_draw(void *job) {
    Draw *draw = job;
    npy_int64 wide[BATCH];
    switch (draw->kind) {
    case UNIFORM: return fill_uniform(&draw->stream, (double *)draw->out, draw->count, draw->location, draw->scale);
    case SINGLES: return fill_singles(&draw->stream, (float *)draw->out, draw->count);
    case INTEGERS: return fill_integers(&draw->stream, (npy_int64 *)draw->out, draw->count, draw->low, draw->scale);
    case NORMALS: return fill_normals(&draw->stream, (double *)draw->out, draw->count, draw->location, draw->scale);
    case DISC: return fill_disc(&draw->stream, (double *)draw->out, draw->count);
    }
    for (npy_intp start = 0, some; (some = at_most(draw->count - start, BATCH)); start += some) {
        fill_integers(&draw->stream, wide, some, draw->low, draw->scale);
        for (npy_intp n = 0; n < some; n++) ((npy_int32 *)draw->out)[start + n] = wide[n];
    }
}
