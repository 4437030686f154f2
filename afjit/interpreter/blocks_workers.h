/* Threads that share out the tasks of one job. Only `together` has them call Python. */

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum { MAX_WORKERS = 64, SPIN_NANOSECONDS = 150000 };

typedef void (*Task)(void *job, int worker, npy_intp task);

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t woken;
    int started;
    /* Odd while a job is open to helpers. */
    atomic_uint round;
    atomic_int inside, asleep;
    /* Each worker starts on the same share of every job, which is in its cache, then helps others. */
    struct { _Alignas(64) _Atomic npy_intp taken; } shares[MAX_WORKERS];
    npy_intp tasks;
    int workers;
    Task work;
    void *job;
} team = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void take_tasks(int worker) {
    for (int turn = 0; turn < team.workers; turn++) {
        int share = (worker + turn) % team.workers;
        npy_intp first = team.tasks * share / team.workers, end = team.tasks * (share + 1) / team.workers;
        for (npy_intp task; (task = first + team.shares[share].taken++) < end;) team.work(team.job, worker, task);
    }
}

static void *help(void *number) {
    int worker = (int)(size_t)number;
    for (unsigned seen = 0;;) {
        /* Sweeps come in bursts, and waking a thread takes as long as a short one. */
        for (long long end = nanoseconds() + SPIN_NANOSECONDS; team.round == seen; sched_yield()) {
            if (nanoseconds() < end) continue;
            pthread_mutex_lock(&team.mutex);
            team.asleep++;
            while (team.round == seen) pthread_cond_wait(&team.woken, &team.mutex);
            team.asleep--;
            pthread_mutex_unlock(&team.mutex);
        }
        seen = team.round;
        team.inside++;
        if (seen & 1 && team.round == seen && worker < team.workers) take_tasks(worker);
        team.inside--;
    }
    return NULL;
}

static void forget_workers(void) {
    team.mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    team.woken = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    team.started = team.inside = team.asleep = team.round = 0;
}

static void start_workers(int workers) {
    static int forks_handled;
    sigset_t all, before;
    pthread_t thread;
    if (!forks_handled++) pthread_atfork(NULL, NULL, forget_workers);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (team.started + 1 < workers && !pthread_create(&thread, NULL, help, (void *)(size_t)(team.started + 1))) {
        pthread_detach(thread);
        team.started++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The caller works too, and waits only for helpers that have begun. It holds the runtime's lock. */
static void share_out(Task work, void *job, npy_intp tasks, int workers) {
    if (workers < 2 || tasks < 2) {
        for (npy_intp task = 0; task < tasks; task++) work(job, 0, task);
        return;
    }
    if (team.started + 1 < workers) start_workers(workers);
    team.work = work, team.job = job, team.tasks = tasks, team.workers = workers;
    for (int share = 0; share < workers; share++) team.shares[share].taken = 0;
    team.round++;
    if (team.asleep) {
        pthread_mutex_lock(&team.mutex);
        pthread_cond_broadcast(&team.woken);
        pthread_mutex_unlock(&team.mutex);
    }
    take_tasks(0);
    team.round++;
    while (team.inside) sched_yield();
}
