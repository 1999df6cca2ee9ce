/* SPDX-License-Identifier: MIT */
/* Once the interface is open, nothing needs a privilege, and packets come from anyone. */
#include "daemon.h"

#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

struct identity {
	uid_t user;
	gid_t group;
};

/* Whoever owns the folder can certainly write the files, and is who wants them; but not /tmp's. */
static struct identity default_identity(const struct settings *settings)
{
	const char *path = settings->recorder.path, *spool = settings->shipper.spool;
	const char *invoker = getenv("SUDO_USER");
	const struct passwd *user = invoker ? getpwnam(invoker) : NULL;
	struct stat status = { 0 };
	char name[PATH_MAX], *folder;

	if (spool)
		snprintf(name, sizeof(name), "%s/file", spool);
	else if (path && strcmp(path, "-") != 0)
		snprintf(name, sizeof(name), "%s", path);
	else
		return (struct identity){ NOBODY, NOBODY };
	/* Rotation may have yet to make the last folders. */
	for (folder = dirname(name); stat(folder, &status) && folder[1];)
		folder = dirname(folder);
	if (user && status.st_mode & S_IWOTH)
		return (struct identity){ user->pw_uid, user->pw_gid };
	return (struct identity){ status.st_uid, status.st_gid };
}

/* A change of user clears the signal for the parent's death, which a supervisor may rely on. */
static bool become(struct identity identity, const char *name)
{
	int death_signal = 0;

	prctl(PR_GET_PDEATHSIG, &death_signal);
	return !(name ? initgroups(name, identity.group) : setgroups(0, NULL)) &&
	       !setgid(identity.group) && !setuid(identity.user) &&
	       !prctl(PR_SET_PDEATHSIG, death_signal);
}

/* Without the first call, a hook that user 0 runs would get them all back. */
static bool shed_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !syscall(SYS_capset, &header, none);
}

int privileges_drop(const struct settings *settings, const struct output *output)
{
	const struct passwd *named = settings->user ? getpwnam(settings->user) : NULL;
	struct identity identity = named ? (struct identity){ named->pw_uid, named->pw_gid }
					 : default_identity(settings);
	bool changes_user = named ? named->pw_uid != geteuid() : !geteuid() && identity.user;

	if (settings->user && !named)
		return output_error(output, STATUS_USAGE,
				    "-Z '%.80s': there is no such user; `getent passwd` lists them",
				    settings->user);
	if (named ? !named->pw_uid : settings->capture.path != NULL)
		return KEEP_GOING;
	if ((changes_user && !become(identity, settings->user)) || !shed_capabilities())
		return output_error(
			output, STATUS_FAILED,
			"cannot drop privileges to user %u: %s. Start as root, or keep them with -Z root",
			identity.user, strerror(errno));
	return KEEP_GOING;
}
