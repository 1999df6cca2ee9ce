/* SPDX-License-Identifier: MIT */
#include "xsk/bpf_log.h"

#include <stdio.h>
#include <string.h>

#define PREFIX "libbpf: "

/* The printer is given no context. */
static _Thread_local struct bpf_log *listening;

__attribute__((format(printf, 2, 0))) static int keep_warning(enum libbpf_print_level level,
							      const char *format, va_list arguments)
{
	if (level != LIBBPF_WARN || !listening || listening->warning[0])
		return 0;
	/* That one does not fail a load. */
	if (strstr(format, "Retrying without BTF"))
		return 0;
	if (!strncmp(format, PREFIX, strlen(PREFIX)))
		format += strlen(PREFIX);
	vsnprintf(listening->warning, sizeof(listening->warning), format, arguments);
	listening->warning[strcspn(listening->warning, "\n")] = '\0';
	return 0;
}

void fastpkt_bpf_log_begin(struct bpf_log *log)
{
	log->warning[0] = '\0';
	listening = log;
	log->displaced = libbpf_set_print(keep_warning);
}

void fastpkt_bpf_log_end(const struct bpf_log *log)
{
	listening = NULL;
	/* Of two threads loading at once, only the first saw the application's printer. */
	if (log->displaced != keep_warning)
		libbpf_set_print(log->displaced);
}
