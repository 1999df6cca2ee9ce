/* SPDX-License-Identifier: MIT */
/*
 * The kernel stops a write through the page cache at the next page once any thread of the process
 * has been killed, and that includes io_uring's workers. So a child process makes the write. The
 * child shares the caller's memory while the caller waits, so nothing is copied. It also shares
 * the file's lock, which therefore lasts until the write is complete.
 */
#include "write_process.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* The dynamic linker may save all vector registers on this stack. */
#define STACK_BYTES (32 << 10)

struct write_request {
	int fd, flags;
	struct iovec bytes;
	ssize_t result;
	int error;
};

/* It is NULL unless the program runs under ThreadSanitizer. */
extern void thread_sanitizer_init(void) __asm__("__tsan_init") __attribute__((weak));

/* The child runs on its parent's thread state, which neither libc nor a sanitizer may change. */
__attribute__((no_sanitize("address", "thread"))) static int write_in_child(void *argument)
{
	struct write_request *request = argument;

	/* A kill of the whole process group then misses the child, or comes before the write. */
	syscall(SYS_setpgid, 0L, 0L);
	request->result = syscall(SYS_pwritev2, (long)request->fd, &request->bytes, 1L, -1L, -1L,
				  (long)request->flags);
	request->error = errno;
	return 0;
}

__attribute__((no_sanitize("address", "thread"))) static int note_shared_memory(void *flag)
{
	*(bool *)flag = true;
	return 0;
}

/*
 * A SIGSTOP to the process group can reach the child just before it leaves the group, and then the
 * group's SIGCONT misses it. This thread runs again after that SIGCONT, and passes it on. The wait
 * of vfork() could not do that. If this process is killed instead, the kernel continues the child,
 * because its group is then orphaned.
 */
static void await_child(pid_t child)
{
	for (;;) {
		int status;
		long ended = syscall(SYS_wait4, (long)child, &status, (long)(__WCLONE | WUNTRACED),
				     NULL);

		if (ended > 0 && WIFSTOPPED(status))
			kill(child, SIGCONT);
		else if (ended > 0 || errno != EINTR)
			return;
	}
}

/* The child's end sends no SIGCHLD, so the application's own wait() never sees it. */
static bool run_child(int (*function)(void *), void *argument, int flags)
{
	_Alignas(CACHE_LINE) uint8_t stack[STACK_BYTES];
	sigset_t all, before;
	pid_t child;

	/* None of the application's signal handlers may run in the child. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	child = clone(function, stack + sizeof(stack), CLONE_VM | flags, argument);
	if (child > 0)
		await_child(child);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return child > 0;
}

/*
 * Valgrind and QEMU's user mode give the child a copy of the memory, where its result is lost. They
 * accept this clone() only with CLONE_VFORK, which is safe for a child that stays in the group.
 */
static void probe(struct write_process *process)
{
	process->is_probed = true;
	/* ThreadSanitizer takes every clone() for a fork(), and forgets the other threads. */
	if (!thread_sanitizer_init)
		run_child(note_shared_memory, &process->is_usable, CLONE_VFORK);
}

ssize_t fastpkt_write_despite_kill(struct write_process *process, int fd, const void *bytes,
				   size_t size, int flags)
{
	/* If the child itself is killed, nobody knows how much it has written. */
	struct write_request request = { fd, flags, { (void *)bytes, size }, -1, ECANCELED };

	if (!process->is_probed)
		probe(process);
	/* A copy of the descriptors would keep those open that other threads close meanwhile. */
	if (!process->is_usable || !run_child(write_in_child, &request, CLONE_FILES))
		return pwritev2(fd, &request.bytes, 1, -1, flags);
	errno = request.error;
	return request.result;
}
