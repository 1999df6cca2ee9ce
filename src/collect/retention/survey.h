/* SPDX-License-Identifier: MIT */
/* Bringing the accounts up to date with what users, hooks and other collectors have done. */
#pragma once

#include "collect/retention/disk_usage.h"

/* Counts a host's files, unless that has been done before. Any thread may call it. */
void fastpkt_survey_new_host(struct disk_usage *usage, struct host_account *account);

/* Looks at every host. A folder that has not changed costs one or two system calls. */
void fastpkt_survey_all(struct disk_usage *usage);
