// SPDX-License-Identifier: MIT
#include "runtime/monitor/link_question.h"

static enum rmt_status ask_links(const struct asking *asking, struct rmt_error *err)
{
	uint32_t counters = *(const uint32_t *)asking->context;
	if (asking->device)
		return link_list_read(asking->device, counters, asking->answer, err);
	return link_list_read_nvml(asking->nvml, asking->handle, counters, asking->answer, err);
}

const struct question link_question = { ask_links, sizeof(struct link_list) };
