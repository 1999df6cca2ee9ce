/* SPDX-License-Identifier: MIT */
#include "hook.h"
#include "names.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_SEARCH_PATH "/bin:/usr/bin"
#define LOWEST_PRIORITY 19
/* In /proc/PID/stat, counted from the state, which follows the program's name. */
#define FIELDS_TO_START_TIME 19
#define STAT_BYTES 1024

/* A capability may let this process reach the path. A hook gets none, and access() uses none. */
static bool is_beyond_hooks(const char *path)
{
	return getuid() == geteuid() && access(path, F_OK) && errno == EACCES;
}

static bool is_script(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char start[2];
	bool found = fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
		     !memcmp(start, "#!", sizeof(start));

	if (fd >= 0)
		close(fd);
	return found;
}

/* A script's interpreter has to open the script by itself. */
static bool is_program(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) &&
	       !faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) &&
	       !(is_beyond_hooks(path) && is_script(path));
}

static bool is_on_search_path(const char *name)
{
	const char *next = getenv("PATH");

	for (next = next ? next : DEFAULT_SEARCH_PATH;; next++) {
		int length = (int)strcspn(next, ":");
		char path[PATH_MAX];
		int size = snprintf(path, sizeof(path), "%.*s%s%s", length, next, length ? "/" : "",
				    name);

		if (size < PATH_MAX && is_program(path))
			return true;
		next += length;
		if (!*next)
			return false;
	}
}

int fastpkt_hook_check(const char *hook, struct fastpkt_error *error)
{
	if (strchr(hook, '/') ? is_program(hook) : is_on_search_path(hook))
		return 0;
	return FAIL(error, -ENOENT,
		    "the hook '%s' is no program that this user can run: name one program; it gets "
		    "no shell, so put any arguments in a script",
		    hook);
}

/* Returns an errno, as posix_spawn() does. */
static int spawn(pid_t *pid, char *const *arguments, posix_spawn_file_actions_t *actions)
{
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int code = posix_spawnattr_init(&attributes);

	if (code)
		return code;
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	/* In a group of its own, it survives the Ctrl-C that ends the capture. */
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);
	/* Standard input may carry packets, and standard output JSON. */
	code = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	if (!code)
		code = posix_spawn_file_actions_adddup2(actions, STDERR_FILENO, STDOUT_FILENO);
	if (!code)
		code = posix_spawnp(pid, arguments[0], actions, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	return code;
}

/*
 * A hook that cannot reach the file by its path inherits a descriptor of the file's directory. That
 * gives it no right that its user lacks, within the directory or above it. Returns it, or -1.
 */
static int name_file(const char *path, char *name, size_t size)
{
	const char *slash = strrchr(path, '/');
	char directory[PATH_MAX];
	int fd = -1;

	if (slash && is_beyond_hooks(path)) {
		fastpkt_names_directory(path, directory);
		fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	}
	if (fd >= 0)
		snprintf(name, size, "/proc/self/fd/%d%s", fd, slash);
	else
		snprintf(name, size, "%s%s", path[0] == '-' ? "./" : "", path);
	return fd;
}

pid_t fastpkt_hook_start_with(const char *hook, const char *path, int inherited,
			      const struct fastpkt_notifier *notifier)
{
	char safe[PATH_MAX + sizeof("./")];
	char *arguments[] = { (char *)hook, safe, NULL };
	posix_spawn_file_actions_t actions;
	int code = posix_spawn_file_actions_init(&actions);
	int directory = name_file(path, safe, sizeof(safe));
	pid_t pid = 0;

	if (!code) {
		/* Duplicating a descriptor onto itself clears its close-on-exec flag. */
		if (directory >= 0)
			code = posix_spawn_file_actions_adddup2(&actions, directory, directory);
		if (!code && inherited >= 0)
			code = posix_spawn_file_actions_adddup2(&actions, inherited, inherited);
		if (!code)
			code = spawn(&pid, arguments, &actions);
		posix_spawn_file_actions_destroy(&actions);
	}
	if (directory >= 0)
		close(directory);
	if (code) {
		fastpkt_notify(notifier, "cannot run %s on %s: %s; run it by hand", hook, path,
			       fastpkt_strerror(-code));
		return 0;
	}
	/* For the group, which covers what the hook has started by now. */
	setpriority(PRIO_PGRP, (id_t)pid, LOWEST_PRIORITY);
	return pid;
}

pid_t fastpkt_hook_start(const char *hook, const char *path,
			 const struct fastpkt_notifier *notifier)
{
	return fastpkt_hook_start_with(hook, path, -1, notifier);
}

uint64_t fastpkt_hook_start_time(pid_t pid)
{
	char text[STAT_BYTES];
	const char *field;
	ssize_t size;
	int fd;

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	size = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[MAX(size, 0)] = '\0';
	field = strrchr(text, ')');
	if (!field || !strncmp(field, ") Z", strlen(") Z")))
		return 0;
	for (unsigned int i = 0; field && i <= FIELDS_TO_START_TIME; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

int fastpkt_hook_reap(pid_t pid, bool wait, const char *hook, const char *path,
		      const struct fastpkt_notifier *notifier)
{
	int status;
	pid_t ended = waitpid(pid, &status, wait ? 0 : WNOHANG);

	if (!ended)
		return 0;
	/* ECHILD: the program ignores SIGCHLD or reaps for itself, and the status is gone. */
	if (ended < 0)
		return errno == EINTR ? -EINTR : 1;
	if (WIFSIGNALED(status))
		fastpkt_notify(notifier, "%s was killed by signal %d on %s: check that file", hook,
			       WTERMSIG(status), path);
	else if (WEXITSTATUS(status))
		fastpkt_notify(notifier, "%s failed with status %d on %s: check that file", hook,
			       WEXITSTATUS(status), path);
	return 1;
}
