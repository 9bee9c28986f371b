// SPDX-License-Identifier: MIT
/* The five listings of `smi mig`. */
#include <stdlib.h>
#include <string.h>

#include "commands/smi/mig/mig.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	/* From this driver on, two listings have more room for names such as 1g.24gb+me.all. */
	WIDE_FROM_BRANCH = 575,
	WIDENING = 2,
};

/*
 * In a row, each run of < or > is filled with the next value, to the left or to the right. A ~
 * stands where the wide form has more spaces.
 */
struct picture {
	const char *heading, *row;
};

/* clang-format off */
static const struct picture gpu_profiles_picture = {
	"| GPU instance profiles:~                                                      |\n"
	"| GPU   Name~             ID    Instances   Memory     P2P    SM    DEC   ENC  |\n"
	"|           ~                   Free/Total   GiB              CE    JPEG  OFA  |\n",
	"| >>>  <<<<<<<<<<<<<<<<<~ >>   >>>/<<<      <<<<<<     <<<    <<<   >>    >>   |\n"
	"|           ~                                                 >>    >>    >>   |\n",
};

static const struct picture gpu_instances_picture = {
	"| GPU instances:~                                        |\n"
	"| GPU   Name~             Profile  Instance   Placement  |\n"
	"|           ~               ID       ID       Start:Size |\n",
	"| >>>  <<<<<<<<<<<<<<<<<<<~ >>       >>         >>:<<    |\n",
};

static const struct picture compute_profiles_picture = {
	"| Compute instance profiles:                                                           |\n"
	"| GPU     GPU       Name             Profile  Instances   Exclusive       Shared       |\n"
	"|       Instance                       ID     Free/Total     SM       DEC   ENC   OFA  |\n"
	"|         ID                                                          CE    JPEG       |\n",
	"| >>>     >>       <<<<<<<<<<<<<<<<<<< >><   >>>/<<<        >>>       >>    >>    >>   |\n"
	"|                                                                     >>    >>         |\n",
};

static const struct picture compute_instances_picture = {
	"| Compute instances:                                                 |\n"
	"| GPU     GPU       Name             Profile   Instance   Placement  |\n"
	"|       Instance                       ID        ID       Start:Size |\n"
	"|         ID                                                         |\n",
	"| >>>     >>       <<<<<<<<<<<<<<<<<<< >>        >>         >>:<<    |\n",
};
/* clang-format on */

struct mig_listing {
	const struct picture *picture;
	int widening;
	struct smi_mig_filter filter;
	size_t row_count;
};

#define NUMBER(value) (value_text_of("%u", (unsigned)(value)).text)
#define NAME(name) (value_text_of("MIG %s", name).text)
#define VALUES(...) ((const char *const[]){ __VA_ARGS__ })

static void draw(const struct mig_listing *listing, const char *picture, const char *const *values)
{
	while (*picture) {
		char mark = *picture;
		int length = mark == '<' || mark == '>'
				     ? (int)strspn(picture, (char[]){ mark, '\0' })
				     : 1;
		picture += length;
		if (mark == '<' && *picture == '~') {
			length += listing->widening;
			picture++;
		}
		if (values && (mark == '<' || mark == '>'))
			printf(mark == '<' ? "%-*s" : "%*s", length, *values++);
		else if (mark == '~')
			printf("%*s", listing->widening, "");
		else
			putchar(mark);
	}
}

static void draw_rule(const struct mig_listing *listing, char end, char fill)
{
	const char *heading = listing->picture->heading;
	int width =
		(int)strcspn(heading, "\n") + (strchr(heading, '~') ? listing->widening - 1 : 0);
	for (int i = 0; i < width; i++)
		putchar(i == 0 || i == width - 1 ? end : fill);
	putchar('\n');
}

static void draw_row(struct mig_listing *listing, const char *const *values)
{
	if (!listing->row_count++) {
		draw_rule(listing, '+', '-');
		draw(listing, listing->picture->heading, NULL);
		draw_rule(listing, '|', '=');
	}
	draw(listing, listing->picture->row, values);
	draw_rule(listing, '+', '-');
}

static struct value_text free_count(const struct mig_profile *profile)
{
	return profile->free_gap ? value_text_of("N/A") : value_text_of("%u", profile->free);
}

static void list_gpu_profiles(struct mig_listing *listing, int gpu, const struct mig_layout *layout)
{
	for (size_t i = 0; i < layout->gpu.profiles.count; i++) {
		const struct mig_profile *profile = &layout->gpu.profiles.items[i];
		const struct nvml_engines *engines = &profile->engines;
		draw_row(listing,
			 VALUES(NUMBER(gpu), NAME(profile->name), NUMBER(profile->id),
				free_count(profile).text, NUMBER(profile->total),
				value_text_of("%.2f", (double)profile->memory_bytes / GIB).text,
				profile->has_p2p ? "Yes" : "No",
				value_text_of("%2u", engines->multiprocessors).text,
				NUMBER(engines->decoders), NUMBER(engines->encoders),
				NUMBER(engines->copy_engines), NUMBER(engines->jpeg_decoders),
				NUMBER(engines->ofa_engines)));
	}
}

static void list_placements(struct mig_listing *listing, int gpu, const struct mig_layout *layout)
{
	for (size_t i = 0; i < layout->gpu.profiles.count; i++) {
		const struct mig_profile *profile = &layout->gpu.profiles.items[i];
		if (profile->placements_gap)
			continue;
		printf("GPU %2d Profile ID %2u Placement%c: {%s}:%u\n", gpu, profile->id,
		       __builtin_popcount(profile->starts) == 1 ? ' ' : 's',
		       mig_starts_text(profile).text, profile->size);
		listing->row_count++;
	}
}

static void list_gpu_instances(struct mig_listing *listing, int gpu,
			       const struct mig_layout *layout)
{
	for (size_t i = 0; i < layout->gpu.count; i++) {
		const struct mig_instance *instance = &layout->gpu.instances[i];
		if (mig_ids_have(listing->filter.gpu_instances, instance->id))
			draw_row(listing, VALUES(NUMBER(gpu), NAME(instance->profile),
						 NUMBER(instance->profile_id), NUMBER(instance->id),
						 NUMBER(instance->placement.start),
						 NUMBER(instance->placement.size)));
	}
}

static void list_compute_profiles(struct mig_listing *listing, int gpu,
				  const struct mig_layout *layout)
{
	for (size_t i = 0; i < layout->gpu.count; i++) {
		const struct mig_profiles *profiles = &layout->compute[i].profiles;
		uint32_t parent = layout->gpu.instances[i].id;
		for (size_t j = 0;
		     mig_ids_have(listing->filter.gpu_instances, parent) && j < profiles->count;
		     j++) {
			const struct mig_profile *profile = &profiles->items[j];
			const struct nvml_engines *engines = &profile->engines;
			draw_row(listing,
				 VALUES(NUMBER(gpu), NUMBER(parent), NAME(profile->name),
					NUMBER(profile->id),
					profile == mig_default_profile(profiles) ? "*" : "",
					free_count(profile).text, NUMBER(profile->total),
					NUMBER(engines->multiprocessors), NUMBER(engines->decoders),
					NUMBER(engines->encoders), NUMBER(engines->ofa_engines),
					NUMBER(engines->copy_engines),
					NUMBER(engines->jpeg_decoders)));
		}
	}
}

static void list_compute_instances(struct mig_listing *listing, int gpu,
				   const struct mig_layout *layout)
{
	for (size_t i = 0; i < layout->gpu.count; i++) {
		const struct mig_level *level = &layout->compute[i];
		uint32_t parent = layout->gpu.instances[i].id;
		for (size_t j = 0;
		     mig_ids_have(listing->filter.gpu_instances, parent) && j < level->count; j++) {
			const struct mig_instance *instance = &level->instances[j];
			if (mig_ids_have(listing->filter.compute_instances, instance->id))
				draw_row(listing,
					 VALUES(NUMBER(gpu), NUMBER(parent),
						NAME(instance->profile),
						NUMBER(instance->profile_id), NUMBER(instance->id),
						NUMBER(instance->placement.start),
						NUMBER(instance->placement.size)));
		}
	}
}

static const struct listing_kind {
	struct command_option option;
	const struct picture *picture;
	void (*list)(struct mig_listing *listing, int gpu, const struct mig_layout *layout);
	const char *things;
	bool is_of_profiles; /* which every user may see, even with MIG off */
} kinds[] = {
	{ { "list-gpu-instance-profiles", .short_name = "lgip", .selects = true,
	    .help = "The sizes of GPU instance, and how many of each are free" },
	  &gpu_profiles_picture,
	  list_gpu_profiles,
	  "GPU instance profiles",
	  true },
	{ { "list-gpu-instance-possible-placements", .short_name = "lgipp", .selects = true,
	    .help = "The memory slices at which each size may start" },
	  NULL,
	  list_placements,
	  "GPU instance placements",
	  true },
	{ { "list-gpu-instances", .short_name = "lgi", .selects = true,
	    .help = "The GPU instances" },
	  &gpu_instances_picture,
	  list_gpu_instances,
	  "GPU instances" },
	{ { "list-compute-instance-profiles", .short_name = "lcip", .selects = true,
	    .help = "The sizes of compute instance in each GPU instance; * marks the default" },
	  &compute_profiles_picture,
	  list_compute_profiles,
	  "compute instance profiles" },
	{ { "list-compute-instances", .short_name = "lci", .selects = true,
	    .help = "The compute instances" },
	  &compute_instances_picture,
	  list_compute_instances,
	  "compute instances" },
};

static void print_listing(struct invocation *call, const struct listing_kind *kind,
			  const struct mig_session *session, struct mig_listing *listing)
{
	const struct rmt_error *denial = NULL;
	bool is_supported = session->readable != session->targets.chosen;
	FOR_EACH_BIT(position, session->readable) {
		const struct mig_layout *layout = &session->layouts[position];
		kind->list(listing, mig_session_gpu(session, position)->index, layout);
		is_supported |= layout->mode.is_supported;
		denial = layout->denial.status ? &layout->denial : denial;
	}
	if (denial && !(kind->is_of_profiles && listing->row_count)) {
		smi_mig_fail(call, formatted("Failed to display %s", kind->things).text, denial);
	} else if (kind->is_of_profiles && !is_supported) {
		puts("No MIG-supported devices found.");
		call->program_status = exit_status_of(RMT_ERR_NOT_FOUND);
	} else if (!listing->row_count && !smi_mig_is_off(call, session)) {
		smi_mig_find_none(call, kind->things);
	}
}

static enum rmt_status run_listings(struct invocation *call, struct rmt_error *err)
{
	struct mig_session *session = NULL;
	struct smi_mig_filter filter;
	if (smi_mig_parse_filter(call, &filter, err) ||
	    mig_session_open(&call->caller, MIG_TO_READ, false, &session, err))
		return err->status;
	bool is_wide =
		strtoul(session->targets.inventory.driver_version, NULL, 10) >= WIDE_FROM_BRANCH;
	for (const struct listing_kind *kind = kinds; kind < kinds + COUNT(kinds); kind++)
		if (argument(call, &kind->option).given)
			print_listing(call, kind, session,
				      &(struct mig_listing){ kind->picture, is_wide ? WIDENING : 0,
							     filter });
	mig_session_close(session);
	/* The line that says so must not take the place of an older listing. */
	if (argument(call, &smi_file_option).given &&
	    call->program_status == exit_status_of(RMT_ERR_NO_PERMISSION))
		return fail(err, RMT_ERR_NO_PERMISSION, "listing MIG instances needs root");
	return smi_flush(call, err);
}

const struct command smi_mig_list_request = {
	.name = "smi mig",
	.summary = "List, create and destroy MIG instances",
	.details = "Without -i it acts on every GPU that has MIG on. A change stops at its first "
		   "failure, and keeps what it has done; rmtool mig create and destroy are all or "
		   "none.",
	.example = "rmtool smi mig -lgip",
	.options = OPTIONS(&kinds[0].option, &kinds[1].option, &kinds[2].option, &kinds[3].option,
			   &kinds[4].option, &smi_gpu_instance_option, &smi_compute_instance_option,
			   SMI_REPORT_OPTIONS),
	.run = run_listings,
};
