/* SPDX-License-Identifier: MIT */
#include "client.h"

int replay_open(struct settings *settings, const struct output *output)
{
	return output_error(output, STATUS_USAGE, "this build cannot replay");
}

void replay_add_json(const struct replay *replay, json_t *summary)
{
}

void replay_print(const struct replay *replay)
{
}

void replay_close(struct replay *replay)
{
}
