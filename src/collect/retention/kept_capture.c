/* SPDX-License-Identifier: MIT */
#include "collect/retention/kept_capture.h"
#include "capture/file/names.h"
#include "capture/store/file_time.h"

#include <fcntl.h>

#define FORM_COUNT (1 + HOOK_ENDINGS)

static const char *ending_of(size_t form)
{
	return form ? fastpkt_compression_ending(form - 1) : "";
}

unsigned int fastpkt_capture_form(const char *name, uint64_t us)
{
	char plain[CAPTURE_NAME_SIZE];
	size_t length = strlen(capture_name(us, plain));

	if (strncmp(name, plain, length) != 0)
		return 0;
	for (size_t form = 0; form < FORM_COUNT; form++)
		if (!strcmp(name + length, ending_of(form)))
			return 1U << form;
	return 0;
}

bool fastpkt_capture_add_name(struct kept_capture *capture, const char *name)
{
	unsigned int form = fastpkt_capture_form(name, capture->us);
	char *names;

	capture->forms |= (uint16_t)form;
	if (form)
		return true;
	if (asprintf(&names, "%s%s/", capture->other_names ?: "", name) < 0)
		return false;
	free(capture->other_names);
	capture->other_names = names;
	return true;
}

bool fastpkt_capture_next_path(const struct kept_capture *capture, const char *folder,
			       size_t *cursor, char path[PATH_MAX])
{
	char plain[CAPTURE_NAME_SIZE];
	const char *name;
	size_t length;

	while (*cursor < FORM_COUNT) {
		size_t form = (*cursor)++;

		if (!(capture->forms & 1U << form))
			continue;
		snprintf(path, PATH_MAX, "%s/%s%s", folder, capture_name(capture->us, plain),
			 ending_of(form));
		return true;
	}
	name = capture->other_names ? capture->other_names + (*cursor - FORM_COUNT) : "";
	length = strcspn(name, "/");
	if (!length)
		return false;
	snprintf(path, PATH_MAX, "%s/%.*s", folder, (int)length, name);
	*cursor += length + 1;
	return true;
}

void fastpkt_capture_assume_any_form(struct kept_capture *capture)
{
	capture->forms = (1U << FORM_COUNT) - 1;
}

bool fastpkt_status_now(const char *path, int flags, struct statx *status)
{
	return !statx(AT_FDCWD, path, flags | AT_STATX_FORCE_SYNC,
		      STATX_TYPE | STATX_INO | STATX_SIZE | STATX_MTIME, status);
}

struct capture_size fastpkt_capture_measure(const struct kept_capture *capture, const char *folder)
{
	struct capture_size size = { 0 };
	char path[PATH_MAX];
	struct statx status;

	for (size_t cursor = 0; fastpkt_capture_next_path(capture, folder, &cursor, path);) {
		if (!fastpkt_status_now(path, AT_SYMLINK_NOFOLLOW, &status) ||
		    !S_ISREG(status.stx_mode))
			continue;
		if (!size.files++)
			size.modified_ns = modification_ns(&status);
		if (cursor == 1)
			size.plain_bytes = status.stx_size;
		size.bytes += status.stx_size;
	}
	return size;
}

/*
 * A compressor may give its output any time, but the last write lies between the file's beginning
 * and its closing. A name in the future stems from a clock that was ahead, and proves nothing.
 */
int64_t fastpkt_capture_last_write(const struct kept_capture *capture,
				   const struct capture_size *size, uint64_t closed_by_ns)
{
	uint64_t now = clock_read(CLOCK_REALTIME), written = size->modified_ns;
	uint64_t begun = saturating_product(capture->us, NS_PER_US);

	if (!size->plain_bytes && closed_by_ns)
		written = MIN(written, closed_by_ns);
	if (begun <= now)
		written = MAX(written, begun);
	return (int64_t)clock_read(CLOCK_BOOTTIME) - (int64_t)subtract_or_zero(now, written);
}
