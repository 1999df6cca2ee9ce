/* SPDX-License-Identifier: MIT */
#include "xsk/memory_room.h"
#include "base/base.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KIB 1024
#define HUGE_PAGE_BYTES (2ULL << 20)

/* The files of a control group, and the keys in its memory.stat for the cache that can be freed. */
struct cgroup_version {
	const char *mark; /* in /proc/self/cgroup, before the group's path */
	const char *mount;
	const char *limit;
	const char *usage;
	const char *cache[2];
};

static const struct cgroup_version versions[] = {
	{ "0::", "", "memory.max", "memory.current", { "active_file ", "inactive_file " } },
	{ ":memory:",
	  "/memory",
	  "memory.limit_in_bytes",
	  "memory.usage_in_bytes",
	  { "total_active_file ", "total_inactive_file " } },
};

static FILE *open_in(const char *folder, const char *name)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path))
		return NULL;
	return fopen(path, "re");
}

/* The number after key on the first line that starts with key, or else fallback. */
static uint64_t read_number(const char *folder, const char *name, const char *key,
			    uint64_t fallback)
{
	FILE *file = open_in(folder, name);
	uint64_t number = fallback;
	char line[128], *end;

	if (!file)
		return fallback;
	while (fgets(line, sizeof(line), file)) {
		if (strncmp(line, key, strlen(key)) != 0)
			continue;
		number = strtoull(line + strlen(key), &end, 10);
		number = end == line + strlen(key) ? fallback : number;
		break;
	}
	fclose(file);
	return number;
}

static uint64_t room_in_group(const char *folder, const struct cgroup_version *version)
{
	uint64_t limit = read_number(folder, version->limit, "", UINT64_MAX);
	uint64_t used = read_number(folder, version->usage, "", 0);

	if (limit == UINT64_MAX)
		return limit;
	for (size_t i = 0; i < ARRAY_SIZE(version->cache); i++)
		used = subtract_or_zero(used,
					read_number(folder, "memory.stat", version->cache[i], 0));
	return subtract_or_zero(limit, used);
}

/* The limit of each group above binds too. A container may see only the last of the folders. */
static uint64_t room_along(const char *root, const struct cgroup_version *version, char *group)
{
	uint64_t room = UINT64_MAX;

	for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
		char folder[PATH_MAX];

		*end = '\0';
		if (snprintf(folder, sizeof(folder), "%s/sys/fs/cgroup%s%s", root, version->mount,
			     group) < (int)sizeof(folder))
			room = MIN(room, room_in_group(folder, version));
	}
	return room;
}

static uint64_t room_in_cgroups(const char *root)
{
	FILE *file = open_in(root, "proc/self/cgroup");
	uint64_t room = UINT64_MAX;
	char line[PATH_MAX];

	if (!file)
		return room;
	while (fgets(line, sizeof(line), file))
		for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
			char *mark = strstr(line, versions[i].mark);
			uint64_t left = mark ? room_along(root, &versions[i],
							  mark + strlen(versions[i].mark))
					     : UINT64_MAX;

			room = MIN(room, left);
		}
	fclose(file);
	return room;
}

struct memory_room fastpkt_memory_room(const char *root)
{
	uint64_t machine_kib = read_number(root, "proc/meminfo", "MemAvailable:", UINT64_MAX);
	uint64_t machine = machine_kib == UINT64_MAX ? UINT64_MAX : machine_kib * KIB;
	uint64_t huge_pages =
		read_number(root, "sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "", 0);
	uint64_t cgroup = room_in_cgroups(root);

	return (struct memory_room){ MIN(machine, cgroup), huge_pages * HUGE_PAGE_BYTES,
				     cgroup < machine };
}

/* The kernel judges a locked mapping as it judges a UMEM, and gives an unreadable one no pages. */
bool fastpkt_memory_may_lock(uint64_t bytes)
{
	void *probe = mmap(NULL, bytes, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_LOCKED, -1, 0);

	if (probe == MAP_FAILED)
		return errno != EAGAIN && errno != EPERM;
	munmap(probe, bytes);
	return true;
}
