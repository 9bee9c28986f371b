// SPDX-License-Identifier: MIT
/* The lists in a GPU's report: processes, accounted processes, supported clocks, retired pages. */
#include <stddef.h>

#include "sim/machine/create/smi.h"

#define ACCOUNTED "accounted_processes/accounted_process_info"
#define MEMORY_CLOCK "supported_clocks/supported_mem_clock"

static const struct smi_row process_fields[] = {
	{ "gpu_instance_id", SMALL, offsetof(struct sim_process, gpu_instance_id) },
	{ "compute_instance_id", SMALL, offsetof(struct sim_process, compute_instance_id) },
	{ "used_memory", BYTES, offsetof(struct sim_process, memory_bytes) },
	{ 0 },
};

static const struct smi_row accounted_fields[] = {
	{ "pid", SMALL, offsetof(struct sim_accounted, pid) },
	{ "gpu_util", PERCENT, offsetof(struct sim_accounted, gpu_percent) },
	{ "memory_util", PERCENT, offsetof(struct sim_accounted, memory_percent) },
	{ "max_memory_usage", BYTES, offsetof(struct sim_accounted, max_memory_bytes) },
	{ "time", MILLISECONDS, offsetof(struct sim_accounted, time_ms) },
	{ "is_running", SWITCH, offsetof(struct sim_accounted, running) },
	{ 0 },
};

static const char *inside_process(const char *path)
{
	const char *rest = after(path, "processes/process_info");
	return rest ? rest : after(path, "compute_processes/process_info");
}

static bool add_process(struct smi_reader *reader)
{
	struct sim_gpu *gpu = reader->gpu;
	if (gpu->own_process_count == SIM_MAX_OWN_PROCESSES)
		return refuse(reader, "a GPU has at most %d processes", SIM_MAX_OWN_PROCESSES);
	gpu->processes[gpu->own_process_count++] = (struct sim_process){
		.compute = true,
		.memory_bytes = SIM_NA,
		.gpu_instance_id = SIM_NA,
		.compute_instance_id = SIM_NA,
	};
	return true;
}

static bool read_process(struct smi_reader *reader, const char *path, const char *text)
{
	uint32_t last = reader->gpu->own_process_count - 1;
	struct sim_process *process = &reader->gpu->processes[last];
	if (same(path, "pid")) {
		sim_value pid;
		if (!smi_read_value(reader, path, text, SMALL, &pid))
			return false;
		process->pid = (uint32_t)sim_or(pid, 0);
	} else if (same(path, "type")) {
		process->graphics = strchr(text, 'G');
		process->compute = !process->graphics || strchr(text, 'C');
		process->mps = strchr(text, 'M');
		process->mps_only = process->mps && !strchr(text, 'C');
	} else if (same(path, "process_name")) {
		text_copy(reader->gpu->process_names[last], sizeof(reader->gpu->process_names[0]),
			  text);
	}
	return smi_read_row(reader, process_fields, process, path, text);
}

static bool add_accounted(struct smi_reader *reader)
{
	struct sim_machine *machine = reader->machine;
	struct sim_accounted_range *range = &reader->gpu->accounted;
	if (machine->accounted_count == SIM_MAX_ACCOUNTED)
		return refuse(reader, "a machine has at most %d accounted processes",
			      SIM_MAX_ACCOUNTED);
	if (range->count++ == 0)
		range->first = machine->accounted_count;
	machine->accounted[machine->accounted_count++] =
		(struct sim_accounted){ 0, SIM_NA, SIM_NA, SIM_NA, 0, 0 };
	return true;
}

static bool add_memory_clock(struct smi_reader *reader)
{
	struct sim_supported_clocks *clocks = &reader->gpu->supported_clocks;
	if (clocks->count == SIM_MAX_MEMORY_CLOCKS)
		return refuse(reader, "a GPU has at most %d memory clocks", SIM_MAX_MEMORY_CLOCKS);
	clocks->count++;
	return true;
}

static bool read_clock(struct smi_reader *reader, const char *name, const char *text)
{
	struct sim_supported_clocks *clocks = &reader->gpu->supported_clocks;
	struct sim_clock_list *list = &clocks->lists[clocks->count - 1];
	bool is_memory = same(name, "value");
	sim_value mhz = SIM_NA;
	if ((is_memory || same(name, "supported_graphics_clock")) &&
	    !smi_read_value(reader, name, text, MHZ, &mhz))
		return false;
	if (!sim_has(mhz))
		return true;
	if (is_memory) {
		list->memory_mhz = mhz;
		return true;
	}
	if (mhz > UINT16_MAX)
		return smi_refuse_value(reader, name, text, "1980 MHz");
	if (list->count == SIM_MAX_GRAPHICS_CLOCKS)
		return refuse(reader, "a memory clock has at most %d graphics clocks",
			      SIM_MAX_GRAPHICS_CLOCKS);
	list->graphics_mhz[list->count++] = (uint16_t)mhz;
	return true;
}

/* The elements around an address differ between drivers. A page's time follows its address. */
static bool read_page(struct smi_reader *reader, const char *path, const char *text)
{
	struct sim_page_list *list = &reader->gpu->page_lists[text_starts_with(path, "double_bit")];
	if (text_ends_with(path, "/retired_page_timestamp") && list->count)
		return smi_read_value(reader, path, text, TALLY,
				      &list->pages[list->count - 1].time_s);
	if (!text_ends_with(path, "/retired_page_address"))
		return true;
	if (list->count == SIM_MAX_LISTED_PAGES)
		return refuse(reader, "a GPU has at most %d retired pages of each cause",
			      SIM_MAX_LISTED_PAGES);
	struct sim_listed_page *page = &list->pages[list->count++];
	page->time_s = SIM_NA;
	return smi_read_value(reader, path, text, WIDE_HEX, &page->address);
}

bool smi_enter_list(struct smi_reader *reader, const char *path)
{
	const char *rest = inside_process(path);
	if (rest && !*rest)
		return add_process(reader);
	if (same(path, ACCOUNTED))
		return add_accounted(reader);
	if (same(path, MEMORY_CLOCK))
		return add_memory_clock(reader);
	reader->draft.has_supported_clocks |= same(path, "supported_clocks");
	reader->gpu->accounted.saved |= same(path, "accounted_processes");
	return true;
}

bool smi_read_list(struct smi_reader *reader, const char *path, const char *text)
{
	struct sim_machine *machine = reader->machine;
	const char *rest = inside_process(path);
	if (rest && *rest == '/')
		return read_process(reader, rest + 1, text);
	if ((rest = after(path, ACCOUNTED "/")))
		return smi_read_row(reader, accounted_fields,
				    &machine->accounted[machine->accounted_count - 1], rest, text);
	if ((rest = after(path, MEMORY_CLOCK "/")))
		return read_clock(reader, rest, text);
	if ((rest = after(path, "retired_pages/")))
		return read_page(reader, rest, text);
	return true;
}
