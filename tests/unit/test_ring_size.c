/* SPDX-License-Identifier: MIT */
/* RX rings that are given as a time, and the memory that is left for them. */
#include "unit.h"
#include "xsk/memory_room.h"
#include "xsk/ring_size.h"

#include <fastpkt/stream.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MS 1000000ULL
#define TEN_GIGABITS 10000000000ULL

static struct fastpkt_error error;

/* The ring's size, or 0 if it is refused. */
static uint32_t size_for(uint64_t ns, double rate, uint32_t unit, uint64_t speed_bps)
{
	struct fastpkt_port_options options = { .rx_ring_ns = ns,
						.rx_ring_rate = rate,
						.rx_ring_rate_unit = unit };
	const struct fastpkt_nic_info nic = { .name = "eth1",
					      .physical = 1,
					      .speed_bps = speed_bps };
	double pps = 0;

	if (fastpkt_ring_size_check(&options, &error) ||
	    fastpkt_ring_size_choose(&options, &nic, &pps, &error))
		return 0;
	return options.rx_ring_size;
}

TEST(a_time_gives_the_smallest_ring_that_lasts_so_long)
{
	assert_int_equal(size_for(2 * MS, 0, 0, TEN_GIGABITS), 32768);
	assert_int_equal(size_for(70 * MS, 0, 0, TEN_GIGABITS), 1048576);
	assert_int_equal(size_for(100 * MS, 0, 0, 0), 262144);
	assert_int_equal(size_for(1000 * MS, 4096, FASTPKT_RATE_PPS, 0), 4096);
	assert_int_equal(size_for(1000 * MS, 4097, FASTPKT_RATE_PPS, 0), 8192);
	assert_int_equal(size_for(1, 1, FASTPKT_RATE_PPS, 0), 64);
	assert_int_equal(size_for(10 * MS, 1e9, FASTPKT_RATE_WIRE_BPS, 0), 16384);
	assert_int_equal(size_for(10 * MS, 10, FASTPKT_RATE_PERCENT, TEN_GIGABITS), 16384);
}

TEST(a_time_that_no_ring_lasts_is_refused_with_the_longest)
{
	assert_int_equal(size_for(100 * MS, 0, 0, TEN_GIGABITS), 0);
	assert_non_null(strstr(error.message, "at most 70.4 ms"));
	assert_int_equal(size_for(MS, 10, FASTPKT_RATE_PERCENT, 0), 0);
	assert_int_equal(size_for(MS, -1, FASTPKT_RATE_PPS, 0), 0);
	assert_int_equal(size_for(0, 1, FASTPKT_RATE_PPS, 0), 0);
}

static void put(const char *root, const char *name, const char *text)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", root, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, S_IRWXU);
	}
	file = fopen(path, "we");
	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

TEST(the_tightest_limit_on_memory_counts_and_cache_does_not)
{
	char root[] = "/tmp/fastpkt-room-XXXXXX";

	assert_non_null(mkdtemp(root));
	assert_int_equal(fastpkt_memory_room(root).bytes, UINT64_MAX);
	put(root, "proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   1000 kB\n");
	put(root, "proc/self/cgroup", "4:memory:/old\n0::/slice/unit\n");
	put(root, "sys/fs/cgroup/slice/unit/memory.max", "max\n");
	assert_int_equal(fastpkt_memory_room(root).bytes, 1024000);
	assert_false(fastpkt_memory_room(root).is_of_cgroup);
	put(root, "sys/fs/cgroup/slice/memory.max", "900000\n");
	put(root, "sys/fs/cgroup/slice/memory.current", "500000\n");
	put(root, "sys/fs/cgroup/slice/memory.stat", "inactive_file 200000\nactive_file 100000\n");
	assert_int_equal(fastpkt_memory_room(root).bytes, 700000);
	assert_true(fastpkt_memory_room(root).is_of_cgroup);
	put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "600000\n");
	assert_int_equal(fastpkt_memory_room(root).bytes, 600000);
	assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_time_gives_the_smallest_ring_that_lasts_so_long),
		cmocka_unit_test(a_time_that_no_ring_lasts_is_refused_with_the_longest),
		cmocka_unit_test(the_tightest_limit_on_memory_counts_and_cache_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
