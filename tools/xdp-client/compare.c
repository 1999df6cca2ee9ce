/* SPDX-License-Identifier: MIT */
#include "client.h"

int compare_methods(const struct settings *settings, const struct output *output)
{
	return output_error(output, STATUS_USAGE, "this build has only one method");
}
