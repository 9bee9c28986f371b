// SPDX-License-Identifier: MIT
#include "lib/host/firmware.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/base/tap.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"

#define VERSION_SECTION ".fwversion"
#define CUT_SHORT "it is cut short, or its headers point outside it"

/* `base` and `offset` come from the file, so their sum may be anything. */
static bool read_at(int fd, uint64_t base, uint64_t offset, void *out, size_t size)
{
	return base <= INT64_MAX / 2 && offset <= INT64_MAX / 2 &&
	       TEMP_FAILURE_RETRY(pread(fd, out, size, (off_t)(base + offset))) == (ssize_t)size;
}

static bool read_section_header(int fd, const Elf64_Ehdr *header, size_t index, Elf64_Shdr *out)
{
	return index < header->e_shnum &&
	       read_at(fd, header->e_shoff, index * sizeof(*out), out, sizeof(*out));
}

static const char *read_text(int fd, const Elf64_Shdr *section, char text[FIRMWARE_VERSION_SIZE])
{
	const char *malformed = "its section " VERSION_SECTION " holds no version";
	if (section->sh_size < 2 || section->sh_size >= FIRMWARE_VERSION_SIZE)
		return malformed;
	if (!read_at(fd, section->sh_offset, 0, text, section->sh_size))
		return CUT_SHORT;
	for (size_t i = 0; i + 1 < section->sh_size; i++)
		if (!isgraph((unsigned char)text[i]))
			return malformed;
	return text[section->sh_size - 1] ? malformed : NULL;
}

static bool lies_in_file(int fd, const Elf64_Shdr *section)
{
	char last = 0;
	return section->sh_type == SHT_NOBITS || !section->sh_size ||
	       read_at(fd, section->sh_offset, section->sh_size - 1, &last, 1);
}

const char *firmware_read_version(int fd, char version[FIRMWARE_VERSION_SIZE])
{
	Elf64_Ehdr header;
	Elf64_Shdr names;
	char text[FIRMWARE_VERSION_SIZE] = "";
	const char *flaw = "it has no section " VERSION_SECTION;
	*version = '\0';
	if (!read_at(fd, 0, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
	    header.e_shentsize != sizeof(Elf64_Shdr))
		return "it is no 64-bit little-endian ELF file";
	if (!read_section_header(fd, &header, header.e_shstrndx, &names))
		return CUT_SHORT;
	for (size_t i = 0; i < header.e_shnum; i++) {
		Elf64_Shdr section;
		char name[sizeof(VERSION_SECTION)];
		if (!read_section_header(fd, &header, i, &section) || !lies_in_file(fd, &section))
			return CUT_SHORT;
		if (section.sh_name + sizeof(name) <= names.sh_size &&
		    read_at(fd, names.sh_offset, section.sh_name, name, sizeof(name)) &&
		    memcmp(name, VERSION_SECTION, sizeof(name)) == 0)
			flaw = read_text(fd, &section, text);
	}
	if (!flaw)
		text_copy(version, FIRMWARE_VERSION_SIZE, text);
	return flaw;
}

/* A recording must not hold NVIDIA's firmware, so it gets a file with nothing but the version. */
static void show_recorder(const char *path, const char *version, int errnum)
{
	struct abridged {
		Elf64_Ehdr header;
		Elf64_Shdr names_section, version_section;
		char names[16], version[FIRMWARE_VERSION_SIZE];
	} file = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB },
			    .e_shoff = offsetof(struct abridged, names_section),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 2 },
		.names_section = { .sh_offset = offsetof(struct abridged, names),
				   .sh_size = sizeof(file.names) },
		.version_section = { .sh_name = 1,
				     .sh_offset = offsetof(struct abridged, version),
				     .sh_size = strlen(version) + 1 },
		.names = "\0" VERSION_SECTION,
	};
	struct tap_event event = { TAP_FILE, "read", 1, { { path, strlen(path) } } };
	text_copy(file.version, sizeof(file.version), version);
	tap_request(&event);
	event.parts[event.part_count++] = (struct tap_part){ &file, errnum ? 0 : sizeof(file) };
	tap_answer(&event, errnum);
}

static enum rmt_status read_file(struct firmware_file *file, struct rmt_error *err)
{
	int fd = TEMP_FAILURE_RETRY(open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
	int errnum = fd < 0 ? errno : 0;
	const char *flaw = errnum ? NULL : firmware_read_version(fd, file->version);
	if (fd >= 0)
		close(fd);
	show_recorder(file->path, file->version, errnum);
	if (errnum)
		return fail_errno(err, errnum, "cannot read %s", file->path);
	if (flaw)
		return fail(err, RMT_ERR_FAILED, "%s is damaged: %s; install the driver again",
			    file->path, flaw);
	return RMT_OK;
}

enum rmt_status firmware_find(const char *driver_version, const char *name,
			      struct firmware_file *out, struct rmt_error *err)
{
	static const char *const suffixes[] = { "", ".zst", ".xz" };
	/* In the order of the kernel's firmware loader. */
	char folders[5][256] = { [2] = "/lib/firmware/updates", [4] = "/lib/firmware" };
	struct utsname system = { 0 };
	uname(&system);
	host_read("/sys/module/firmware_class/parameters/path", folders[0], sizeof(*folders));
	text_format(folders[1], sizeof(*folders), "/lib/firmware/updates/%s", system.release);
	text_format(folders[3], sizeof(*folders), "/lib/firmware/%s", system.release);
	*out = (struct firmware_file){ 0 };
	for (size_t i = 0; i < COUNT(suffixes) * COUNT(folders); i++) {
		const char *folder = folders[i % COUNT(folders)];
		const char *suffix = suffixes[i / COUNT(folders)];
		text_format(out->path, sizeof(out->path), "%s/nvidia/%s/%s%s", folder,
			    driver_version, name, suffix);
		if (!*folder || host_access(out->path) < 0)
			continue;
		if (!*suffix)
			return read_file(out, err);
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "%s is compressed, so its version was not read", out->path);
	}
	*out->path = '\0';
	return fail(err, RMT_ERR_NOT_FOUND,
		    "there is no /lib/firmware/nvidia/%s/%s; unless this is a container, the "
		    "driver was removed or upgraded, and the loaded one cannot start a GPU again",
		    driver_version, name);
}
