#!/bin/bash
# SPDX-License-Identifier: MIT
# The hardware kit's script. It changes no setting of any GPU, ends within 8 minutes, and leaves
# one archive, whatever fails or hangs.
set -u

kit=$(cd "$(dirname "$0")" && pwd)
export PATH=$kit/bin:$PATH
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$kit/lib
# Seconds for all steps together, and bytes for the archive.
budget=${RMTOOL_KIT_SECONDS:-420}
size_limit=$((16 * 1024 * 1024))

usage() {
	cat <<-EOF
		Usage: ./run.sh [FOLDER]                  test this machine's GPUs
		       ./run.sh --simulated [FOLDER]      try the kit on the simulator
		       ./run.sh --build [FOLDER]          build rmtool from source, with gcc and Meson
		The results go to FOLDER/rmtool-results.tar.gz. FOLDER is \$OUT if that is set, else this one.
	EOF
}

# step NAME SECONDS COMMAND...: never waits for the command itself, which may be unkillable.
step() {
	local name=$1 limit=$2 began=$SECONDS result
	shift 2
	((limit > budget - began)) && limit=$((budget - began))
	if ((limit <= 0)); then
		result="skipped: out of time"
	else
		set -m
		(
			ulimit -f 32768
			"$@" </dev/null >"$work/$name.out" 2>"$work/$name.err"
			echo "exit $?" >"$work/$name.status"
		) </dev/null >/dev/null 2>&1 &
		local group=$!
		set +m
		disown
		while [[ ! -s $work/$name.status ]] && ((SECONDS - began <= limit)); do
			sleep 0.05
		done
		result=$(cat "$work/$name.status" 2>/dev/null || echo "stopped after $limit s")
		kill -TERM -- "-$group" 2>/dev/null && sleep 0.3
		kill -KILL -- "-$group" 2>/dev/null
		rm -f "$work/$name.status"
		[[ -s $work/$name.err ]] || rm -f "$work/$name.err"
	fi
	printf '%-28s %3d s  %s\n' "$name" $((SECONDS - began)) "$result" | tee -a "$work/summary.txt"
}

record() {
	local name=$1
	shift
	step "$name" 30 rmtool record -o "$work/$name.rmrec" -- rmtool "$@" --format=json
}

describe_host() {
	uname -srm
	cat /etc/os-release /proc/driver/nvidia/version
	grep '^Cap' /proc/self/status
	ls -l /dev/nvidia*
}

# Opens each GPU's node, says how long that took, and keeps them open until it is ended. Without
# persistence the last close shuts a GPU down, and every step would wait for its firmware to boot.
hold_gpus() {
	local minor began node
	for minor in $(rmtool gpu list --fields=minor --format=csv | tail -n +2); do
		began=${EPOCHREALTIME/[.,]/}
		# shellcheck disable=SC2034 # the descriptor only has to stay open
		exec {node}<>"/dev/nvidia$minor" &&
			echo "nvidia$minor first_open_us $((${EPOCHREALTIME/[.,]/} - began))"
	done
	echo "held"
	exec sleep $((budget + 60))
}

await_gpus() {
	until grep -qx held "$work/holding.out"; do
		sleep 0.05
	done
	cat "$work/holding.out"
}

start_and_hold_gpus() {
	hold_gpus </dev/null >"$work/holding.out" 2>&1 &
	holder=$!
	disown
	step cold-start 60 await_gpus
}

record_commands() {
	record gpu-info gpu info
	record gpu-info-rm gpu info --source=rm
	record gpu-info-nvml gpu info --source=nvml
	record gpu-topology gpu topology
	record nvlink-list nvlink list
	record engine-list engine list
	record engine-info engine info
	record mem-stats mem stats
	# Without the commands, whose arguments may hold secrets.
	record process-list process list \
		--fields=index,pid,type,mem_used_bytes,gpu_utilization_percent,gpu_instance
	record cudasw-contexts cudasw context list --fields=pid,index,traced
	record health health --checks
	record xid-list xid list --summary
	record gsp-firmware gsp firmware
	record gsp-wpr gsp wpr
	record gsp-rpc-stats gsp rpc-stats
	record gsp-rpc-stream gsp rpc-stats --interval=500ms --count=2
	record gsp-doorbell gsp doorbell --interval=500ms --count=1
	record vgpu-list vgpu list
	record vgpu-info vgpu info
	local what
	for what in "mem list" "channel list" "context list" "nv2080 class list" \
		"nv2080 method list" "resman heap info" "resman client list"; do
		# shellcheck disable=SC2086 # the words of a command
		record "${what// /-}" $what
	done
	for what in all engine clocks power thermal pcie; do
		record "sample-$what" sample "$what" --interval=500ms --count=3
	done
	printf '%s\n' '[policy]' version=1 interval=500ms '[rule a]' action=reserve memory=1M \
		>"$work/policy.ini"
	record policy-run policy run "$work/policy.ini" --dry-run --count=2
	step trace 30 rmtool gpu info -d 0 --trace
}

beside_a_sampler() {
	rmtool sample all -d 0 >/dev/null &
	sleep 2
	"$@"
}

# ask_as_smi COMMAND...: the same questions for rmtool smi and for nvidia-smi.
ask_as_smi() {
	local fields=index,uuid,name,serial,pci.bus_id,driver_version,compute_cap,pstate,temperature.gpu
	fields+=,temperature.memory,fan.speed,utilization.gpu,utilization.memory,memory.total
	fields+=,memory.reserved,memory.used,memory.free,power.draw,power.limit,clocks.sm,clocks.mem
	fields+=,pcie.link.gen.current,pcie.link.width.current,clocks_event_reasons.active
	fields+=,ecc.errors.uncorrected.volatile.total,mig.mode.current,persistence_mode,compute_mode
	local status=0
	"$@" -L || status=$?
	"$@" topo -m || status=$?
	"$@" --format=csv "--query-gpu=$fields" || status=$?
	# Older drivers lack these, and would refuse the whole query.
	"$@" --format=csv --query-gpu=remapped_rows.pending,gpu_recovery_action || status=$?
	"$@" --format=csv --query-compute-apps=gpu_uuid,pid,name,used_memory || status=$?
	return "$status"
}

# print_reports COMMAND...: each report under its command line, to be compared with diff.
print_reports() {
	local report
	for report in "" --version -q "-q -x" "-q -d POWER,CLOCK" "dmon -c 2" "pmon -c 2" \
		"nvlink -s" "nvlink -e" "topo -p2p r" "mig -lgip" "mig -lgi" \
		"--query-remapped-rows=gpu_uuid,remapped_rows.pending --format=csv" \
		"--query-supported-clocks=memory,graphics --format=csv"; do
		echo "# smi $report"
		# shellcheck disable=SC2086 # the words of a command
		"$@" $report 2>&1
		echo "# exit $?"
	done
}

# A dry run changes nothing. It may well refuse, as a reset does while the kit holds the GPU.
try_dry_runs() {
	local change
	for change in "gpu set --power-limit=default" "gpu set --clocks=default" \
		"gpu set --persistence=on --compute-mode=default" "gpu set --ecc=default" \
		"gpu set --mig=on" "mig create --profile=1g.10gb" "gpu reset"; do
		echo "# $change"
		# shellcheck disable=SC2086 # the words of a command
		rmtool $change -d 0 --dry-run 2>&1
		echo "# exit $?"
	done
}

has_real_smi() {
	[[ ! -e /proc/rmtool-sim ]] && command -v nvidia-smi >/dev/null &&
		[[ $(timeout 10 nvidia-smi --help) != *"Usage: rmtool"* ]]
}

compare_with_smi() {
	local ours=(rmtool gpu info --format=csv
		"--fields=index,name,power_mw,temperature_c,sm_clock_mhz,gpu_utilization_percent,mem_used_bytes")
	local theirs=(nvidia-smi --format=csv
		"--query-gpu=index,name,power.draw,temperature.gpu,clocks.sm,utilization.gpu,memory.used")
	step smi-theirs 30 ask_as_smi nvidia-smi
	step smi-xml 20 nvidia-smi -q -x
	step reports-theirs 45 print_reports nvidia-smi
	step process-names 20 rmtool process list --fields=pid,pid_namespace,process,job,mig_profile
	step bench-query-alone 45 rmtool-bench runs --cold 11 "${ours[@]}" ::: "${theirs[@]}"
	step bench-query-beside 30 beside_a_sampler rmtool-bench runs 21 "${ours[@]}" ::: "${theirs[@]}"
	step bench-info 45 rmtool-bench runs --cold 7 rmtool gpu info ::: nvidia-smi -q
	step bench-table 30 rmtool-bench runs --cold 7 rmtool smi ::: nvidia-smi
	step bench-xml 45 rmtool-bench runs --cold 7 rmtool smi -q -x ::: nvidia-smi -q -x
	step bench-footprints 30 rmtool-bench footprints 15 rmtool sample all ::: nvidia-smi dmon
}

# disk PLUGIN [PARAMETER...]
disk() {
	local time=400ms size=512M
	[[ -e /proc/rmtool-sim ]] && time=5ms size=16M
	nbdkit -U - "$@" $size --run "rmtool-bench-nbd $time \"\$uri\" &&
		{ rmtool vram stats --socket=\$unixsocket --format=json || [ \$? = 3 ]; }"
}

# They follow the step "bandwidth", which gives the most that they could reach.
compare_disks() {
	local plugin=$kit/lib/nbdkit/plugins/nbdkit-rmvram-plugin.so
	# Containers often have NVIDIA's OpenCL driver without the file that names it.
	local -x OCL_ICD_VENDORS=libnvidia-opencl.so.1
	[[ -e /proc/rmtool-sim ]] && OCL_ICD_VENDORS=pocl.icd
	step disk-devices 30 rmtool vram devices --format=json
	step disk-memory 20 disk "$kit/lib/nbdkit-memory-plugin.so"
	step disk-rm 25 disk "$plugin" backend=rm
	step disk-rm-serial 25 disk "$plugin" backend=rm serial=1
	if grep -q '"opencl"' "$work/disk-devices.out"; then
		step disk-opencl 25 disk "$plugin"
		step disk-opencl-staging 25 disk "$plugin" staging=1
	else
		echo "there is no OpenCL device: no disk on it" | tee -a "$work/summary.txt"
	fi
}

list_cuda_objects() {
	local kind status=0
	rmtool cudasw run -- rmtool-bench paced-launches 1000 30 &
	until rmtool cudasw stream list --format=csv --fields=priority | grep -q -- -1; do
		kill -0 $! || return
		sleep 0.2
	done
	for kind in context module stream event; do
		rmtool cudasw $kind list --format=json || status=$?
	done
	return "$status"
}

suspend_and_resume() {
	rmtool-bench paced-launches 1000 40 &
	until rmtool process list --format=csv --fields=pid | grep -qx $!; do
		kill -0 $! || return
		sleep 0.2
	done
	rmtool resserve suspend --pid=$! --format=json --trace &&
		rmtool resserve resume --pid=$! --format=json --trace
}

trace_cuda() {
	step cudasw-lists 20 list_cuda_objects
	step profile 20 rmtool profile -o "$work/profile-trace.json" --format=json -- \
		rmtool-bench paced-launches 2000 1
	step suspend-resume 30 suspend_and_resume
	step bench-tracing 45 rmtool-bench tracing 3 rmtool
}

scrape() {
	local log=$work/metrics.log port=''
	rmtool serve --listen=127.0.0.1:0 --dcgm-names 2>"$log" &
	while [[ -z $port ]] && kill -0 $!; do
		sleep 0.1
		port=$(grep 'listening on' "$log" | cut -d : -f 4)
	done
	sleep "$1"
	exec 3<>"/dev/tcp/127.0.0.1/$port" && printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3 && cat <&3
}

# With NVML, as it runs by default, and without.
measure_server() {
	local serve=(rmtool serve --listen=127.0.0.1:0) settle=3 span=30
	[[ -e /proc/rmtool-sim ]] && settle=0 span=1
	step metrics 30 scrape $settle
	step bench-serve 45 rmtool-bench footprints $span "${serve[@]}" ::: "${serve[@]}" --source=rm
}

beside_serve() {
	rmtool serve --listen=127.0.0.1:0 2>/dev/null &
	sleep "$1"
	"${@:2}"
}

# Twice each, so that a drift of the GPU's own shows.
measure_latency() {
	local round settle=3 span=3
	[[ -e /proc/rmtool-sim ]] && settle=0.2 span=0.05
	for round in 1 2; do
		step "bench-latency-alone-$round" 20 rmtool-bench cuda-latency $span
		step "bench-latency-serve-$round" 25 beside_serve $settle rmtool-bench cuda-latency $span
	done
}

# The page's values beside NVML's, idle and under load, settle the offsets that are inferred.
check_first() {
	step selftest 90 rmtool record -o "$work/selftest.rmrec" -- rmtool selftest --format=json
	step selftest-active 90 rmtool selftest -d 0 --active --format=json --trace
	step bandwidth 30 rmtool mem bandwidth -d 0 --format=json
}

run_steps() {
	step host 10 describe_host
	record gpu-list gpu list
	start_and_hold_gpus
	check_first
	record_commands
	step bench-page 20 rmtool-bench page
	step bench-steady 30 rmtool-bench steady
	step selftest-migration 45 rmtool selftest --active --check=migration --format=json --trace
	if [[ -x $kit/bin/nbdkit ]]; then
		compare_disks
	else
		echo "this kit has no nbdkit: no disk" | tee -a "$work/summary.txt"
	fi
	step bench-submissions 20 rmtool-bench submissions
	# CUDA, like nvidia-smi, is licensed only for real GPUs.
	[[ -e /proc/rmtool-sim ]] || step bench-copies 30 rmtool-bench copies libcuda.so.1
	if [[ -x $kit/libexec/rmtool/rmtool-serve ]]; then
		measure_server
		measure_latency
	fi
	trace_cuda
	step energy 30 rmtool energy --fields=all --format=json -- sleep 2
	step smi-ours 30 ask_as_smi rmtool smi
	step reports-ours 45 print_reports rmtool smi
	step dry-runs 45 try_dry_runs
	if ! has_real_smi; then
		echo "nvidia-smi is absent or the GPUs are simulated: no comparison with it" |
			tee -a "$work/summary.txt"
	else
		compare_with_smi
	fi
	step kernel-log 10 sh -c 'dmesg | grep NVRM | tail -n 200'
	kill "$holder" 2>/dev/null
	rm -f "$work/holding.out"
}

pack() {
	local archive=$1/rmtool-results.tar.gz largest
	while tar -czf "$archive.part" -C "$scratch" rmtool-results &&
		(($(stat -c %s "$archive.part") >= size_limit)); do
		largest=$(stat -c '%s %n' "$work"/* | sort -n | tail -n 1 | cut -d ' ' -f 2-)
		echo "dropped for its size: ${largest##*/}" >>"$work/summary.txt"
		rm "$largest"
	done
	mv "$archive.part" "$archive" && echo "Results: $archive"
}

build() {
	export CPATH=$kit/include:$kit/include/libsmartcols LIBRARY_PATH=$kit/lib
	meson setup "$1" "$kit/source" && meson compile -C "$1"
}

case ${1-} in
-h | --help) usage ;;
--simulated) exec rmtool sim run --admin -- "$kit/run.sh" "${@:2}" ;;
--build) build "${2:-$kit/build}" ;;
-*)
	usage >&2
	exit 2
	;;
*)
	out=${1:-${OUT:-.}}
	mkdir -p "$out" && scratch=$(mktemp -d) || exit 1
	work=$scratch/rmtool-results
	mkdir "$work"
	trap 'budget=0' INT TERM
	run_steps
	pack "$out"
	status=$?
	rm -rf "$scratch"
	exit $status
	;;
esac
