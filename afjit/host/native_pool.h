/* Memory comes from free lists. Giving its pages back to the system and faulting them in again is
   half of NumPy's time on arrays of 100 kB and more. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The GIL guards the lists of small blocks, and a mutex those of the others. */
enum { HEADER = 64, CLASSES = 232, MEDIUM = 1 << 14, FIRST_MEDIUM_CLASS = 24, LARGE = 1 << 21, UNLISTED = -1 };
/* The most in the lists of small blocks, and what the others keep however little is in use. */
enum { SMALL_POOL = 1 << 21, ALWAYS_KEPT = 1 << 22 };

typedef struct Block {
    struct Block *next;
    void *start;
    size_t size;
    int size_class;
    /* The reaper's count of its rounds when this was freed. */
    unsigned round;
    /* Of a large block: how many of its bytes, from the first, are in huge pages. */
    size_t huge;
    /* Of one that is not small: how many of its bytes were asked for. */
    size_t asked;
} Block;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t dismissed;
    Block *lists[CLASSES];
    /* Bytes in the lists of small blocks and of the others; and of the others in use. */
    size_t small, listed, in_use;
    /* Bytes of small blocks, listed or not; what was asked for of the others; and the most ever wanted. */
    size_t all_small, asked, peak;
    unsigned round;
    pthread_t reaper;
    int is_reaping, has_reaper;
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static inline Block *block_of(void *data) { return (Block *)((char *)data - HEADER); }

static void give_back(Block *block) {
    void *start = block->start;
    if (block->size >= LARGE) return (void)munmap(start, block->size + 2 * LARGE);
    /* The allocator would keep the pages. */
    size_t page = getpagesize(), first = ((size_t)block + HEADER + page - 1) / page * page, end = ((size_t)block + block->size) / page * page;
    if (first < end) madvise((void *)first, end - first, MADV_DONTNEED);
    free(start);
}

/* With the mutex held: free blocks from before a round, the largest first, until `keep` bytes are left. */
static void trim(size_t keep, unsigned before) {
    for (int size_class = CLASSES; size_class-- > FIRST_MEDIUM_CLASS && pool.listed > keep;) {
        for (Block **place = pool.lists + size_class, *block; (block = *place) && pool.listed > keep;) {
            if (block->round >= before) {
                place = &block->next;
                continue;
            }
            *place = block->next, pool.listed -= block->size;
            give_back(block);
        }
    }
}

/* Gives back what has not been used for a second, and ends when there is little left. */
static void *reap(void *unused) {
    pthread_mutex_lock(&pool.mutex);
    while (pool.is_reaping && pool.listed > ALWAYS_KEPT) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += until.tv_nsec >= 500000000, until.tv_nsec = (until.tv_nsec + 500000000) % 1000000000;
        if (pthread_cond_timedwait(&pool.dismissed, &pool.mutex, &until) && ++pool.round > 2) trim(0, pool.round - 2);
    }
    pool.is_reaping = 0;
    pthread_mutex_unlock(&pool.mutex);
    return NULL;
}

static void start_reaper(void) {
    sigset_t all, before;
    if (pool.has_reaper) pthread_join(pool.reaper, NULL);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pool.is_reaping = pool.has_reaper = !pthread_create(&pool.reaper, NULL, reap, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Python warns of a fork while other threads run, so the reaper ends first. */
static void lock_for_fork(void) {
    for (pthread_mutex_lock(&pool.mutex); pool.has_reaper; pthread_mutex_lock(&pool.mutex)) {
        pthread_t reaper = pool.reaper;
        pool.is_reaping = 0, pool.has_reaper = -1;
        pthread_cond_signal(&pool.dismissed);
        pthread_mutex_unlock(&pool.mutex);
        pthread_join(reaper, NULL);
        pool.has_reaper = 0;
    }
}

static void unlock_after_fork(void) { pthread_mutex_unlock(&pool.mutex); }

static void pool_release(size_t size) {
    pthread_mutex_lock(&pool.mutex);
    trim(size < pool.listed ? pool.listed - size : 0, ~0u);
    pthread_mutex_unlock(&pool.mutex);
}

static size_t pool_bytes(void) { return pool.small + pool.listed; }

/* A large block is a mapping of its own, and so is full of zeros. */
static Block *new_block(size_t size, int size_class) {
    static unsigned turn;
    /* A load waits for an unrelated store that is a multiple of 4096 bytes away. */
    size_t offset = size >= 4 * MEDIUM ? turn++ * 11 * HEADER % 4096 : 0;
    char *start;
    if (size < LARGE) {
        /* glibc's own aligned blocks leave gaps, which keep free ones from joining. */
        if (!(start = malloc(offset + 2 * HEADER + size))) return NULL;
        offset += -(size_t)start % HEADER;
    } else {
        start = mmap(NULL, size + 2 * LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED) return NULL;
        offset += -(size_t)start % LARGE;
    }
    Block *block = (Block *)(start + offset);
    *block = (Block){NULL, start, size, size_class};
    return block;
}

static inline char *first_page(Block *block) { return (char *)block - (size_t)block % LARGE; }

/* Only whole huge pages of what was asked for, so that the rest of a block takes no memory. */
static inline void use_huge_pages(Block *block, size_t size) {
#ifdef MADV_HUGEPAGE
    if (size >= LARGE) madvise(first_page(block), block->huge = size - size % LARGE, MADV_HUGEPAGE);
#endif
}

/* With the mutex held: unlist the large block that is nearest to a class in size, if there is one. */
static Block *nearest_listed(int wanted) {
    int found = 0;
    for (int size_class = FIRST_MEDIUM_CLASS; size_class < CLASSES && found < wanted; size_class++)
        if (pool.lists[size_class] && pool.lists[size_class]->huge) found = size_class;
    Block *block = found ? pool.lists[found] : NULL;
    if (block) pool.lists[found] = block->next, pool.listed -= block->size;
    return block;
}

/* Free a large block, but move its pages to the start of a new one. The system would clear new pages. */
static void pass_on_pages(Block *old, Block *block) {
    Block own = *block;
    char *start = old->start, *end = start + old->size + 2 * LARGE, *moved = first_page(old);
    size_t length = old->huge < own.huge ? old->huge : own.huge;
#ifdef MREMAP_FIXED
    /* Another thread may map the gap that this leaves, so only what is around it is unmapped. */
    if (length && mremap(moved, length, own.huge, MREMAP_MAYMOVE | MREMAP_FIXED, first_page(block)) != MAP_FAILED) {
        if (start < moved) munmap(start, moved - start);
        start = moved + length, *block = own;
    } else if (length) {
        /* A move that fails may have unmapped its target. */
        if (mmap(first_page(block), own.huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) abort();
        *block = own;
    }
#endif
    munmap(start, end - start);
}

/* The end of a large block takes no memory. */
static inline size_t bytes_taken(size_t size, size_t asked) { return size < LARGE ? size : asked; }

/* With the mutex held: what the lists may hold, so that they never raise the peak of memory by much. */
static inline size_t room_for_lists(void) {
    size_t wanted = pool.asked + (pool.all_small > pool.small ? pool.all_small - pool.small : 0);
    if (wanted > pool.peak) pool.peak = wanted;
    size_t allowed = pool.peak + pool.peak / 32 + ALWAYS_KEPT, taken = pool.in_use + pool.all_small;
    return allowed > taken + ALWAYS_KEPT ? allowed - taken : ALWAYS_KEPT;
}

static Block *new_small_block(size_t size, int size_class) {
    Block *block = new_block(size, size_class);
    if (block) __atomic_add_fetch(&pool.all_small, size, __ATOMIC_RELAXED);
    if (pool.listed > ALWAYS_KEPT) {
        pthread_mutex_lock(&pool.mutex);
        trim(room_for_lists(), ~0u);
        pthread_mutex_unlock(&pool.mutex);
    }
    return block;
}

static void free_small_block(Block *block) {
    __atomic_sub_fetch(&pool.all_small, block->size, __ATOMIC_RELAXED);
    free(block->start);
}

static void *take_listed(size_t asked, size_t size, int size_class, int zeros) {
    pthread_mutex_lock(&pool.mutex);
    /* Fresh zeros take no memory until they are touched, which for a very large array matters more. */
    Block *block = zeros && size >= 16 * LARGE ? NULL : pool.lists[size_class];
    /* Where sizes keep changing, one that is up to twice as large does better than new pages. */
    for (int larger = 1; !block && larger <= 4 && size < LARGE / 2; larger++) block = pool.lists[size_class + larger];
    if (block) pool.lists[block->size_class] = block->next, pool.listed -= size = block->size;
    pool.in_use += bytes_taken(size, asked);
    pool.asked += asked;
    size_t kept = room_for_lists();
    Block *old = !block && !zeros && asked >= LARGE && pool.listed > kept ? nearest_listed(size_class) : NULL;
    if (!block) trim(kept, ~0u);
    pthread_mutex_unlock(&pool.mutex);
    int is_clean = !block && size >= LARGE;
    if (!block && !(block = new_block(size, size_class))) pool_release(~(size_t)0), block = new_block(size, size_class);
    if (!block) {
        if (old) give_back(old);
        pthread_mutex_lock(&pool.mutex);
        pool.in_use -= bytes_taken(size, asked), pool.peak = pool.asked -= asked;
        pthread_mutex_unlock(&pool.mutex);
        return NULL;
    }
    if (is_clean) use_huge_pages(block, asked);
    if (old) pass_on_pages(old, block);
    block->asked = asked;
    return zeros && !is_clean ? memset((char *)block + HEADER, 0, asked) : (char *)block + HEADER;
}

static inline void *take_block(size_t asked, int zeros) {
    if (asked >> 60) return NULL;
#ifdef __SANITIZE_ADDRESS__
    /* Rounded and reused blocks would hide an overrun, or a use after a free, from the sanitizer. */
    Block *exact;
    if (posix_memalign((void **)&exact, HEADER, HEADER + asked)) return NULL;
    *exact = (Block){NULL, exact, asked, UNLISTED};
    return zeros ? memset((char *)exact + HEADER, 0, asked) : (char *)exact + HEADER;
#endif
    /* Four classes to each power of two, from 256 bytes. */
    size_t last = asked < 256 ? 255 : asked - 1;
    int shift = 61 - __builtin_clzll(last), size_class = 4 * (shift - 5) + (int)(last >> shift) - 7;
    size_t size = ((last >> shift) + 1) << shift;
    if (size >= MEDIUM) return take_listed(asked, size, size_class, zeros);
    Block *block = pool.lists[size_class];
    if (block) pool.lists[size_class] = block->next, pool.small -= size;
    else if (!(block = new_small_block(size, size_class))) return NULL;
    return zeros ? memset((char *)block + HEADER, 0, asked) : (char *)block + HEADER;
}

static inline void *pool_malloc(void *context, size_t size) { return take_block(size, 0); }
static void *pool_calloc(void *context, size_t count, size_t size) { return take_block(count * size, 1); }

static inline void pool_free(void *context, void *data, size_t size) {
    if (!data) return;
    Block *block = block_of(data);
    if (block->size_class == UNLISTED) return free(block->start);
    if (block->size < MEDIUM) {
        if (pool.small > SMALL_POOL) return free_small_block(block);
        block->next = pool.lists[block->size_class], pool.lists[block->size_class] = block, pool.small += block->size;
        return;
    }
    pthread_mutex_lock(&pool.mutex);
    block->next = pool.lists[block->size_class], pool.lists[block->size_class] = block, block->round = pool.round;
    pool.listed += block->size, pool.in_use -= bytes_taken(block->size, block->asked), pool.asked -= block->asked;
    if (pool.listed > 8 * ALWAYS_KEPT && !pool.is_reaping && pool.has_reaper >= 0) start_reaper();
    pthread_mutex_unlock(&pool.mutex);
}

/* NumPy calls this without the GIL while it reads a file, so it leaves the small lists alone. */
static void *pool_realloc(void *context, void *data, size_t size) {
    Block *old = data ? block_of(data) : NULL, *block;
    if (old && old->size_class == UNLISTED) {
        if (!(block = realloc(old, HEADER + size))) return NULL;
    } else {
        if (!(block = malloc(HEADER + size))) return NULL;
        if (old) memcpy((char *)block + HEADER, data, old->size < size ? old->size : size);
        if (old && old->size < MEDIUM) free_small_block(old);
        else pool_free(context, data, 0);
    }
    *block = (Block){NULL, block, size, UNLISTED};
    return (char *)block + HEADER;
}

static PyDataMem_Handler handler = {"afjit", 1, {NULL, pool_malloc, pool_calloc, pool_realloc, pool_free}};
