/* SPDX-License-Identifier: MIT */
/* Lists of interfaces, and filters for one direction, as far as they need no interface. */
#include "unit.h"

#include <errno.h>
#include <fastpkt/capture.h>
#include <stdio.h>
#include <string.h>

/* An Ethernet frame of the type IPv4, with the protocol UDP. */
static const uint8_t udp[60] = { [12] = 0x08, [14] = 0x45, [23] = 17 };

static int matches(const char *expression, enum fastpkt_direction direction, size_t *instructions)
{
	struct fastpkt_filter *filter;
	int verdict;

	assert_int_equal(fastpkt_filter_open_one_way(expression, FASTPKT_LINK_ETHERNET, direction,
						     &filter, NULL),
			 0);
	verdict = fastpkt_filter_matches(filter, udp, sizeof(udp), sizeof(udp));
	fastpkt_filter_program(filter, instructions);
	fastpkt_filter_close(filter);
	return verdict;
}

static void direction_words_are_constants(void **state)
{
	static const struct {
		const char *expression;
		int inbound, outbound;
	} cases[] = {
		{ NULL, 1, 1 },
		{ "inbound", 1, 0 },
		{ "!outbound&&udp", 1, 0 },
		{ "not(inbound)", 0, 1 },
		{ "outbound and greater 10", 0, 1 },
		{ "(inbound and tcp) or (outbound and udp)", 0, 1 },
		{ "inbound or ip protochain 6", 1, 0 },
		{ "inbound and outbound", 0, 0 },
	};
	size_t count;

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		assert_int_equal(matches(cases[i].expression, FASTPKT_DIRECTION_IN, &count),
				 cases[i].inbound);
		assert_int_equal(matches(cases[i].expression, FASTPKT_DIRECTION_OUT, &count),
				 cases[i].outbound);
	}
}

static void the_other_direction_leaves_one_instruction(void **state)
{
	char long_list[1024] = "inbound and (udp";
	size_t count, len = strlen(long_list);

	for (int port = 1; port < 50; port++)
		len += (size_t)sprintf(long_list + len, " or port %d", port);
	sprintf(long_list + len, ")");
	assert_int_equal(matches(long_list, FASTPKT_DIRECTION_IN, &count), 1);
	assert_int_equal(matches(long_list, FASTPKT_DIRECTION_OUT, &count), 0);
	assert_int_equal(count, 1);
	assert_int_equal(matches("udp and vlan and inbound", FASTPKT_DIRECTION_OUT, &count), 0);
	assert_int_equal(count, 1);
}

static void a_direction_must_be_one_of_the_two(void **state)
{
	struct fastpkt_filter *filter;

	assert_int_equal(fastpkt_filter_open_one_way("udp", FASTPKT_LINK_ETHERNET,
						     FASTPKT_DIRECTION_ANY, &filter, NULL),
			 -EINVAL);
	assert_null(filter);
}

static void assert_list_refused(struct fastpkt_capture_options options, const char *part)
{
	struct fastpkt_capture *capture;
	struct fastpkt_error error;

	options.struct_size = sizeof(options);
	assert_int_equal(fastpkt_capture_open(&options, &capture, &error), -EINVAL);
	assert_non_null(strstr(error.message, part));
	assert_null(capture);
}

static void bad_lists_of_interfaces_are_refused(void **state)
{
	const char *names[FASTPKT_MAX_CAPTURE_INTERFACES + 2] = { 0 };

	assert_list_refused((struct fastpkt_capture_options){ .interfaces = names },
			    "0 interfaces");
	for (int i = 0; i <= FASTPKT_MAX_CAPTURE_INTERFACES; i++)
		names[i] = "no-such-name";
	assert_list_refused((struct fastpkt_capture_options){ .interfaces = names },
			    "65 interfaces");
	assert_list_refused(
		(struct fastpkt_capture_options){ .interfaces = names, .interface = *names },
		"either");
}

static void a_recorder_takes_drops_only_for_its_interfaces(void **state)
{
	struct fastpkt_recorder_interface list[FASTPKT_MAX_CAPTURE_INTERFACES + 2] = { 0 };
	const struct fastpkt_recorder_options options = { .struct_size = sizeof(options),
							  .path = "/dev/null",
							  .format = FASTPKT_FORMAT_PCAPNG,
							  .link_type = FASTPKT_LINK_ETHERNET,
							  .interface = "all",
							  .interfaces = list };
	const struct fastpkt_recorder_drops drops = { .received = 1 };
	struct fastpkt_recorder *recorder;

	for (int i = 0; i <= FASTPKT_MAX_CAPTURE_INTERFACES; i++)
		list[i] = (struct fastpkt_recorder_interface){ .name = "x",
							       .link_type = FASTPKT_LINK_ETHERNET };
	assert_int_equal(fastpkt_recorder_open(&options, &recorder, NULL), -EINVAL);
	list[FASTPKT_MAX_CAPTURE_INTERFACES].name = NULL;
	assert_int_equal(fastpkt_recorder_open(&options, &recorder, NULL), 0);
	assert_int_equal(fastpkt_recorder_note_interface_drops(recorder, 63, &drops), 0);
	assert_int_equal(fastpkt_recorder_note_interface_drops(recorder, 64, &drops), -ENOENT);
	assert_int_equal(fastpkt_recorder_finish(recorder, NULL), 0);
	fastpkt_recorder_close(recorder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(direction_words_are_constants),
		cmocka_unit_test(the_other_direction_leaves_one_instruction),
		cmocka_unit_test(a_direction_must_be_one_of_the_two),
		cmocka_unit_test(bad_lists_of_interfaces_are_refused),
		cmocka_unit_test(a_recorder_takes_drops_only_for_its_interfaces),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
