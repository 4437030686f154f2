/* Threads that share out the tasks of one job. Only `together` has them call Python. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum { MAX_WORKERS = 64, SPIN_NANOSECONDS = 150000 };
enum { IDLE, ASKED, WORKING, DISMISSED };
enum { NO_ERRAND, POSTED, BEGUN, FINISHED };

typedef void (*Task)(void *job, int worker, npy_intp task);

typedef struct {
    _Alignas(64) atomic_int state;
    atomic_int asleep;
    /* Each worker starts on the same share of every job, which is in its cache, then helps others. */
    _Atomic npy_intp taken;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t woken;
} Worker;

static struct {
    Worker members[MAX_WORKERS];
    npy_intp tasks;
    int workers, started;
    Task work;
    void *job;
    Modes modes;
    atomic_int busy;
} team;

/* Work that the first helper does while the caller goes on. It then joins whatever job is in progress. */
static struct {
    atomic_int state;
    void (*work)(void *job);
    void *job;
    Modes modes;
} errand;

static inline long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void take_tasks(int worker) {
    for (int turn = 0; turn < team.workers; turn++) {
        int share = (worker + turn) % team.workers;
        npy_intp first = team.tasks * share / team.workers, count = team.tasks * (share + 1) / team.workers - first;
        _Atomic npy_intp *taken = &team.members[share].taken;
        for (npy_intp task; *taken < count && (task = (*taken)++) < count;) team.work(team.job, worker, first + task);
    }
}

/* Wait a microsecond or two for a state to end, and then offer the core to others. */
static inline void linger(Worker *member, int state) {
    for (int n = 0; n < 64 && member->state == state; n++) relax();
    if (member->state == state) sched_yield();
}

static inline int has_nothing_to_do(Worker *self) { return self->state == IDLE && !(self == team.members + 1 && errand.state == POSTED); }

static void *help(void *given) {
    Worker *self = given;
    while (self->state != DISMISSED) {
        if (self == team.members + 1 && errand.state == POSTED && atomic_compare_exchange_strong(&errand.state, &(int){POSTED}, BEGUN)) {
            set_modes(&errand.modes);
            errand.work(errand.job);
            errand.state = FINISHED;
        }
        /* Sweeps come in bursts, and waking a thread takes as long as a short one. */
        for (long long end = nanoseconds() + SPIN_NANOSECONDS; has_nothing_to_do(self); linger(self, IDLE)) {
            if (nanoseconds() < end) continue;
            pthread_mutex_lock(&self->mutex);
            self->asleep = 1;
            while (self->asleep && has_nothing_to_do(self)) pthread_cond_wait(&self->woken, &self->mutex);
            self->asleep = 0;
            pthread_mutex_unlock(&self->mutex);
            break;
        }
        if (!atomic_compare_exchange_strong(&self->state, &(int){ASKED}, WORKING)) continue;
        set_modes(&team.modes);
        take_tasks(self - team.members);
        self->state = IDLE;
    }
    return NULL;
}

static inline void wake(Worker *member) {
    if (!member->asleep) return;
    pthread_mutex_lock(&member->mutex);
    member->asleep = 0;
    pthread_cond_signal(&member->woken);
    pthread_mutex_unlock(&member->mutex);
}

static inline void tell(Worker *member, int state) {
    member->state = state;
    wake(member);
}

/* Python warns of a fork while other threads run. */
static void dismiss_workers(void) {
    if (atomic_exchange(&team.busy, 1)) return;
    for (; team.started; team.started--) {
        tell(team.members + team.started, DISMISSED);
        pthread_join(team.members[team.started].thread, NULL);
    }
    team.busy = 0;
}

static void forget_workers(void) {
    team.started = team.busy = 0;
    if (errand.state == BEGUN) errand.state = NO_ERRAND;
}

static void start_workers(int workers) {
    static int forks_handled;
    sigset_t all, before;
    if (!forks_handled++) pthread_atfork(dismiss_workers, NULL, forget_workers);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (; team.started + 1 < workers; team.started++) {
        Worker *member = team.members + team.started + 1;
        *member = (Worker){.mutex = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER};
        if (pthread_create(&member->thread, NULL, help, member)) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The caller works too, and waits only for helpers that have begun. */
static void share_out(Task work, void *job, npy_intp tasks, int workers) {
    if (workers < 2 || tasks < 2 || atomic_exchange(&team.busy, 1)) {
        for (npy_intp task = 0; task < tasks; task++) work(job, 0, task);
        return;
    }
    assert(workers <= MAX_WORKERS);
    workers = least(workers, tasks);
    if (team.started + 1 < workers) start_workers(workers);
    team.work = work, team.job = job, team.tasks = tasks, team.workers = workers = least(workers, team.started + 1);
    get_modes(&team.modes);
    for (int n = 0; n < workers; n++) atomic_store_explicit(&team.members[n].taken, 0, memory_order_relaxed);
    for (int n = 1; n < workers; n++) tell(team.members + n, ASKED);
    take_tasks(0);
    for (Worker *member = team.members + 1; member < team.members + workers; member++)
        if (!atomic_compare_exchange_strong(&member->state, &(int){ASKED}, IDLE))
            while (member->state == WORKING) linger(member, WORKING);
    team.busy = 0;
}

/* The caller holds the GIL, and has ended the errand before. False if no helper can be asked. */
static int post_errand(void (*work)(void *), void *job) {
    assert(errand.state == NO_ERRAND);
    if (atomic_exchange(&team.busy, 1)) return 0;
    if (!team.started) start_workers(2);
    int has_helper = team.started > 0;
    if (has_helper) {
        errand.work = work, errand.job = job;
        get_modes(&errand.modes);
        errand.state = POSTED;
        wake(team.members + 1);
    }
    team.busy = 0;
    return has_helper;
}

static inline int is_on_errand(void) { return errand.state == BEGUN; }

/* Call the errand off, or wait for it if it has begun. Gives whether it was done. */
static int end_errand(void) {
    if (atomic_compare_exchange_strong(&errand.state, &(int){POSTED}, NO_ERRAND)) return 0;
    for (int turn = 1; errand.state == BEGUN; turn++) turn % 64 ? relax() : (void)sched_yield();
    return atomic_exchange(&errand.state, NO_ERRAND) == FINISHED;
}
