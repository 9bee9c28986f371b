// SPDX-License-Identifier: MIT
/* What a reading of GPU 0 costs through the shared library. */
#include <rmtool.h>

#include "bench/bench.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"

enum {
	BATCHES = 201,
	BATCH = 5000,
	ROUNDS = 41,
};

static int count_values(const struct rmt_reading *reading)
{
	int count = 0;
	for (int field = 0; field < RMT_FIELD_COUNT; field++)
		count += !reading->gap[field];
	return count;
}

static void read_for_a_while(void *gpu)
{
	struct rmt_reading reading;
	for (int64_t until = clock_now() + 600 * MILLISECOND; clock_now() < until;)
		rmt_gpu_read_page(gpu, &reading);
}

int measure_page(char **words)
{
	(void)words;
	struct rmt_gpu *gpu = NULL;
	struct rmt_reading reading;
	struct rmt_error err;
	if (rmt_gpu_open("0", &gpu, &err) || rmt_gpu_read(gpu, NULL, 0, &reading, &err))
		return report(&err);
	double times[BATCHES];
	size_t allocated = allocations;
	for (size_t batch = 0; batch < BATCHES; batch++) {
		int64_t began = clock_now();
		for (int i = 0; i < BATCH; i++)
			rmt_gpu_read_page(gpu, &reading);
		times[batch] = (double)(clock_now() - began) / BATCH;
	}
	allocated = allocations - allocated;
	print_figure("values", count_values(&reading));
	print_figure("ns", median(times, BATCHES));
	print_figure("allocations", (double)allocated);
	print_figure("makes_system_calls", makes_system_calls(read_for_a_while, gpu));
	rmt_gpu_close(gpu);
	return 0;
}

static double time_nvml(struct rmt_nvml *nvml, const char *address, bool with_pcie)
{
	enum rmt_field fields[RMT_NVLINK_ACTIVE_LINKS + 1];
	size_t count = 0;
	for (enum rmt_field field = 0; field <= RMT_NVLINK_ACTIVE_LINKS; field++)
		if (with_pcie || (field != RMT_PCIE_TX_KBPS && field != RMT_PCIE_RX_KBPS))
			fields[count++] = field;
	struct rmt_reading reading;
	int64_t began = clock_now();
	rmt_nvml_read(nvml, address, fields, count, &reading, NULL);
	return (double)(clock_now() - began);
}

int measure_steady(char **words)
{
	(void)words;
	struct rmt_sampler *sampler = NULL;
	struct rmt_nvml *nvml = NULL;
	struct rmt_gpu_info gpu;
	struct rmt_reading reading;
	struct rmt_error err;
	if (rmt_sampler_start(NULL, &sampler, &err) || rmt_nvml_open(NULL, &nvml, &err))
		return report(&err);
	rmt_sampler_wait(sampler);
	rmt_sampler_gpu(sampler, 0, &gpu);

	/* What the sampler's own threads cost, which a reader does not see. */
	int64_t cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	clock_sleep_until(clock_now() + 2 * SECOND);
	cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu;

	double times[3][ROUNDS];
	for (size_t round = 0; round < ROUNDS; round++) {
		int64_t began = clock_now();
		rmt_sampler_latest(sampler, 0, &reading);
		times[0][round] = (double)(clock_now() - began);
		times[1][round] = time_nvml(nvml, gpu.pci_address, true);
		times[2][round] = time_nvml(nvml, gpu.pci_address, false);
	}
	double ours = median(times[0], ROUNDS);
	print_figure("values", count_values(&reading));
	print_figure("ours_ns", ours);
	print_figure("nvml_ns", median(times[1], ROUNDS));
	print_figure("nvml_without_pcie_ns", median(times[2], ROUNDS));
	print_figure("ratio", ours / median(times[1], ROUNDS));
	print_figure("ratio_without_pcie", ours / median(times[2], ROUNDS));
	print_figure("sampler_cpu_ns_per_gpu_and_tick",
		     (double)cpu / 20 / (double)rmt_sampler_gpu_count(sampler));
	rmt_nvml_close(nvml);
	rmt_sampler_stop(sampler);
	return 0;
}
