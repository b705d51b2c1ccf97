/* libdw takes a lock for every attribute that it reads: a tenth of the worker's time. The sandbox allows no thread. */
#include <pthread.h>

#define NO_LOCK(name)                                                                                                  \
    __attribute__((visibility("default"))) int name(pthread_rwlock_t *lock __attribute__((unused)))                    \
    {                                                                                                                  \
        return 0;                                                                                                      \
    }

NO_LOCK(pthread_rwlock_rdlock)
NO_LOCK(pthread_rwlock_tryrdlock)
NO_LOCK(pthread_rwlock_wrlock)
NO_LOCK(pthread_rwlock_trywrlock)
NO_LOCK(pthread_rwlock_unlock)
