/* SPDX-License-Identifier: MIT */
/* Which names of interfaces a finding may put into a shell command. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool name_is_plain(const char *name)
{
	return !name[strspn(name,
			    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")];
}
