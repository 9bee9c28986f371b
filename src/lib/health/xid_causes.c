// SPDX-License-Identifier: MIT
#include "lib/health/xid_causes.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/health/stamp.h"

/* Errors further apart than this have nothing to do with each other. */
#define BURST_GAP (60 * SECOND)
/* Syslog may date a line late, and a date with no zone jumps with summer time, but not by this. */
#define DATE_SLACK (7200 * SECOND)

struct moment {
	int64_t uptime, wall_time;
	struct day_time day_time;
};

struct past_xid {
	uint32_t code; /* 0 for none */
	enum xid_kind kind;
	enum remedy remedy;
	struct moment when;
};

struct device_past {
	struct pci_address address; /* first, as it is the key */
	struct past_xid latest, root; /* `root` is the gravest of the current burst */
	/* The latest burst of each code that a clean-up may name, however much later. */
	size_t code_count;
	struct past_xid *by_code;
};

struct host_past {
	char name[sizeof(((struct xid *)0)->host)]; /* first, as it is the key */
	void *devices; /* a tree of tsearch() */
	size_t device_count;
	struct past_xid failed_switch;
	bool has_announced;
	struct pci_address announced;
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static int compare_devices(const void *a, const void *b)
{
	return compare_slots(*(const struct pci_address *)a, *(const struct pci_address *)b);
}

static void free_device(void *item)
{
	free(((struct device_past *)item)->by_code);
	free(item);
}

static void free_host(void *item)
{
	tdestroy(((struct host_past *)item)->devices, free_device);
	free(item);
}

void xid_causes_free(struct xid_causes *causes)
{
	tdestroy(causes->hosts, free_host);
	causes->hosts = NULL;
	causes->count = 0;
}

/* Adds an item of `size` bytes that is zero after its key. NULL if memory has run out. */
static void *insert(struct xid_causes *causes, void **tree, const void *key, size_t key_size,
		    size_t size, int (*compare)(const void *, const void *))
{
	void *item = calloc(1, size);
	if (item && tsearch(memcpy(item, key, key_size), tree, compare)) {
		causes->count++;
		return item;
	}
	free(item);
	causes->has_forgotten = true;
	return NULL;
}

static struct host_past *host_of(struct xid_causes *causes, const struct xid *xid)
{
	if (causes->count >= MOST_REMEMBERED_DEVICES) {
		xid_causes_free(causes);
		causes->has_forgotten = true;
	}
	void **found = tfind(xid->host, &causes->hosts, compare_names);
	return found ? *found
		     : insert(causes, &causes->hosts, xid->host, strlen(xid->host),
			      sizeof(struct host_past), compare_names);
}

static struct device_past *device_of(struct xid_causes *causes, struct host_past *host,
				     const struct xid *xid)
{
	void **found = tfind(&xid->address, &host->devices, compare_devices);
	if (found)
		return *found;
	struct device_past *device = insert(causes, &host->devices, &xid->address,
					    sizeof(xid->address), sizeof(*device), compare_devices);
	host->device_count += device != NULL;
	return device;
}

void xid_causes_forget_host(struct xid_causes *causes, const char *name)
{
	void **found = tfind(name, &causes->hosts, compare_names);
	if (!found)
		return;
	struct host_past *host = *found;
	causes->count -= 1 + host->device_count;
	tdelete(name, &causes->hosts, compare_names);
	free_host(host);
}

void xid_causes_announce(struct xid_causes *causes, const struct xid *note)
{
	struct host_past *host = host_of(causes, note);
	if (!host)
		return;
	host->has_announced = true;
	host->announced = note->address;
}

static bool have_uptimes(const struct past_xid *past, const struct xid *xid)
{
	return past->when.uptime >= 0 && xid->uptime >= 0;
}

static bool have_dates(const struct past_xid *past, const struct xid *xid)
{
	return past->when.wall_time && xid->wall_time;
}

static bool have_day_times(const struct past_xid *past, const struct xid *xid)
{
	return past->when.day_time.second >= 0 && xid->day_time.second >= 0;
}

static bool is_within_burst(int64_t gap)
{
	return gap >= -SECOND && gap <= BURST_GAP;
}

/* With no times to go by, order alone decides. An uptime that runs back is a new boot. */
static bool is_soon_after(const struct past_xid *past, const struct xid *xid)
{
	int64_t by_date = have_dates(past, xid) ? xid->wall_time - past->when.wall_time : 0;
	if (!past->code)
		return false;
	if (have_uptimes(past, xid))
		return is_within_burst(xid->uptime - past->when.uptime) &&
		       llabs(by_date) <= DATE_SLACK;
	if (have_dates(past, xid) && is_within_burst(by_date))
		return true;
	/* Here the year is a guess, or the month's name is unknown. */
	if (have_day_times(past, xid))
		return day_time_follows(&past->when.day_time, &xid->day_time, BURST_GAP);
	return !have_dates(past, xid);
}

static void infer_cause(struct xid_causes *causes, const struct past_xid *past, struct xid *xid)
{
	xid->cause = past->code;
	causes->has_guessed |=
		!have_uptimes(past, xid) && !have_dates(past, xid) && !have_day_times(past, xid);
}

static struct past_xid *find_code(const struct device_past *device, uint32_t code)
{
	for (size_t i = 0; i < device->code_count; i++)
		if (device->by_code[i].code == code)
			return &device->by_code[i];
	return NULL;
}

/* Only a line's own words may tell how grave it is, so the code alone is not enough later. */
static void remember_code(struct xid_causes *causes, struct device_past *device,
			  const struct xid *xid)
{
	struct past_xid *past = find_code(device, xid->code);
	if (past) {
		enum remedy earlier = is_soon_after(past, xid) ? past->remedy : REMEDY_NONE;
		*past = device->latest;
		past->remedy = MAX(earlier, xid->remedy);
		return;
	}
	if (xid->kind != XID_OF_GPU || !xid_meaning(xid->code).is_known)
		return;
	past = reallocarray(device->by_code, device->code_count + 1, sizeof(*past));
	causes->has_forgotten |= !past;
	if (!past)
		return;
	device->by_code = past;
	past[device->code_count++] = device->latest;
}

/* A clean-up calls for what its cause did, and has at least ended a program's work. */
static void relate_cleanup(struct xid_causes *causes, const struct host_past *host,
			   const struct device_past *device, struct xid *xid)
{
	const struct past_xid *cause = NULL;
	if (xid->cause)
		cause = find_code(device, xid->cause);
	else if (device->root.code && device->root.remedy != REMEDY_NONE)
		cause = &device->root;
	else if (is_soon_after(&host->failed_switch, xid))
		cause = &host->failed_switch;
	if (cause && !xid->cause)
		infer_cause(causes, cause, xid);
	enum remedy remedy = cause ? cause->remedy : xid_presumed_remedy(xid->cause);
	if (xid->cause)
		xid->remedy = MAX(remedy, REMEDY_RESTART_APPLICATION);
}

static void relate(struct xid_causes *causes, const struct host_past *host,
		   const struct device_past *device, struct xid *xid)
{
	const struct past_xid *root = &device->root;
	if (xid->code == XID_CLEANUP) {
		relate_cleanup(causes, host, device, xid);
	} else if (!xid->cause && root->code && xid_follows(xid->code, root->code)) {
		infer_cause(causes, root, xid);
		/* One event has one action: no reset reaches a GPU that has left the bus. */
		if (xid->remedy > REMEDY_RESTART_APPLICATION)
			xid->remedy = MAX(xid->remedy, root->remedy);
	}
}

static void remember(struct host_past *host, struct device_past *device, const struct xid *xid)
{
	struct past_xid *root = &device->root;
	device->latest = (struct past_xid){
		xid->code, xid->kind, xid->remedy, { xid->uptime, xid->wall_time, xid->day_time }
	};
	/* A switch's fatal error ends the work of the GPUs behind it. */
	if (xid->kind == XID_OF_SWITCH && xid->remedy == REMEDY_RESTART_MACHINE)
		host->failed_switch = device->latest;
	if (xid->cause && xid->cause == root->code)
		root->when = device->latest.when;
	else if (!xid->cause && xid->code != XID_CLEANUP && xid->code != XID_RECOVERY_ACTION &&
		 (!root->code || xid->remedy >= root->remedy))
		*root = device->latest;
}

/* The driver says a bus loss twice, and adds lines of detail to an SXid. */
static bool continues_an_error(struct past_xid *latest, const struct xid *xid)
{
	if (latest->code != xid->code || !is_soon_after(latest, xid))
		return false;
	if (xid->kind == XID_BUS_LOSS && latest->kind == XID_OF_GPU) {
		latest->kind = XID_BUS_LOSS;
		return true;
	}
	return xid->kind == XID_OF_SWITCH && (text_starts_with(xid->message, "Data {") ||
					      text_starts_with(xid->message, "Severity "));
}

bool xid_causes_add(struct xid_causes *causes, struct xid *xid)
{
	struct host_past *host = host_of(causes, xid);
	if (host && xid->kind == XID_BUS_LOSS) {
		if (!xid->has_address && host->has_announced) {
			xid->has_address = true;
			xid->address = host->announced;
		}
		host->has_announced = false;
	}
	struct device_past *device = host ? device_of(causes, host, xid) : NULL;
	xid->remedy = xid_remedy(xid);
	if (!device)
		return true;
	if (continues_an_error(&device->latest, xid))
		return false;

	bool has_recovered = xid->code == XID_RECOVERY_ACTION && xid->remedy == REMEDY_NONE;
	bool has_rebooted = have_uptimes(&device->latest, xid) &&
			    xid->uptime < device->latest.when.uptime - BURST_GAP;
	if (has_recovered || !is_soon_after(&device->root, xid))
		device->root.code = 0;
	if (has_rebooted)
		device->code_count = 0;
	relate(causes, host, device, xid);
	remember(host, device, xid);
	remember_code(causes, device, xid);
	return true;
}
