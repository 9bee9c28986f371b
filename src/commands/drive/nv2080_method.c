// SPDX-License-Identifier: MIT
/* Classes and raw controls. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command/table.h"
#include "commands/drive/forward.h"
#include "commands/drive/session.h"
#include "lib/base/text.h"
#include "lib/objects/control_table.h"

/* RM takes 1 MiB of parameters, and hex with spaces needs three times that. */
#define MAX_PARAMS_FILE (4 * MIB)

static const char *const privileges[] = { "user", "admin", "kernel", "kernel" };

static const struct command_option class_option = {
	CLASS_OPTION,
	.help = "The upper half of the control's number, such as 0x2080",
};

static const struct command_option method_option = {
	.name = "method",
	.key = 'm',
	TAKES_TEXT("METHOD"),
	.required = true,
	.help = "The lower half, the whole number, or a name such as GPU_GET_NAME_STRING",
};

static const struct command_option params_option = {
	.name = "params",
	TAKES_TEXT("PARAMS"),
	.help = "field=value,... or hex bytes, or @FILE with either or with raw bytes",
};

static const struct command_option force_option = {
	.name = "force",
	.help = "Send a control that is not known to only read",
};

static const struct command_option on_memory_option = {
	.name = "handle",
	.type = OPTION_INTEGER,
	.value_name = "HANDLE",
	.most = UINT32_MAX,
	.help = "The memory, for a control on memory",
};

static const struct command_option on_channel_option = {
	.name = "channel",
	.type = OPTION_INTEGER,
	.help = "The channel, for a control on a channel or its group",
};

static const struct field class_fields[] = {
	{ "class", NULL, "Its number", FIELD_HANDLE, .role = ROLE_KEY },
	{ "name", NULL, "NVIDIA's name for it", FIELD_TEXT },
	{ "privilege", NULL, "Who may allocate it: user, admin or kernel", FIELD_TEXT },
	{ "params_bytes", "PARAMS", "Size of its allocation's parameters", FIELD_UNSIGNED,
	  UNIT_BYTES },
	{ "parents", NULL, "The kinds of object that it may be under", FIELD_TEXT },
	{ 0 },
};

static const struct field method_fields[] = {
	{ "control", NULL, "Its whole number", FIELD_HANDLE },
	{ "class", NULL, "The upper half", FIELD_HANDLE },
	{ "method", NULL, "The lower half", FIELD_HANDLE },
	{ "name", NULL, "NVIDIA's name for it", FIELD_TEXT, .role = ROLE_KEY },
	{ "size_bytes", "SIZE", "Size of its parameters", FIELD_UNSIGNED, UNIT_BYTES },
	{ "privilege", NULL,
	  "Who may call it: user, admin, kernel, access_right (an admin, or with CAP_SYS_NICE), or "
	  "test_only (nobody, unless the driver's test code is on)",
	  FIELD_TEXT },
	{ "reads_only", NULL, "It is known to only read, and needs no --force", FIELD_BOOL },
	{ "in_firmware", NULL, "The closed firmware answers it", FIELD_BOOL },
	{ "params", NULL, "Its fields, if its layout is known", FIELD_LIST },
	{ 0 },
};

static const struct field reply_fields[] = {
	{ "field", NULL, "Its path, as --params takes it", FIELD_TEXT, .role = ROLE_KEY },
	{ "value", NULL, "A number, numbers, text, or bytes in hex; trailing zeros are left out",
	  FIELD_TEXT },
	{ "number", NULL, "The same, if it is one unsigned number", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ 0 },
};

static enum rmt_status list_classes(struct session *session, struct rmt_error *err)
{
	const struct abi *abi = session->context->device.rm.abi;
	struct rows *rows = &session->call.rows;
	struct class_list classes;
	enum rmt_status status = gpu_classes(&session->context->device, &classes, err);
	for (size_t i = 0; !status && i < classes.count; i++) {
		const struct abi_class *class = abi_class_by_id(abi, classes.ids[i]);
		struct row *row = session_add_row(session);
		row_set(rows, row, "class", classes.ids[i]);
		if (!class)
			continue;
		row_set_text(rows, row, "name", abi_text(abi, class->key.name));
		row_set_text(rows, row, "privilege", privileges[class->priv]);
		row_set(rows, row, "params_bytes", class->size);
		row_set_text(rows, row, "parents", abi_text(abi, class->parents));
	}
	return status;
}

static const char *privilege_of(const struct abi_control *control)
{
	if (control->test_only && control->priv <= ABI_PRIV_ADMIN)
		return "test_only";
	return control->rights && control->priv == ABI_PRIV_USER ? "access_right"
								 : privileges[control->priv];
}

static void add_method(struct session *session, const struct abi *abi,
		       const struct abi_control *control)
{
	const struct abi_struct *type = abi_struct_at(abi, control->params);
	struct rows *rows = &session->call.rows;
	struct row *row = rows_add(rows);
	char members[2048] = "";
	for (size_t i = 0; type && i < type->member_count; i++)
		text_append(members, sizeof(members), "%s%s", i ? "," : "",
			    abi_text(abi, abi->tables->members[type->first_member + i].name));
	row_set(rows, row, "control", control->id);
	row_set(rows, row, "class", control->id >> 16);
	row_set(rows, row, "method", control->id & UINT16_MAX);
	row_set_text(rows, row, "name", abi_text(abi, control->key.name));
	row_set(rows, row, "size_bytes", control->size);
	row_set_text(rows, row, "privilege", privilege_of(control));
	row_set(rows, row, "reads_only", control_is_a_read(abi, control));
	row_set(rows, row, "in_firmware", control->gsp);
	if (type || !control->size)
		row_set_text(rows, row, "params", members);
}

static enum rmt_status list_methods(struct session *session, struct rmt_error *err)
{
	struct argument class = argument(&session->call, &class_option);
	const struct abi *abi = NULL;
	const struct abi_control *control = NULL;
	if (control_table_load(&session->context->device.rm, &abi, err) ||
	    (class.given && control_check_class(abi, class.number, err)))
		return err->status;
	while ((control = abi_next(abi, &abi->tables->controls, "*", control)))
		if (!class.given || control->id >> 16 == class.number)
			add_method(session, abi, control);
	return RMT_OK;
}

static void add_reply_field(void *context, const char *name, const char *text,
			    const uint64_t *number)
{
	struct session *session = context;
	struct row *row = session_add_row(session);
	row_set_text(&session->call.rows, row, "field", name);
	row_set_text(&session->call.rows, row, "value", text);
	if (number)
		row_set(&session->call.rows, row, "number", *number);
}

/* A number of 16 bits is in the class given, or else in the subdevice's. */
static enum rmt_status name_control(const struct invocation *call, char out[128],
				    struct rmt_error *err)
{
	struct argument class = argument(call, &class_option);
	const char *method = argument(call, &method_option).text;
	uint64_t number = 0;
	text_copy(out, 128, method);
	if (parse_integer(method, &number, NULL) != RMT_OK)
		return RMT_OK;
	if (number > UINT32_MAX || (class.given && number >> 16 && number >> 16 != class.number))
		return fail(err, RMT_ERR_ARGUMENT, "--method: %s is no method of that class",
			    method);
	uint64_t subdevice = abi_class(rm_newest_abi(), "NV20_SUBDEVICE_0")->id;
	if (!(number >> 16))
		number |= (class.given ? class.number : subdevice) << 16;
	text_format(out, 128, "0x%llx", (unsigned long long)number);
	return RMT_OK;
}

static enum rmt_status check_raw_size(const struct session *session, const char *name,
				      struct rmt_error *err)
{
	const struct abi *abi = NULL;
	const struct abi_control *control = NULL;
	if (control_table_load(&session->context->device.rm, &abi, err) ||
	    control_find(abi, name, &control, err))
		return err->status;
	if (control->size == session->input.size)
		return RMT_OK;
	return fail(err, RMT_ERR_ARGUMENT,
		    "--params: the file is no ASCII text, and as raw bytes it would need %u of "
		    "them, not %" PRIu64,
		    control->size, session->input.size);
}

/* Raw bytes such as ff fe 00 00 look like a byte order mark, and decode to blank text. */
static bool is_params_text(char *text, size_t file_size)
{
	for (const char *at = text; *at; at++)
		if (!isprint((unsigned char)*at) && !isspace((unsigned char)*at))
			return false;
	return strlen(text) == file_size || *text_trim(text);
}

/* Gives the parameters as text. A file that is not ASCII text holds all their raw bytes. */
static enum rmt_status load_params(const struct session *session, const char *control, char **text,
				   struct rmt_error *err)
{
	size_t size = session->input.size;
	enum rmt_status status = input_file_load_text(&session->input, "the file", text, err);
	if (status ? status != RMT_ERR_ARGUMENT : is_params_text(*text, size))
		return status;
	char *bytes = NULL;
	status = input_file_load(&session->input, &bytes, err);
	if (status)
		return status;
	free(*text);
	*text = malloc(2 * size + 1);
	for (size_t i = 0; *text && i < size; i++)
		sprintf(*text + 2 * i, "%02x", (unsigned char)bytes[i]);
	free(bytes);
	return *text ? check_raw_size(session, control, err) : fail_no_memory(err);
}

static enum rmt_status call_in_holder(struct session *session, struct rmt_error *err)
{
	const struct invocation *call = &session->call;
	char control[128];
	char *loaded = NULL;
	struct rmt_control_request request = {
		.size = sizeof(request),
		.control = control,
		.params = argument(call, &params_option).text,
		.force = argument(call, &force_option).given,
		.field = add_reply_field,
		.context = session,
	};
	enum rmt_status status = name_control(call, control, err);
	if (!status && argument(call, &on_memory_option).given)
		status = session_memory(session, &request.memory, err);
	if (!status && argument(call, &on_channel_option).given)
		status = session_channel(session, &on_channel_option, &request.channel, err);
	if (!status && session->input.fd >= 0) {
		status = load_params(session, control, &loaded, err);
		request.params = loaded;
	}
	if (!status)
		status = rmt_control_call(session->context, &request, err);
	free(loaded);
	return status;
}

static enum rmt_status call_method(struct invocation *call, struct rmt_error *err)
{
	const char *params = argument(call, &params_option).text;
	char control[128];
	if (name_control(call, control, err))
		return RMT_ERR_ARGUMENT;
	return params && *params == '@' ? forward_file(call, params + 1, MAX_PARAMS_FILE, err)
					: forward(call, err);
}

const struct command nv2080_class_list_command = {
	.name = "nv2080 class list",
	.summary = "List the classes of object that a GPU offers",
	.example = "rmtool nv2080 class list -d 0",
	.options = OPTIONS(HOLDER_OPTIONS),
	.subject = "class",
	.fields = FIELD_GROUPS(holder_fields, class_fields),
	.reach = REACH_EACH_GPU,
	.remote = REMOTE_READ,
	IN_HOLDER(list_classes),
};

const struct command nv2080_method_list_command = {
	.name = "nv2080 method list",
	.summary = "List the controls that this driver publishes",
	.example = "rmtool nv2080 method list -d 0",
	.options = OPTIONS(&class_option, HOLDER_OPTIONS),
	.subject = "method",
	.fields = FIELD_GROUPS(method_fields),
	.table_columns = "class,method,size_bytes,privilege,reads_only,name",
	.reach = REACH_ANY_GPU,
	.remote = REMOTE_READ,
	IN_HOLDER(list_methods),
};

const struct command nv2080_method_call_command = {
	.name = "nv2080 method call",
	.summary = "Send any published control, with its parameters in and out by name",
	.details = "A field is named as in a[2].b, and a value is a number or one of the driver's "
		   "constants. A list that the parameters point to is named like an array. A "
		   "control with any other pointer is refused.",
	.example =
		"rmtool nv2080 method call -d 0 -c 0x2080 -m 0x110 --params=gpuNameStringFlags=0",
	.options = OPTIONS(&class_option, &method_option, &params_option, &force_option,
			   &on_memory_option, &on_channel_option, HOLDER_OPTIONS),
	.subject = "reply",
	.fields = FIELD_GROUPS(holder_fields, reply_fields),
	.table_columns = "field,value",
	.reach = REACH_ONE_GPU,
	.run = call_method,
	.in_holder = call_in_holder,
};
