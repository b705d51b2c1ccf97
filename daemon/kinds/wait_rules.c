#include "daemon/kinds/wait_rules.h"

#include "common/memory.h"
#include "schema/model/waits.h"

/* The kernel's stacks lack the functions that call the scheduler themselves, so these are their callers. */
const struct wait_rule wait_rules[] = {
    {CAUSE_MEMORY, IN_KERNEL,
     "try_to_free_pages try_to_free_mem_cgroup_pages *mem_cgroup_handle_over_high reclaim_throttle do_swap_page "
     "try_to_compact_pages *migration_entry_wait* mem_cgroup_oom_synchronize"},
    {CAUSE_DISK, IN_KERNEL,
     "balance_dirty_pages jbd2_log_wait_commit wait_transaction_locked xlog_wait_on_iclog xlog_cil_force_seq "
     "btrfs_commit_transaction wb_wait_for_completion submit_bio_wait request_wait_answer blk_mq_get_tag rq_qos_wait "
     "folio_wait_bit* __wait_on_buffer"},
    {CAUSE_LOCK, IN_KERNEL,
     "locks_lock_inode_wait fcntl_setlk do_lock_file_wait *sys_flock *do_semtimedop futex_lock_pi "
     "lock_mm_and_find_vma xfs_ilock btrfs_inode_lock __lock_sock *fdget_pos"},
    {CAUSE_IDLE, IN_KERNEL,
     "do_accept inet_csk_accept unix_accept *sys_pause *sigsuspend *sigtimedwait signalfd_* n_tty_read inotify_read "
     "eventfd_read fuse_dev_do_read do_msgrcv wq_sleep"},
    {CAUSE_NETWORK, IN_KERNEL,
     "sk_wait_data sk_stream_wait_* *inet_stream_connect *skb_wait_for_more_packets sock_alloc_send_pskb "
     "unix_stream_read_generic unix_stream_data_wait unix_wait_for_peer rpc_wait_bit_killable"},
    {CAUSE_PIPE, IN_KERNEL, "*pipe_read *pipe_write pipe_wait_* wait_for_partner"},
    /* The kernel's mutexes and semaphores leave no frame. These mostly wait for the lock on the mappings. */
    {CAUSE_LOCK, IN_KERNEL, "vm_mmap_pgoff __vm_munmap do_mprotect_pkey do_madvise *sys_brk *sys_mremap dup_mmap"},
    {CAUSE_CHILD, IN_KERNEL, "do_wait kernel_wait4 kernel_waitid kernel_clone"},
    {CAUSE_TIMER, IN_KERNEL, "hrtimer_nanosleep* do_nanosleep timerfd_read*"},

    /* PostgreSQL waits for its reads as it does for work. */
    {CAUSE_DISK, IN_PROGRAM, "pgaio_wref_wait pgaio_io_wait"},

    /* Locks, and waits that only look like them, all end in a futex or a poll. The program's frames tell them apart. */
    {CAUSE_LOCK, IN_PROGRAM, /* C, C++ and Rust */
     "*pthread_mutex_*lock* *pthread_rwlock_*lock* *lll_lock_wait* *mtx_lock absl::*Mutex::*Lock* "
     "*::lock_contended *::read_contended *::write_contended parking_lot::*_slow"},
    {CAUSE_LOCK, IN_PROGRAM, "runtime.lock2"},
    {CAUSE_LOCK, IN_PROGRAM, /* Java */
     "ObjectMonitor::enter* ObjectMonitor::EnterI *monitor_locking* *Runtime*::monitorenter* "
     "java.util.concurrent.locks.*Lock.*[lL]ock*"},
    {CAUSE_LOCK, IN_PROGRAM, "take_gil PyEval_RestoreThread PyEval_AcquireThread"},
    {CAUSE_LOCK, IN_PROGRAM, "Thread::Mutex#* Monitor#enter Monitor#synchronize rb_mutex_lock"},
    {CAUSE_LOCK, IN_PROGRAM, "System.Threading.Monitor.*Enter* System.Threading.Lock.*Enter* AwareLock::Enter*"},
    {CAUSE_LOCK, IN_PROGRAM, "ProcSleep LockAcquireExtended LWLockAcquire* LockBufferForCleanup"},
    {CAUSE_NETWORK, IN_PROGRAM, "SyncRepWaitForLSN secure_write"},
    {CAUSE_TIMER, IN_PROGRAM,
     "JVM_Sleep* java.lang.Thread.sleep* Kernel#sleep System.Threading.Thread.Sleep* pg_sleep"},
    {CAUSE_CHILD, IN_PROGRAM, "*pthread_join *pthread_clockjoin_ex java.lang.Thread.join Thread#join"},
    /* Python's conditions, queues and joins are made of its locks. */
    {CAUSE_CHILD, AS_LAST_SCRIPT, "Thread.join *_wait_for_tstate_lock _shutdown"},
    {CAUSE_IDLE, AS_LAST_SCRIPT, "Condition.wait wait _worker Pool._handle_* worker"},
    {CAUSE_LOCK, IN_PROGRAM, "PyThread_acquire_lock* _PyMutex_LockTimed PyMutex_Lock _PyRecursiveMutex_Lock*"},
    {CAUSE_IDLE, AS_CONDITION, "*pthread_cond_*wait*"},
    {CAUSE_IDLE, IN_PROGRAM,
     "*sem_*wait* *pthread_barrier_wait runtime.note*sleep* std::*::park* std::*Condvar::wait* std::*atomic*wait* "
     "gomp_*wait* g_cond_wait*"},

    {CAUSE_IDLE, AS_POLL, "do_sys_poll do_poll do_select core_sys_select"},
    {CAUSE_IDLE, IN_KERNEL, "ep_poll do_epoll_wait io_cqring_wait *sys_io_uring_enter"},
};

const size_t wait_rule_count = COUNT_OF(wait_rules);
