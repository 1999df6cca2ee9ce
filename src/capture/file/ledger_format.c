/* SPDX-License-Identifier: MIT */
#include "ledger_format.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define HEXADECIMAL 16
#define DECIMAL 10
#define LETTER_OF_KILL 'k'
/* About 126 years. The sum of two such times cannot overflow. */
#define MAX_TIME_NS INT64_C(4000000000000000000)

static void print_text(FILE *out, const char *text)
{
	fputs(" =", out);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at <= ' ' || *at == '%' || *at == '\x7f')
			fprintf(out, "%%%02X", *at);
		else
			fputc(*at, out);
	}
}

void fastpkt_ledger_print_header(FILE *out, const char *interface, const char *pattern)
{
	fprintf(out, LEDGER_MAGIC "%d", LEDGER_VERSION);
	print_text(out, interface);
	print_text(out, pattern);
	fputc('\n', out);
}

void fastpkt_ledger_print_clock(FILE *out, const struct clock_reading *clock)
{
	fprintf(out, "clock %s %" PRId64 " %" PRId64 "\n", clock->boot_id, clock->boot_ns,
		clock->wall_ns);
}

void fastpkt_ledger_print_position(FILE *out, const struct position *position)
{
	fprintf(out, "position %" PRIu64 " %" PRIu64 "\n", position->series, position->index);
}

void fastpkt_ledger_print_gone(FILE *out, const struct kept_file *file)
{
	fprintf(out, "gone %" PRIu64 "\n", file->serial);
}

static void print_form(FILE *out, const struct file_identity *identity, const char *path)
{
	fprintf(out, " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, identity->inode,
		identity->born_ns, identity->size, identity->modified_ns);
	print_text(out, path);
}

void fastpkt_ledger_print_file(FILE *out, const struct kept_file *file, size_t root_length)
{
	fprintf(out,
		"file %" PRIu64 " %c %" PRIu64 " %" PRId64 " %" PRIu64 " %u %" PRIu64 " %" PRIu64,
		file->serial, file->was_open_at_kill ? LETTER_OF_KILL : (int)file->stage,
		file->slot, file->time_ns, file->first_packet, file->foreign_endings,
		file->hook_pid, file->hook_start);
	print_form(out, &file->original, file->name + root_length);
	for (unsigned int i = 0; i < file->form_count; i++)
		print_form(out, &file->forms[i].identity, file->forms[i].path + root_length);
	fputc('\n', out);
}

/* The rest of a line. Once it is damaged, what is taken from it means nothing. */
struct fields {
	char *rest;
	const char *root;
	bool is_damaged;
};

static const char *take_word(struct fields *fields)
{
	const char *word = strsep(&fields->rest, " ");

	fields->is_damaged |= !word || !*word;
	return word ?: "";
}

static uint64_t take_number(struct fields *fields)
{
	char *end;
	uint64_t number = strtoull(take_word(fields), &end, DECIMAL);

	fields->is_damaged |= *end != '\0';
	return number;
}

static int64_t take_time(struct fields *fields)
{
	int64_t ns = (int64_t)take_number(fields);

	fields->is_damaged |= ns < -MAX_TIME_NS || ns > MAX_TIME_NS;
	return ns;
}

static void take_path(struct fields *fields, char path[static PATH_MAX])
{
	size_t start = (size_t)snprintf(path, PATH_MAX, "%s", fields->root), length = start;
	const char *at = take_word(fields);

	fields->is_damaged |= *at != '=';
	for (at += *at == '='; *at && length < PATH_MAX - 1; at++) {
		if (*at == '%' && isxdigit((unsigned char)at[1]) &&
		    isxdigit((unsigned char)at[2])) {
			path[length++] =
				(char)strtoul((char[]){ at[1], at[2], 0 }, NULL, HEXADECIMAL);
			at += 2;
		} else {
			path[length++] = *at;
		}
	}
	path[length] = '\0';
	/* No record may reach a file outside the ledger's directory. */
	fields->is_damaged |= *at || path[start] == '/' || !strncmp(path + start, "../", 3) ||
			      strstr(path + start, "/../");
}

static void take_form(struct fields *fields, struct file_identity *identity,
		      char path[static PATH_MAX])
{
	identity->inode = take_number(fields);
	identity->born_ns = take_number(fields);
	identity->size = take_number(fields);
	identity->modified_ns = take_number(fields);
	take_path(fields, path);
}

/* Returns NULL if there is no memory. */
static struct kept_file *take_file(struct fields *fields)
{
	struct kept_file facts = { .pin = -1 }, *file;
	struct file_identity identity;
	char path[PATH_MAX];

	facts.serial = take_number(fields);
	facts.stage = (unsigned char)*take_word(fields);
	facts.was_open_at_kill = (int)facts.stage == LETTER_OF_KILL;
	if (facts.was_open_at_kill)
		facts.stage = STAGE_DONE;
	facts.slot = take_number(fields);
	facts.time_ns = take_time(fields);
	facts.first_packet = take_number(fields);
	facts.foreign_endings = (unsigned int)take_number(fields);
	facts.hook_pid = take_number(fields);
	facts.hook_start = take_number(fields);
	take_form(fields, &facts.original, path);
	fields->is_damaged |=
		facts.stage != STAGE_OPEN && facts.stage != STAGE_HOOK && facts.stage != STAGE_DONE;
	file = fastpkt_kept_new(path);
	if (!file)
		return NULL;
	memcpy(file, &facts, offsetof(struct kept_file, name));
	while (fields->rest && !fields->is_damaged) {
		take_form(fields, &identity, path);
		fields->is_damaged |= !fastpkt_kept_add_form(file, path, &identity);
	}
	return file;
}

/* Serials rise along the list. Records are about its oldest files, or about its newest. */
static struct kept_file *find(struct ledger_content *content, uint64_t serial)
{
	struct kept_file *first = TAILQ_FIRST(content->files);
	struct kept_file *last = TAILQ_LAST(content->files, kept_files);

	while (first && last && first->serial < serial && serial < last->serial) {
		first = TAILQ_NEXT(first, queue);
		last = TAILQ_PREV(last, kept_files, queue);
	}
	if (first && first->serial == serial)
		return first;
	return last && last->serial == serial ? last : NULL;
}

static void drop(struct ledger_content *content, struct kept_file *file)
{
	if (!file)
		return;
	TAILQ_REMOVE(content->files, file, queue);
	fastpkt_kept_free(file);
}

static int parse_file(struct fields *fields, struct ledger_content *content)
{
	struct kept_file *file = take_file(fields), *earlier;

	if (!file)
		return -ENOMEM;
	if (fields->is_damaged) {
		fastpkt_kept_free(file);
		return 0;
	}
	earlier = find(content, file->serial);
	if (earlier)
		TAILQ_INSERT_BEFORE(earlier, file, queue);
	else
		TAILQ_INSERT_TAIL(content->files, file, queue);
	content->last_serial = MAX(content->last_serial, file->serial);
	drop(content, earlier);
	return 0;
}

static int parse_record(struct fields *fields, struct ledger_content *content)
{
	const char *kind = take_word(fields);
	struct clock_reading clock = content->clock;
	struct position position = content->position;

	if (!strcmp(kind, "file"))
		return parse_file(fields, content);
	if (!strcmp(kind, "gone")) {
		uint64_t serial = take_number(fields);

		drop(content, fields->is_damaged ? NULL : find(content, serial));
	} else if (!strcmp(kind, "clock")) {
		snprintf(clock.boot_id, sizeof(clock.boot_id), "%s", take_word(fields));
		clock.boot_ns = take_time(fields);
		clock.wall_ns = take_time(fields);
	} else if (!strcmp(kind, "position")) {
		position.series = take_number(fields);
		position.index = take_number(fields);
	} else {
		fields->is_damaged = true;
	}
	if (!fields->is_damaged) {
		content->clock = clock;
		content->position = position;
	}
	return 0;
}

bool fastpkt_ledger_skip_header(FILE *in)
{
	char wanted[sizeof(LEDGER_MAGIC "2147483647 ")], *line = NULL;
	size_t capacity = 0;
	bool is_known;

	snprintf(wanted, sizeof(wanted), LEDGER_MAGIC "%d ", LEDGER_VERSION);
	is_known = getline(&line, &capacity, in) > 0 && !strncmp(line, wanted, strlen(wanted));
	free(line);
	return is_known;
}

int fastpkt_ledger_parse(FILE *in, const char *root, struct ledger_content *content)
{
	size_t capacity = 0;
	char *line = NULL;
	ssize_t length;
	int code = 0;

	/* A last line without its end is what a kill or a full disk leaves. */
	while (!code && (length = getline(&line, &capacity, in)) > 0 && line[length - 1] == '\n') {
		struct fields fields = { .rest = line, .root = root };

		line[length - 1] = '\0';
		code = parse_record(&fields, content);
		content->damaged_lines += fields.is_damaged;
	}
	free(line);
	return code ?: ferror(in) ? -EIO : 0;
}
