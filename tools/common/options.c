/* SPDX-License-Identifier: MIT */
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define FIRST_LONG_CODE 256
#define HELP_WIDTH 80
#define HELP_COLUMN 26

struct parser {
	const struct command *command;
	struct output *output;
	size_t count;
	struct tool_option *options;
	const char **values; /* for each option, the value that it was last given */
	struct option *long_options;
	char *letters;
	bool json, help, version;
};

/* Returns false if memory ran out. Free the tables either way. */
static bool build_tables(struct parser *parser)
{
	const struct tool_option common[] = {
		{ "json", 0, OPTION_SWITCH, &parser->json, .help = "print JSON Lines, not text" },
		{ "help", 'h', OPTION_SWITCH, &parser->help, .help = "print this help" },
		{ "version", 'V', OPTION_SWITCH, &parser->version, .help = "print the version" },
	};
	size_t own = parser->command->option_count;
	char *letter;

	parser->count = own + ARRAY_SIZE(common);
	parser->options = calloc(parser->count, sizeof(*parser->options));
	parser->values = calloc(parser->count, sizeof(*parser->values));
	parser->long_options = calloc(parser->count + 1, sizeof(*parser->long_options));
	parser->letters = letter = calloc(parser->count + 1, sizeof("x::"));
	if (!parser->options || !parser->values || !parser->long_options || !letter)
		return false;
	memcpy(parser->options, parser->command->options, own * sizeof(*parser->options));
	memcpy(parser->options + own, common, sizeof(common));
	for (size_t i = 0; i < own; i++)
		if (parser->options[i].letter == 'V')
			parser->options[parser->count - 1].letter = 0;
	*letter++ = ':';
	for (size_t i = 0; i < parser->count; i++) {
		const struct tool_option *option = &parser->options[i];
		bool has_value = option->kind != OPTION_SWITCH && option->kind != OPTION_FLAG &&
				 option->kind != OPTION_LEVEL && option->kind != OPTION_CONSTANT;

		parser->long_options[i] =
			(struct option){ option->name,
					 option->bare_name ? optional_argument : has_value, NULL,
					 FIRST_LONG_CODE + (int)i };
		if (option->letter)
			*letter++ = option->letter;
		if (option->letter && has_value)
			letter = stpcpy(letter, option->bare_letter ? "::" : ":");
	}
	return true;
}

static void free_tables(struct parser *parser)
{
	free(parser->options);
	free(parser->values);
	free(parser->long_options);
	free(parser->letters);
}

/* The cursor is in the given column. Every line of the help starts in HELP_COLUMN. */
static void print_option_help(const char *help, int column)
{
	for (;; column = 0) {
		int len = (int)strcspn(help, "\n");

		printf("%*s%.*s\n", HELP_COLUMN - column, "", len, help);
		if (!help[len])
			return;
		help += len + 1;
	}
}

/* A list of choices that is too long for its line continues below. Returns the whole width. */
static int print_value_name(const char *name, int indent)
{
	int width = indent + (int)strlen(name);

	for (int column = indent, len; *name; name += len) {
		len = (int)strcspn(name, "|");
		len += name[len] == '|';
		if (column > indent && column + len > HELP_WIDTH)
			column = printf("\n%*s", indent, "") - 1;
		column += printf("%.*s", len, name);
	}
	return width;
}

static void print_help(const struct parser *parser)
{
	const struct command *command = parser->command;

	printf("Usage: %s %s\n%s\n", command->name, command->usage, command->purpose);
	for (size_t i = 0; i < parser->count; i++) {
		const struct tool_option *option = &parser->options[i];
		int width;

		if (option->heading)
			printf("\n%s\n", option->heading);
		width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
		width += printf("--%s ", option->name);
		width = print_value_name(option->value_name ?: "", width);
		if (width >= HELP_COLUMN) {
			putchar('\n');
			width = 0;
		}
		print_option_help(option->help, width);
	}
	printf("\nExamples:\n%s", command->examples);
}

static bool find_choice(const char *choices, const char *word, uint32_t *place)
{
	for (*place = 0;; ++*place) {
		size_t len = strcspn(choices, "|");

		if (strlen(word) == len && !strncasecmp(word, choices, len))
			return true;
		if (!choices[len])
			return false;
		choices += len + 1;
	}
}

static const char *parse_mac(const char *text, struct fastpkt_mac *mac, struct fastpkt_error *error)
{
	if (fastpkt_mac_parse(text, mac, error))
		return error->message;
	return memcmp(mac, &(struct fastpkt_mac){ 0 }, sizeof(*mac))
		       ? NULL
		       : "no host has this address: `ip link` on the receiver shows its own";
}

static const char *parse_up_to(const char *text, uint32_t max, uint32_t *target,
			       char advice[FASTPKT_MESSAGE_SIZE])
{
	uint64_t number;

	snprintf(advice, FASTPKT_MESSAGE_SIZE, "write a whole number from 1 to %u", max);
	if (fastpkt_count_parse(text, &number, NULL) || !number || number > max)
		return advice;
	*target = (uint32_t)number;
	return NULL;
}

static const char *add_text(struct text_list *texts, const char *text)
{
	if (texts->count == MAX_TEXTS)
		return "give this option at most 1,024 times";
	texts->list[texts->count++] = text;
	return NULL;
}

/* Returns NULL, or what is wrong, which may stand in *scratch. */
static const char *store(const struct tool_option *option, const char *text,
			 struct fastpkt_error *scratch)
{
	struct stream_keys *keys = option->target;
	struct rate *rate = option->target;
	char *advice = scratch->message;
	const char *problem;

	switch (option->kind) {
	case OPTION_SWITCH:
		*(bool *)option->target = true;
		return NULL;
	case OPTION_LEVEL:
		++*(uint32_t *)option->target;
		return NULL;
	case OPTION_FLAG:
		*(uint32_t *)option->target = 1;
		return NULL;
	case OPTION_CONSTANT:
		*(uint32_t *)option->target = option->max;
		return NULL;
	case OPTION_TEXT:
		*(const char **)option->target = text;
		return *text ? NULL : "it is empty: give a value";
	case OPTION_CHOICE:
		snprintf(advice, FASTPKT_MESSAGE_SIZE, "choose one of %s", option->value_name);
		return find_choice(option->value_name, text, option->target) ? NULL : advice;
	case OPTION_NUMBER:
		return parse_up_to(text, option->max, option->target, advice);
	case OPTION_COUNT:
		if (fastpkt_count_parse(text, option->target, scratch))
			return advice;
		return *(uint64_t *)option->target ? NULL : "give at least 1, or leave it out";
	case OPTION_BYTES:
		return fastpkt_length_parse(text, option->target, scratch) ? advice : NULL;
	case OPTION_NANOSECONDS:
		return parse_nanoseconds(text, option->target);
	case OPTION_LATENCY:
		return parse_latency(text, option->target);
	case OPTION_PERCENT:
		return parse_percent(text, option->target);
	case OPTION_FACTOR:
		return parse_factor(text, option->target);
	case OPTION_TIMES:
		return fastpkt_count_parse(text, option->target, scratch) ? advice : NULL;
	case OPTION_SIZE:
		return parse_size(text, option->max, option->target);
	case OPTION_DURATION:
		return fastpkt_duration_parse(text, option->target, scratch) ? advice : NULL;
	case OPTION_WAIT:
		problem = fastpkt_duration_parse(text, option->target, scratch) ? advice : NULL;
		*(uint64_t *)option->target = MAX(*(uint64_t *)option->target, 1);
		return problem;
	case OPTION_RATE:
		return fastpkt_rate_parse(text, &rate->value, &rate->unit, scratch) ? advice : NULL;
	case OPTION_BITRATE:
		rate->unit = FASTPKT_RATE_WIRE_BPS;
		return fastpkt_bitrate_parse(text, &rate->value, scratch) ? advice : NULL;
	case OPTION_TEXTS:
		return add_text(option->target, text);
	case OPTION_STREAM_KEY:
		keys->list[keys->count++] = (struct stream_key){ option->name, text };
		return NULL;
	case OPTION_STREAM_HELP:
		break;
	case OPTION_RX_RING:
		return parse_rx_ring(text, option->target, scratch);
	case OPTION_PORTS:
		return parse_udp_ports(text, option->target);
	case OPTION_LIST:
		return parse_list(text, option->target);
	case OPTION_MAC:
		return parse_mac(text, option->target, scratch);
	case OPTION_ADDRESS:
		return fastpkt_address_parse(text, option->target, scratch) ? advice : NULL;
	case OPTION_PREFIXES:
		return parse_prefixes(text, option->target, scratch);
	}
	return NULL;
}

/* Pasted values, and those read from a file with CRLF, come with white space around them. */
static char *trim(char *text)
{
	size_t len = strlen(text);

	while (len && isspace((unsigned char)text[len - 1]))
		text[--len] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static const struct tool_option *find_option(const struct parser *parser, int code)
{
	for (size_t i = 0; i < parser->count; i++)
		if (code == parser->long_options[i].val ||
		    (code && code == parser->options[i].letter))
			return &parser->options[i];
	return NULL;
}

static const struct foreign_option *find_foreign(const struct command *command, const char *typed)
{
	size_t len = strcspn(typed, "=");

	for (const struct foreign_option *one = command->foreign_options; one && one->message;
	     one++)
		if (optopt ? optopt == one->letter
			   : one->name && strlen(one->name) + 2 == len &&
				     !strncmp(typed + 2, one->name, len - 2))
			return one;
	return NULL;
}

static int refuse_option(const struct parser *parser, int code, const char *typed)
{
	const struct tool_option *option = find_option(parser, optopt);
	const struct foreign_option *foreign = find_foreign(parser->command, typed);
	const char letter[] = { '-', (char)optopt, '\0' };

	if (!option && foreign)
		return output_error(parser->output, STATUS_USAGE,
				    "the option '%.80s' is not supported: %s",
				    optopt ? letter : typed, foreign->message);
	if (!option)
		return output_error(parser->output, STATUS_USAGE,
				    "there is no option '%.80s': `%s --help` lists them",
				    optopt ? letter : typed, parser->command->name);
	if (code == ':')
		return output_error(parser->output, STATUS_USAGE, "--%s needs a value: %s",
				    option->name, option->value_name);
	return output_error(parser->output, STATUS_USAGE, "--%s takes no value", option->name);
}

static bool names_a_thing(const struct tool_option *option)
{
	enum option_kind kind = option->kind;

	return option->once || kind == OPTION_TEXT || kind == OPTION_MAC || kind == OPTION_PORTS ||
	       kind == OPTION_LIST || kind == OPTION_ADDRESS;
}

/* A second interface, address, file or command would silently take the place of the first. */
static int check_repeat(const struct parser *parser, const struct tool_option *option,
			const char *value)
{
	const char **earlier = &parser->values[option - parser->options];
	const char letter[] = { '-', option->letter, '/', '\0' };

	if (*earlier && strcmp(*earlier, value) != 0 && names_a_thing(option))
		return output_error(
			parser->output, STATUS_USAGE,
			"%s--%s is given twice, as '%.80s' and as '%.80s', but a run takes only one: %s",
			option->letter ? letter : "", option->name, *earlier, value,
			option->instead_of_repeating ?: "leave one out");
	*earlier = value;
	return KEEP_GOING;
}

static int take_option(const struct parser *parser, int code, char **argv)
{
	const struct tool_option *option = find_option(parser, code);
	const char *typed = argv[optind - 1], *value, *problem;
	struct fastpkt_error scratch;
	bool *bare;

	if (!option)
		return refuse_option(parser, code, typed);
	if (optarg == typed)
		typed = argv[optind - 2];
	/* A shortened name would stop working as soon as another option began the same way. */
	if (code >= FIRST_LONG_CODE && strcspn(typed + 2, "=") != strlen(option->name))
		return output_error(parser->output, STATUS_USAGE,
				    "there is no option '%.80s': did you mean --%s?", typed,
				    option->name);
	bare = code >= FIRST_LONG_CODE ? option->bare_name : option->bare_letter;
	if (bare && !optarg && argv[optind] && option->is_value(argv[optind]))
		optarg = argv[optind++];
	if (bare && !optarg) {
		*bare = true;
		return KEEP_GOING;
	}
	value = optarg ? trim(optarg) : "";
	problem = store(option, value, &scratch);
	if (problem)
		return output_error(parser->output, STATUS_USAGE, "--%s '%.80s': %s", option->name,
				    value, problem);
	if (option->given)
		*option->given = true;
	return check_repeat(parser, option, value);
}

static int take_operand(const struct parser *parser, char **operands)
{
	const struct command *command = parser->command;

	if (command->words) {
		*command->words = operands;
		return KEEP_GOING;
	}
	if (command->operand && *operands)
		*command->operand = trim(*operands++);
	if (*operands)
		return output_error(
			parser->output, STATUS_USAGE,
			"'%.80s' is one argument too many (quote a value that has a space): %s %s",
			*operands, command->name, command->usage);
	return KEEP_GOING;
}

static int parse(struct parser *parser, int argc, char **argv)
{
	int status = KEEP_GOING, code;

	while (status == KEEP_GOING &&
	       (code = getopt_long(argc, argv, parser->letters, parser->long_options, NULL)) != -1)
		status = take_option(parser, code, argv);
	if (status != KEEP_GOING)
		return status;
	if (parser->help)
		print_help(parser);
	else if (parser->version || (parser->command->version && *parser->command->version))
		printf("%s %s\n", parser->command->name, fastpkt_version());
	else
		return take_operand(parser, argv + optind);
	return output_finish(parser->output, STATUS_DONE);
}

int options_parse(const struct command *command, int argc, char **argv, struct output *output)
{
	struct parser parser = { .command = command, .output = output };
	int status;

	/* Looked for first, so that an error in an earlier option comes as JSON too. */
	for (int i = 1; i < argc; i++)
		parser.json |= !strcmp(argv[i], "--json");
	*output = output_make(command->name, command->hints, parser.json);
	status = build_tables(&parser)
			 ? parse(&parser, argc, argv)
			 : output_error(output, STATUS_FAILED, "out of memory: free some");
	free_tables(&parser);
	return status;
}
