/* SPDX-License-Identifier: MIT */
#include "base/base.h"
#include "unit.h"

struct old_options {
	size_t struct_size;
	uint64_t known;
};

struct new_options {
	size_t struct_size;
	uint64_t known;
	uint64_t added;
};

TEST(an_older_callers_missing_fields_are_zero)
{
	struct old_options theirs = { sizeof(theirs), 5 };
	struct new_options ours = { 1, 1, 1 };

	assert_int_equal(fastpkt_sized_read(&ours, sizeof(ours), &theirs, "options", NULL), 0);
	assert_int_equal(ours.known, 5);
	assert_int_equal(ours.added, 0);

	ours.known = 6;
	assert_int_equal(fastpkt_sized_write(&theirs, &ours, sizeof(ours)), 0);
	assert_int_equal(theirs.struct_size, sizeof(theirs));
	assert_int_equal(theirs.known, 6);
}

TEST(a_newer_callers_option_is_refused_not_ignored)
{
	struct new_options theirs = { sizeof(theirs), 5, 0 };
	struct fastpkt_error error;
	struct old_options ours;

	assert_int_equal(fastpkt_sized_read(&ours, sizeof(ours), &theirs, "options", &error), 0);
	theirs.added = 1;
	assert_int_equal(fastpkt_sized_read(&ours, sizeof(ours), &theirs, "options", &error),
			 -EINVAL);
	assert_contains(error.message, "upgrade the library");

	assert_int_equal(fastpkt_sized_write(&theirs, &ours, sizeof(ours)), 0);
	assert_int_equal(theirs.added, 0);
}

TEST(a_forgotten_size_is_named)
{
	struct fastpkt_port_options options = { .interface = "eth0" };
	struct fastpkt_error error;
	struct fastpkt_port *port;

	assert_int_equal(fastpkt_port_open(&options, &port, &error), -EINVAL);
	assert_int_equal(error.code, -EINVAL);
	assert_contains(error.message, "fastpkt_port_options with struct_size");
	assert_null(port);
	assert_int_equal(fastpkt_port_open(NULL, &port, NULL), -EINVAL);
}

TEST(messages_hold_no_control_characters)
{
	struct fastpkt_address address;
	struct fastpkt_error error;

	assert_int_equal(fastpkt_address_parse("\033[2J\x9b\n", &address, &error), -EINVAL);
	assert_contains(error.message, "'?[2J?\?'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_older_callers_missing_fields_are_zero),
		cmocka_unit_test(a_newer_callers_option_is_refused_not_ignored),
		cmocka_unit_test(a_forgotten_size_is_named),
		cmocka_unit_test(messages_hold_no_control_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
