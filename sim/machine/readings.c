// SPDX-License-Identifier: MIT
/*
 * Readings are a pure function of the machine and the time, so that every process of a run, and
 * every source, sees the same. A GPU's load follows a cycle; each reading is placed between its
 * idle and busy value by that load.
 */
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/condition.h"
#include "sim/machine/scramble.h"

#define FULL_LOAD 1000
#define IDLE_BELOW 100
#define POWER_CAPPED_ABOVE 985
#define CLOCK_STEP_MHZ 15
#define NS_PER_S INT64_C(1000000000)
#define DRIVER_AGE_S 3600 /* when the machine is created */

/* A point in a GPU's cycle. */
struct load_moment {
	const struct sim_gpu *gpu;
	uint64_t step;
	bool steady;
	sim_value held_load;
};

static int64_t noise(const struct sim_gpu *gpu, uint64_t position, int64_t range)
{
	return (int64_t)(sim_scramble(position << 8 | gpu->index) % (uint64_t)range);
}

/* Noise that drifts to a new value every `span` steps, which must divide the cycle. */
static int64_t drift(const struct sim_gpu *gpu, uint64_t position, uint64_t span, int64_t range)
{
	uint64_t start = position - position % span;
	int64_t from = noise(gpu, start, range);
	int64_t to = noise(gpu, (start + span) % SIM_CYCLE_STEPS, range);
	return from + (to - from) * (int64_t)(position - start) / (int64_t)span;
}

/* Near full load, with a dip for each batch of input and a long pause for a checkpoint. */
static int64_t training_load(const struct sim_gpu *gpu, uint64_t position)
{
	if (position >= 400 && position < 420)
		return 30 + noise(gpu, position, 40);
	if ((position + gpu->index) % 40 >= 37)
		return 450 + noise(gpu, position, 200);
	return 880 + drift(gpu, position, 10, 70) + noise(gpu, position, 52);
}

static int64_t load_at(struct load_moment moment, uint64_t steps_ago)
{
	const struct sim_gpu *gpu = moment.gpu;
	uint64_t position = (moment.step + SIM_CYCLE_STEPS - steps_ago) % SIM_CYCLE_STEPS;
	int64_t rank = gpu->index % 8;
	if (sim_has(moment.held_load))
		return moment.held_load;
	switch (gpu->workload) {
	case SIM_TRAINING:
		return moment.steady ? 870 + 13 * rank : training_load(gpu, position);
	case SIM_INFERENCE:
		if (moment.steady)
			return 560 + 13 * rank;
		return 250 + drift(gpu, position, 20, 500) + noise(gpu, position, 100);
	case SIM_DESKTOP:
		if (moment.steady)
			return 340 + 13 * rank;
		return 20 + drift(gpu, position, 12, 600) + noise(gpu, position, 60);
	default:
		return FULL_LOAD;
	}
}

static int64_t mean_load(struct load_moment moment, uint64_t samples, uint64_t stride)
{
	int64_t sum = 0;
	for (uint64_t i = 0; i < samples; i++)
		sum += load_at(moment, i * stride);
	return sum / (int64_t)MAX(samples, 1);
}

/* In whole `unit`s, so that sources of coarser resolution still agree. */
static sim_value between(sim_value idle, sim_value busy, int64_t load, int64_t unit)
{
	if (!sim_has(idle) || !sim_has(busy))
		return busy;
	return (idle + (busy - idle) * load / FULL_LOAD) / unit * unit;
}

static bool is_capped(struct load_moment moment, int64_t load)
{
	return load > POWER_CAPPED_ABOVE && !sim_has(moment.held_load);
}

static bool load_moves(struct load_moment moment)
{
	return !moment.steady && !sim_has(moment.held_load) && moment.gpu->workload != SIM_FIXED;
}

/* What the totals are the integrals of, per second. */
static struct sim_totals rates_at(struct load_moment moment)
{
	const struct sim_reading *idle = &moment.gpu->idle, *busy = &moment.gpu->busy;
	int64_t load = moment.gpu->workload == SIM_FIXED ? FULL_LOAD : load_at(moment, 0);
	sim_value power = between(idle->power_instant_mw, busy->power_instant_mw, load, 10);
	return (struct sim_totals){
		.energy_mj = sim_or(power, busy->power_average_mw),
		.pcie_tx_bytes =
			between(idle->pcie_tx_bytes_per_s, busy->pcie_tx_bytes_per_s, load, KIB),
		.pcie_rx_bytes =
			between(idle->pcie_rx_bytes_per_s, busy->pcie_rx_bytes_per_s, load, KIB),
		.capped_ns = is_capped(moment, load) ? NS_PER_S : 0,
		.idle_ns = load < IDLE_BELOW ? NS_PER_S : 0,
	};
}

static void read_clocks(struct load_moment moment, int64_t load, struct sim_reading *reading)
{
	const struct sim_gpu *gpu = moment.gpu;
	if (load < IDLE_BELOW) {
		reading->clocks = gpu->idle.clocks;
		reading->clock_reasons = gpu->idle.clock_reasons;
		reading->pstate = gpu->idle.pstate;
		return;
	}
	int64_t steps_down = (int64_t)(gpu->index % 4) + load / 40 % 3;
	if (is_capped(moment, load)) {
		reading->clock_reasons |= SIM_REASON_SW_POWER_CAP;
		steps_down += 6;
	}
	reading->clocks.graphics_mhz -= steps_down * CLOCK_STEP_MHZ;
	reading->clocks.sm_mhz -= steps_down * CLOCK_STEP_MHZ;
}

static void read_moment(struct load_moment moment, struct sim_reading *reading)
{
	const struct sim_gpu *gpu = moment.gpu;
	*reading = gpu->busy;
	reading->step = moment.step;
	if (gpu->workload == SIM_FIXED)
		return;

	int64_t load = load_at(moment, 0);
	int64_t last_second = mean_load(moment, 1000 / gpu->page_interval_ms, 1);
	int64_t heat = mean_load(moment, 10, 3);
	read_clocks(moment, load, reading);
#define FOLLOW(member, level, unit) \
	reading->member = between(gpu->idle.member, gpu->busy.member, level, unit)
	FOLLOW(gpu_percent, load, 1);
	FOLLOW(memory_percent, load, 1);
	FOLLOW(encoder_percent, load, 1);
	FOLLOW(decoder_percent, load, 1);
	FOLLOW(jpeg_percent, load, 1);
	FOLLOW(ofa_percent, load, 1);
	FOLLOW(gpu_celsius, heat, 1);
	FOLLOW(memory_celsius, heat, 1);
	FOLLOW(geforce_memory_celsius, heat, 1);
	FOLLOW(fan_percent, heat, 1);
	FOLLOW(fan_rpm, heat, 1);
	FOLLOW(power_instant_mw, load, 10);
	FOLLOW(power_average_mw, last_second, 10);
	FOLLOW(module_instant_mw, load, 10);
	FOLLOW(module_average_mw, last_second, 10);
	FOLLOW(memory_average_mw, last_second, 10);
	FOLLOW(pcie_tx_bytes_per_s, load, KIB);
	FOLLOW(pcie_rx_bytes_per_s, load, KIB);
#undef FOLLOW
}

static uint64_t interval_ns(const struct sim_gpu *gpu)
{
	return gpu->page_interval_ms * NS_PER_MS;
}

/*
 * The later of two times. A stale page's time can lie before the host's boot, and then wraps to a
 * huge number, so the two are compared by their signed difference.
 */
static uint64_t not_before(uint64_t earliest_ns, uint64_t now_ns)
{
	return (int64_t)(now_ns - earliest_ns) < 0 ? earliest_ns : now_ns;
}

static uint64_t age_ns(const struct sim_machine *machine, uint64_t now_ns)
{
	return not_before(machine->created_ns, now_ns) - machine->created_ns;
}

static const struct sim_pace *current_pace(const struct sim_machine *machine)
{
	return &machine->paces[machine->pace_index % SIM_PACES];
}

static struct load_moment moment_at(const struct sim_pace *pace, const struct sim_gpu *gpu,
				    uint64_t age)
{
	return (struct load_moment){ gpu, age / interval_ns(gpu), pace->steady,
				     pace->loads[gpu->index] };
}

void sim_read(const struct sim_machine *machine, const struct sim_gpu *gpu, uint64_t now_ns,
	      struct sim_reading *reading)
{
	read_moment(moment_at(current_pace(machine), gpu, age_ns(machine, now_ns)), reading);
	sim_apply_condition(gpu, reading);
}

uint64_t sim_next_step_ns(const struct sim_machine *machine, const struct sim_gpu *gpu,
			  uint64_t now_ns)
{
	uint64_t step = age_ns(machine, now_ns) / interval_ns(gpu);
	return machine->created_ns + (step + 1) * interval_ns(gpu);
}

static void make_stale(sim_value *value, int64_t stale)
{
	if (sim_has(*value))
		*value = *value == stale ? stale + 1 : stale;
}

void sim_read_stale(const struct sim_gpu *gpu, struct sim_reading *reading)
{
	*reading = gpu->busy;
	make_stale(&reading->clocks.graphics_mhz, 111);
	make_stale(&reading->clocks.sm_mhz, 111);
	make_stale(&reading->clocks.memory_mhz, 111);
	make_stale(&reading->clocks.video_mhz, 111);
	make_stale(&reading->clock_reasons, SIM_REASON_SYNC_BOOST);
	make_stale(&reading->pstate, 12);
	make_stale(&reading->gpu_percent, 1);
	make_stale(&reading->memory_percent, 99);
	make_stale(&reading->encoder_percent, 99);
	make_stale(&reading->decoder_percent, 99);
	make_stale(&reading->jpeg_percent, 99);
	make_stale(&reading->ofa_percent, 99);
	make_stale(&reading->gpu_celsius, 11);
	make_stale(&reading->memory_celsius, 11);
	make_stale(&reading->geforce_memory_celsius, 11);
	make_stale(&reading->power_average_mw, 1110);
	make_stale(&reading->power_instant_mw, 1110);
	make_stale(&reading->module_average_mw, 1110);
	make_stale(&reading->module_instant_mw, 1110);
	make_stale(&reading->memory_average_mw, 1110);
	make_stale(&reading->fan_percent, 11);
	make_stale(&reading->fan_rpm, 111);
}

/* A rate per second, kept up for a time. Split so that no product overflows. */
static int64_t amount(int64_t rate, uint64_t duration_ns)
{
	int64_t seconds = (int64_t)duration_ns / NS_PER_S, rest = (int64_t)duration_ns % NS_PER_S;
	return rate * seconds + rate / NS_PER_S * rest + rate % NS_PER_S * rest / NS_PER_S;
}

static void accrue(struct sim_totals *totals, struct sim_totals rates, uint64_t duration_ns)
{
	totals->energy_mj += amount(sim_or(rates.energy_mj, 0), duration_ns);
	totals->pcie_tx_bytes += amount(sim_or(rates.pcie_tx_bytes, 0), duration_ns);
	totals->pcie_rx_bytes += amount(sim_or(rates.pcie_rx_bytes, 0), duration_ns);
	totals->capped_ns += amount(rates.capped_ns, duration_ns);
	totals->idle_ns += amount(rates.idle_ns, duration_ns);
}

/* What would have accrued by `now_ns`, had the machine kept one pace since its creation. */
static struct sim_totals integral(const struct sim_machine *machine, const struct sim_gpu *gpu,
				  const struct sim_pace *pace, uint64_t now_ns)
{
	uint64_t age = age_ns(machine, now_ns), interval = interval_ns(gpu);
	struct load_moment moment = moment_at(pace, gpu, age);
	struct sim_totals totals = { 0 };
	if (!load_moves(moment)) {
		accrue(&totals, rates_at(moment), age);
		return totals;
	}
	const struct sim_totals *sums = machine->cycle_sums[gpu->index];
	accrue(&totals, sums[SIM_CYCLE_STEPS], moment.step / SIM_CYCLE_STEPS * interval);
	accrue(&totals, sums[moment.step % SIM_CYCLE_STEPS], interval);
	accrue(&totals, rates_at(moment), age % interval);
	return totals;
}

static sim_value carry_on(sim_value base, sim_value then, sim_value now)
{
	return sim_has(base) ? base + now - then : SIM_NA;
}

void sim_read_load_totals(const struct sim_machine *machine, const struct sim_gpu *gpu,
			  uint64_t now_ns, struct sim_totals *totals)
{
	const struct sim_pace *pace = current_pace(machine);
	struct sim_totals base = pace->totals[gpu->index];
	struct sim_totals then = integral(machine, gpu, pace, pace->since_ns);
	struct sim_totals now = integral(machine, gpu, pace, now_ns);
	totals->energy_mj = carry_on(base.energy_mj, then.energy_mj, now.energy_mj);
	totals->pcie_tx_bytes = carry_on(base.pcie_tx_bytes, then.pcie_tx_bytes, now.pcie_tx_bytes);
	totals->pcie_rx_bytes = carry_on(base.pcie_rx_bytes, then.pcie_rx_bytes, now.pcie_rx_bytes);
	totals->capped_ns = base.capped_ns + now.capped_ns - then.capped_ns;
	totals->idle_ns = base.idle_ns + now.idle_ns - then.idle_ns;
}

void sim_read_totals(const struct sim_machine *machine, const struct sim_gpu *gpu, uint64_t now_ns,
		     struct sim_totals *totals)
{
	sim_read_load_totals(machine, gpu, now_ns, totals);
	totals->pcie_tx_bytes = carry_on(totals->pcie_tx_bytes, 0, gpu->state.copied_tx_bytes);
	totals->pcie_rx_bytes = carry_on(totals->pcie_rx_bytes, 0, gpu->state.copied_rx_bytes);
	if (gpu->state.vgpu_guest)
		totals->energy_mj = totals->pcie_tx_bytes = totals->pcie_rx_bytes = SIM_NA;
}

bool sim_read_throttling(const struct sim_machine *machine, const struct sim_gpu *gpu,
			 uint64_t now_ns, struct sim_throttling *throttling)
{
	static const enum sim_clock_reason reasons[SIM_THROTTLES] = {
		[SIM_THROTTLE_POWER] = SIM_REASON_SW_POWER_CAP,
		[SIM_THROTTLE_SW_THERMAL] = SIM_REASON_SW_THERMAL,
		[SIM_THROTTLE_SYNC_BOOST] = SIM_REASON_SYNC_BOOST,
		[SIM_THROTTLE_BOARD_LIMIT] = SIM_REASON_BOARD_LIMIT,
		[SIM_THROTTLE_IDLE] = SIM_REASON_IDLE,
		[SIM_THROTTLE_RELIABILITY] = SIM_REASON_RELIABILITY,
		[SIM_THROTTLE_HW_THERMAL] = SIM_REASON_HW_THERMAL,
		[SIM_THROTTLE_POWER_BRAKE] = SIM_REASON_POWER_BRAKE,
	};
	const struct sim_pace *pace = current_pace(machine);
	now_ns = not_before(pace->since_ns, now_ns);
	struct sim_totals then = integral(machine, gpu, pace, pace->since_ns);
	struct sim_totals now = integral(machine, gpu, pace, now_ns);
	*throttling = pace->throttling[gpu->index];
	for (enum sim_throttle kind = 0; kind < SIM_THROTTLES; kind++) {
		if (pace->lasting_reasons[gpu->index] & reasons[kind])
			throttling->ns[kind] += (int64_t)(now_ns - pace->since_ns);
		else if (pace->passing_reasons[gpu->index] & reasons[kind])
			throttling->ns[kind] += kind == SIM_THROTTLE_POWER
							? now.capped_ns - then.capped_ns
							: now.idle_ns - then.idle_ns;
	}
	return sim_has(gpu->busy.clock_reasons) && !sim_gpu_is_guest(gpu);
}

int64_t sim_throttled_ns(const struct sim_throttling *throttling)
{
	int64_t longest = 0;
	for (enum sim_throttle kind = 0; kind < SIM_THROTTLE_POLICIES; kind++)
		longest = MAX(longest, throttling->ns[kind]);
	return longest;
}

int64_t sim_driver_age_ns(const struct sim_machine *machine, uint64_t now_ns)
{
	return DRIVER_AGE_S * NS_PER_S + (int64_t)age_ns(machine, now_ns);
}

/* A fault adds reasons that last, and may keep the GPU from idling. */
static void sort_reasons(struct sim_pace *pace, const struct sim_gpu *gpu)
{
	struct load_moment moment = moment_at(pace, gpu, 0);
	struct sim_reading reading;
	read_moment(moment, &reading);
	if (load_moves(moment))
		reading.clock_reasons = SIM_REASON_IDLE;
	sim_apply_condition(gpu, &reading);
	int64_t reasons = sim_or(reading.clock_reasons, 0);
	int64_t idle = load_moves(moment) ? reasons & SIM_REASON_IDLE : 0;
	pace->lasting_reasons[gpu->index] = reasons & ~idle;
	pace->passing_reasons[gpu->index] = load_moves(moment) ? SIM_REASON_SW_POWER_CAP | idle : 0;
}

/* Fills in the pace that readers are not using, then switches them over. */
void sim_readings_change_pace(struct sim_machine *machine)
{
	uint32_t index = machine->pace_index;
	struct sim_pace *next = &machine->paces[(index + 1) % SIM_PACES];
	next->steady = machine->faults.steady;
	next->since_ns = sim_now_ns();
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &machine->gpus[i];
		next->loads[i] = gpu->state.load_held
					 ? (sim_value)gpu->state.load_percent * FULL_LOAD / 100
					 : SIM_NA;
		sim_read_load_totals(machine, gpu, next->since_ns, &next->totals[i]);
		sim_read_throttling(machine, gpu, next->since_ns, &next->throttling[i]);
		sort_reasons(next, gpu);
	}
	machine->pace_index = index + 1;
}

void sim_readings_restart(struct sim_machine *machine, const struct sim_gpu *gpu)
{
	sim_readings_change_pace(machine);
	struct sim_pace *pace = &machine->paces[machine->pace_index % SIM_PACES];
	if (sim_has(pace->totals[gpu->index].energy_mj))
		pace->totals[gpu->index].energy_mj = 0;
	pace->throttling[gpu->index] = (struct sim_throttling){ 0 };
}

static sim_value before_creation(sim_value rate)
{
	return sim_has(rate) ? rate * DRIVER_AGE_S : SIM_NA;
}

static void sum_cycle(struct sim_totals *sums, const struct sim_gpu *gpu)
{
	for (uint64_t step = 0; step < SIM_CYCLE_STEPS; step++) {
		sums[step + 1] = sums[step];
		accrue(&sums[step + 1], rates_at((struct load_moment){ gpu, step, false, SIM_NA }),
		       NS_PER_S);
	}
}

/* A built-in GPU has followed its cycle since the driver was loaded. */
static struct sim_throttling throttling_at_start(const struct sim_gpu *gpu, struct sim_totals cycle)
{
	struct sim_throttling throttling;
	for (enum sim_throttle kind = 0; kind < SIM_THROTTLES; kind++)
		throttling.ns[kind] = sim_or(gpu->throttling.ns[kind], 0);
	throttling.ns[SIM_THROTTLE_POWER] += before_creation(cycle.capped_ns / SIM_CYCLE_STEPS);
	throttling.ns[SIM_THROTTLE_IDLE] += before_creation(cycle.idle_ns / SIM_CYCLE_STEPS);
	return throttling;
}

void sim_readings_start(struct sim_machine *machine)
{
	struct sim_pace *pace = &machine->paces[0];
	pace->since_ns = machine->created_ns;
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &machine->gpus[i];
		struct sim_totals rates = rates_at((struct load_moment){ gpu, 0, true, SIM_NA });
		pace->loads[i] = SIM_NA;
		bool counts_energy = gpu->chip.architecture >= SIM_VOLTA;
		pace->totals[i] = (struct sim_totals){
			.energy_mj = counts_energy ? before_creation(rates.energy_mj) : SIM_NA,
			.pcie_tx_bytes = before_creation(rates.pcie_tx_bytes),
			.pcie_rx_bytes = before_creation(rates.pcie_rx_bytes),
		};
		if (gpu->workload != SIM_FIXED)
			sum_cycle(machine->cycle_sums[i], gpu);
		pace->throttling[i] =
			throttling_at_start(gpu, machine->cycle_sums[i][SIM_CYCLE_STEPS]);
		sort_reasons(pace, gpu);
	}
}
