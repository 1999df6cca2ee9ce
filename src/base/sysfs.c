/* SPDX-License-Identifier: MIT */
#include "base/sysfs.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int fastpkt_sysfs_number(const char *path_format, ...)
{
	char path[PATH_MAX], text[32], *end;
	va_list arguments;
	long number = -1;
	FILE *file;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	file = fopen(path, "re");
	if (!file)
		return -1;
	if (fgets(text, sizeof(text), file)) {
		number = strtol(text, &end, 10);
		number = end == text || number > INT_MAX ? -1 : number;
	}
	fclose(file);
	return (int)number;
}
