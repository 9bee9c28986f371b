// SPDX-License-Identifier: MIT
/* The firmware on disk: small ELF files with the sections that kernel_gsp.c looks for. */
#include <elf.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/host/firmware.h"

struct image {
	Elf64_Ehdr header;
	char names[64], code[64], version[32];
	Elf64_Shdr sections[4];
};

static void add_section(struct image *image, const char *name, uint32_t type, const char *bytes,
			size_t size)
{
	const Elf64_Shdr *last = &image->sections[image->header.e_shnum - 1];
	size_t position = last->sh_name + strlen(image->names + last->sh_name) + 1;
	text_copy(image->names + position, sizeof(image->names) - position, name);
	image->sections[image->header.e_shnum++] = (Elf64_Shdr){
		.sh_name = (uint32_t)position,
		.sh_type = type,
		.sh_offset = (uint64_t)(bytes - (const char *)image),
		.sh_size = size,
		.sh_addralign = 1,
	};
}

static void build_image(struct image *image, const char *version)
{
	*image = (struct image){ .header = {
					 .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
						      ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
					 .e_type = ET_REL,
					 .e_machine = EM_RISCV,
					 .e_version = EV_CURRENT,
					 .e_shoff = offsetof(struct image, sections),
					 .e_ehsize = sizeof(Elf64_Ehdr),
					 .e_shentsize = sizeof(Elf64_Shdr),
					 .e_shnum = 1,
					 .e_shstrndx = COUNT(image->sections) - 1,
				 } };
	text_copy(image->version, sizeof(image->version), version);
	add_section(image, ".fwimage", SHT_PROGBITS, image->code, sizeof(image->code));
	add_section(image, ".fwversion", SHT_PROGBITS, image->version, strlen(image->version) + 1);
	add_section(image, ".shstrtab", SHT_STRTAB, image->names, sizeof(image->names));
}

void host_write_firmware(struct sim_tree *tree)
{
	static const char *const files[] = { "gsp_ga10x.bin", "gsp_tu10x.bin" };
	const struct sim_machine *machine = tree->machine;
	enum sim_firmware_file state = machine->faults.firmware_file;
	struct image image;
	build_image(&image,
		    state == SIM_FIRMWARE_STALE ? SIM_STALE_FIRMWARE : machine->driver_version);
	size_t size = state == SIM_FIRMWARE_CORRUPT ? sizeof(image) / 2 : sizeof(image);

	tree_make(tree, "/usr/lib/firmware");
	tree_link(tree, "nvidia", HOST_FIRMWARE);
	tree_make(tree, HOST_FIRMWARE "/%s", machine->driver_version);
	for (size_t i = 0; i < COUNT(files); i++) {
		if (state == SIM_FIRMWARE_MISSING)
			tree_remove(tree, files[i]);
		else
			tree_write(tree, files[i], &image, size);
	}
}
