/* Results come from free lists. Giving their pages back to the system and faulting them in again
   is half of NumPy's time on arrays of 100 kB and more. The GIL guards the lists. */

#include <sys/mman.h>

enum { HEADER = 64, CLASSES = 232, LARGE = 1 << 21, SMALL_POOL = 1 << 25, LARGE_POOL = 1 << 30 };

typedef struct Block {
    struct Block *next;
    void *start;
    size_t size;
    int size_class;
} Block;

static Block *free_blocks[CLASSES];
/* Bytes in the lists, of small blocks and of large; and of large ones in use, now and at most. */
static size_t pooled_bytes[2], large_in_use, large_peak;

/* Give so many bytes of large blocks back to the system, the largest first. */
static void pool_release(size_t size) {
    size_t keep = size < pooled_bytes[1] ? pooled_bytes[1] - size : 0;
    for (int size_class = CLASSES - 1; pooled_bytes[1] > keep;) {
        Block *block = free_blocks[size_class];
        if (!block) {
            size_class--;
            continue;
        }
        free_blocks[size_class] = block->next;
        pooled_bytes[1] -= block->size;
        free(block->start);
    }
}

static Block *new_block(size_t size, int size_class) {
    static unsigned turn;
    /* A load waits for an unrelated store that is a multiple of 4096 bytes away. */
    size_t offset = size >= 1 << 16 ? turn++ * 11 * HEADER % 4096 : 0;
    void *start;
    if (size >= LARGE) {
        /* The lists never raise the peak of memory by much. */
        if (large_in_use + size > large_peak) large_peak = large_in_use + size;
        size_t total = large_in_use + size + pooled_bytes[1], most = large_peak + large_peak / 16 + SMALL_POOL / 2;
        if (total > most) pool_release(total - most);
    }
    if (posix_memalign(&start, size >= LARGE ? LARGE : HEADER, offset + HEADER + size)) {
        pool_release(pooled_bytes[1]);
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    if (size >= LARGE) madvise(start, size, MADV_HUGEPAGE);
#endif
    Block *block = (Block *)((char *)start + offset);
    block->start = start, block->size = size, block->size_class = size_class;
    return block;
}

static inline void *pool_malloc(void *context, size_t size) {
    /* Four classes to each power of two, from 256 bytes. */
    size_t last = size < 256 ? 255 : size - 1;
    int shift = 61 - __builtin_clzll(last), size_class = 4 * (shift - 5) + (int)(last >> shift) - 7;
    Block *block = free_blocks[size_class];
    if (block) {
        free_blocks[size_class] = block->next;
        pooled_bytes[block->size >= LARGE] -= block->size;
    } else if (!(block = new_block(((last >> shift) + 1) << shift, size_class))) {
        return NULL;
    }
    if (block->size >= LARGE) large_in_use += block->size;
    return (char *)block + HEADER;
}

static inline void pool_free(void *context, void *data, size_t size) {
    if (!data) return;
    Block *block = (Block *)((char *)data - HEADER);
    int large = block->size >= LARGE;
    if (large) large_in_use -= block->size;
    if (pooled_bytes[large] + block->size > (large ? LARGE_POOL : SMALL_POOL)) {
        free(block->start);
        return;
    }
    block->next = free_blocks[block->size_class];
    free_blocks[block->size_class] = block;
    pooled_bytes[large] += block->size;
}

static void *pool_calloc(void *context, size_t count, size_t size) {
    void *data = pool_malloc(context, count * size);
    return data ? memset(data, 0, count * size) : NULL;
}

static void *pool_realloc(void *context, void *data, size_t size) {
    void *moved = pool_malloc(context, size);
    if (moved && data) {
        size_t had = ((Block *)((char *)data - HEADER))->size;
        memcpy(moved, data, had < size ? had : size);
        pool_free(context, data, had);
    }
    return moved;
}

static PyDataMem_Handler handler = {
    "afjit", 1, {NULL, pool_malloc, pool_calloc, pool_realloc, pool_free}};
