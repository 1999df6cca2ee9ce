/* SPDX-License-Identifier: MIT */
/* The rules of fastpkt.h, through the public calls. Nothing here reaches a network. */
#include "unit.h"

#include <fastpkt/capture.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/time.h>
#include <unistd.h>

#define ASSERT_REFUSES(kind, ...)                                                                  \
	do {                                                                                       \
		struct fastpkt_##kind##_options options = { sizeof(options), __VA_ARGS__ };        \
		struct fastpkt_##kind *handle = (void *)&options;                                  \
		struct fastpkt_error error;                                                        \
                                                                                                   \
		assert_int_equal(fastpkt_##kind##_open(&options, &handle, &error), -EINVAL);       \
		assert_contains(error.message, "start from a zeroed struct");                      \
		assert_null(handle);                                                               \
	} while (0)

TEST(reserved_options_are_refused)
{
	ASSERT_REFUSES(port, .reserved = 1);
	ASSERT_REFUSES(port, .reserved2 = 1);
	ASSERT_REFUSES(sender, .reserved = 1);
	ASSERT_REFUSES(sink, .reserved = { 0, 1 });
	ASSERT_REFUSES(capture, .reserved = 1);
	ASSERT_REFUSES(recorder, .reserved = 1);
	ASSERT_REFUSES(replay, .reserved = 1);
	ASSERT_REFUSES(replay, .reserved2 = 1);
	ASSERT_REFUSES(shipper, .reserved = 1);
	ASSERT_REFUSES(collector, .reserved = 1);
}

TEST(an_empty_or_overlong_exclusion_is_refused_on_every_link)
{
	static char expression[FASTPKT_FILTER_MAX_EXCLUDED_LEN + 2] = "udp";
	const uint32_t links[] = { FASTPKT_LINK_ETHERNET, FASTPKT_LINK_LINUX_SLL2 };

	for (size_t i = 0; i < 2; i++) {
		struct fastpkt_filter *filter = NULL;

		memset(expression + 3, ' ', sizeof(expression) - 4);
		assert_int_equal(fastpkt_filter_exclude(" ", links[i], &filter, NULL), -EINVAL);
		assert_int_equal(fastpkt_filter_exclude(expression, links[i], &filter, NULL),
				 -EINVAL);
		assert_null(filter);
		expression[FASTPKT_FILTER_MAX_EXCLUDED_LEN] = '\0';
		assert_int_equal(fastpkt_filter_exclude(expression, links[i], &filter, NULL), 0);
		fastpkt_filter_close(filter);
	}
}

static void ignore(int number)
{
}

TEST(a_signal_ends_the_wait_for_a_directory)
{
	char path[] = "/tmp/fastpkt-XXXXXX";
	struct fastpkt_collector_options options = { sizeof(options), .directory = mkdtemp(path),
						     .insecure = 1 };
	struct itimerval often = { { 0, 20000 }, { 0, 20000 } };
	int holder = open(path, O_RDONLY);
	struct fastpkt_collector *collector;
	int result;

	assert_int_equal(flock(holder, LOCK_EX), 0);
	signal(SIGALRM, ignore);
	setitimer(ITIMER_REAL, &often, NULL);
	result = fastpkt_collector_open(&options, &collector, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	close(holder);
	rmdir(path);
	assert_int_equal(result, -EINTR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reserved_options_are_refused),
		cmocka_unit_test(an_empty_or_overlong_exclusion_is_refused_on_every_link),
		cmocka_unit_test(a_signal_ends_the_wait_for_a_directory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
