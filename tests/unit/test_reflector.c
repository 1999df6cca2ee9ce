/* SPDX-License-Identifier: MIT */
/* Which drivers are trusted to report each answer that they could not send. */
#include "receive/reflector.h"
#include "unit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Without flags, the driver is built into the kernel and has no such file. */
static bool is_trusted(const char *driver, const char *taint_flags)
{
	char modules[] = "/tmp/fastpkt-modules-XXXXXX", folder[64], path[PATH_MAX];
	bool trusted;

	assert_non_null(mkdtemp(modules));
	snprintf(folder, sizeof(folder), "%s/%s", modules, driver);
	snprintf(path, sizeof(path), "%s/taint", folder);
	assert_int_equal(mkdir(folder, S_IRWXU), 0);
	if (taint_flags) {
		FILE *file = fopen(path, "we");

		assert_non_null(file);
		fputs(taint_flags, file);
		fclose(file);
	}
	trusted = fastpkt_driver_traces_tx_failures(modules, driver);
	unlink(path);
	rmdir(folder);
	rmdir(modules);
	return trusted;
}

TEST(only_the_kernels_own_build_of_a_known_driver_is_trusted)
{
	assert_true(is_trusted("ixgbe", NULL));
	assert_true(is_trusted("ixgbe", "\n"));
	assert_true(is_trusted("ixgbe", "E\n"));
	assert_false(is_trusted("ixgbe", "OE\n"));
	assert_false(is_trusted("ixgbevf", "\n"));
}

TEST(no_driver_is_trusted_where_the_modules_cannot_be_listed)
{
	assert_false(fastpkt_driver_traces_tx_failures("/nonexistent", "ixgbe"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_kernels_own_build_of_a_known_driver_is_trusted),
		cmocka_unit_test(no_driver_is_trusted_where_the_modules_cannot_be_listed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
