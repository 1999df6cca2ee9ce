/* SPDX-License-Identifier: MIT */
#include "traffic/method/outlet.h"

#include <fastpkt/method.h>

static const struct {
	const char *name;
	const struct send_method *method;
} methods[] = {
	[FASTPKT_METHOD_AF_XDP] = { "af-xdp", &fastpkt_method_af_xdp },
};

const char *fastpkt_method_name(uint32_t method)
{
	return method < ARRAY_SIZE(methods) ? methods[method].name : NULL;
}

const struct send_method *fastpkt_method_find(uint32_t method)
{
	return method < ARRAY_SIZE(methods) ? methods[method].method : NULL;
}
