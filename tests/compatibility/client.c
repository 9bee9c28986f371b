// SPDX-License-Identifier: MIT
/*
 * Fills a reading through each call, and prints it as a line of JSON. It uses only what the first
 * release documented, and is both C and C++. Do not adapt it to a later header.
 */
#include <inttypes.h>
#include <rmtool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
	struct rmt_reading reading;
	unsigned char beyond[8192];
} memory;
static struct rmt_error err = { RMT_OK, 0, "" };

static void require(enum rmt_status status)
{
	if (status == RMT_OK)
		return;
	fprintf(stderr, "%s\n", err.message);
	exit(1);
}

static struct rmt_reading *scribbled_reading(void)
{
	memset(&memory, 0xaa, sizeof(memory));
	return &memory.reading;
}

static void print_reading(void)
{
	const struct rmt_reading *reading = &memory.reading;
	size_t overwritten = 0;
	for (size_t i = 0; i < sizeof(memory.beyond); i++)
		overwritten += memory.beyond[i] != 0xaa;
	printf("{\"overwritten\": %zu, \"fields\": [", overwritten);
	for (int field = 0; field < RMT_FIELD_COUNT; field++) {
		if (reading->gap[field])
			printf("\"%s\"", rmt_gap_name((enum rmt_gap)reading->gap[field]));
		else
			printf("[%" PRId64 ", \"%s\", %d]", reading->value[field],
			       rmt_origin_name((enum rmt_origin)reading->origin[field]),
			       reading->measured_ns[field] > 0 &&
				       reading->measured_ns[field] <= reading->time_ns);
		printf(field + 1 < RMT_FIELD_COUNT ? ", " : "]}\n");
	}
}

static enum rmt_status read_meter(void *context, struct rmt_reading *reading)
{
	rmt_reading_set(reading, RMT_POWER_MW, *(int *)context);
	rmt_reading_set(reading, (enum rmt_field)(RMT_FIELD_COUNT - 1), 1);
	reading->gap[RMT_TEMPERATURE_C] = RMT_GAP_NONE;
	reading->value[RMT_TEMPERATURE_C] = -5;
	return RMT_OK;
}

static void read_directly(const char *address)
{
	void (*read_page)(struct rmt_gpu *, struct rmt_reading *) = rmt_gpu_read_page;
	struct rmt_gpu *gpu;
	require(rmt_gpu_open(address, &gpu, &err));
	require(rmt_gpu_read(gpu, NULL, 0, scribbled_reading(), &err));
	print_reading();
	read_page(gpu, scribbled_reading());
	print_reading();
	rmt_gpu_close(gpu);

	struct rmt_nvml *nvml;
	require(rmt_nvml_open(NULL, &nvml, &err));
	require(rmt_nvml_read(nvml, address, NULL, 0, scribbled_reading(), &err));
	print_reading();
	rmt_nvml_close(nvml);
}

static void sample(void)
{
	static int powers[] = { 111, 222 };
	const struct rmt_source sources[] = { { "GPU-a", read_meter, &powers[0] },
					      { "GPU-b", read_meter, &powers[1] } };
	enum rmt_field fields[RMT_MAX_FIELDS];
	for (int field = 0; field < RMT_FIELD_COUNT; field++)
		fields[field] = (enum rmt_field)field;
	struct rmt_sampler_options options;
	memset(&options, 0, sizeof(options));
	options.size = sizeof(options);
	options.fields = fields;
	options.field_count = RMT_FIELD_COUNT;
	options.sources = RMT_SOURCES_CALLER;
	options.own_sources = sources;
	options.own_source_count = 2;
	struct rmt_sampler *sampler;
	require(rmt_sampler_start(&options, &sampler, &err));
	rmt_sampler_wait(sampler);
	require(rmt_sampler_latest(sampler, 1, scribbled_reading()));
	print_reading();
	require(rmt_sampler_stop(sampler));
}

int main(void)
{
	struct rmt_gpu_info gpus[RMT_MAX_GPUS];
	size_t count;
	int names = 0;
	require(rmt_gpu_list(gpus, &count, &err));
	while (rmt_field_name((enum rmt_field)names))
		names++;
	printf("{\"gpus\": %zu, \"names\": %d}\n", count, names);
	read_directly(gpus[0].pci_address);
	sample();
	return 0;
}
