// SPDX-License-Identifier: MIT
/* The OpenAPI 3.0 document, from the command table. */
#include <string.h>

#include "command/table.h"
#include "lib/base/text.h"
#include "programs/serve/http/rest.h"
#include "runtime/report/writer.h"

/* Writes JSON that is spelled with single quotes, for the eye's sake. */
static void put(FILE *out, const char *text)
{
	for (; *text; text++)
		fputc(*text == '\'' ? '"' : *text, out);
}

static void put_then_string(FILE *out, const char *before, const char *text)
{
	put(out, before);
	put_json_string(out, text, SIZE_MAX);
}

static void put_choices(FILE *out, const char *const *choices)
{
	put(out, "'type':'string','enum':[");
	for (size_t i = 0; choices[i]; i++)
		put_then_string(out, i ? "," : "", choices[i]);
	put(out, "]");
}

/* Numbers are strings here, since they are spelled as on the command line: 0x1234, 1G, 100ms. */
static void put_option_schema(FILE *out, const struct command_option *option)
{
	static const char *const formats[] = {
		[OPTION_INTEGER] = "integer",
		[OPTION_SIZE] = "size",
		[OPTION_DURATION] = "duration-with-unit",
		[OPTION_CHOICE] = NULL,
	};
	put(out, "{");
	if (option->type == OPTION_CHOICE)
		put_choices(out, option->choices);
	else
		put(out, option->type == OPTION_FLAG ? "'type':'boolean'" : "'type':'string'");
	if (formats[option->type])
		put_then_string(out, ",'format':", formats[option->type]);
	if (option->initial)
		put_then_string(out, ",'default':", option->initial);
	put_then_string(out, ",'description':", option->help);
	put(out, "}");
}

/* With a NULL command, all of the options. */
static void put_parameters(FILE *out, const struct command *command,
			   const struct command_option *const *options)
{
	const char *separator = "";
	put(out, "'parameters':[");
	for (; *options; options++) {
		if (command && !option_is_remote(command, *options))
			continue;
		put(out, separator);
		put_then_string(out, "{'in':'query','name':", (*options)->name);
		put(out, (*options)->required ? ",'required':true,'schema':" : ",'schema':");
		put_option_schema(out, *options);
		put(out, "}");
		separator = ",";
	}
	put(out, "]");
}

static void put_request_body(FILE *out, const struct command *command)
{
	const char *separator = "";
	put(out, "'requestBody':{'content':{'application/json':{'schema':{'type':'object',"
		 "'additionalProperties':false,'properties':{");
	for (const struct command_option *const *option = command->options; *option; option++) {
		if (!option_is_remote(command, *option))
			continue;
		put_then_string(out, separator, (*option)->name);
		put(out, ":");
		put_option_schema(out, *option);
		separator = ",";
	}
	put(out, "}");
	bool has_required = false;
	for (const struct command_option *const *option = command->options; *option; option++) {
		if ((*option)->required) {
			put_then_string(out, has_required ? "," : ",'required':[", (*option)->name);
			has_required = true;
		}
	}
	put(out, has_required ? "]}}}}" : "}}}}");
}

static void put_row_schema(FILE *out, const struct command *command)
{
	static const char *const types[] = {
		[FIELD_TEXT] = "'string'",
		[FIELD_UNSIGNED] = "'integer','minimum':0",
		[FIELD_SIGNED] = "'integer'",
		[FIELD_BOOL] = "'boolean'",
		[FIELD_MASK] = "'integer','minimum':0",
		[FIELD_HANDLE] = "'string'",
		[FIELD_LIST] = "'array','items':{'type':'string'}",
	};
	const struct field *fields[REPORT_MAX_FIELDS];
	size_t count = command_fields(command, fields);
	put(out, "{'type':'object','properties':{");
	if (command->streams)
		put(out, "'time':{'type':'string','format':'date-time'},'simulated':{'type':'"
			 "boolean'},");
	for (size_t i = 0; i < count; i++) {
		put_json_string(out, fields[i]->name, SIZE_MAX);
		put(out, ":{'nullable':true,'type':");
		put(out, types[fields[i]->type]);
		put_then_string(out, ",'description':", fields[i]->help ? fields[i]->help : "");
		put(out, "},");
	}
	put(out, "'missing':{'$ref':'#/components/schemas/Missing'},"
		 "'sources':{'$ref':'#/components/schemas/Sources'}}}");
}

static void spell_name(const struct command *command, char joint, char name[COMMAND_NAME_SIZE])
{
	text_copy(name, COMMAND_NAME_SIZE, command->name);
	for (char *space = name; (space = strchr(space, ' '));)
		*space = joint;
}

static bool has_same_rows(const struct command *a, const struct command *b)
{
	const struct field *of_a[REPORT_MAX_FIELDS];
	const struct field *of_b[REPORT_MAX_FIELDS];
	size_t count = command_fields(a, of_a);
	return a->streams == b->streams && count == command_fields(b, of_b) &&
	       memcmp(of_a, of_b, count * sizeof(const struct field *)) == 0;
}

/* Commands with the same fields share the schema of the first. */
static const struct command *owner_of_rows(const struct command *command)
{
	const struct command *const *owner = commands;
	while (!(*owner)->remote || !has_same_rows(*owner, command))
		owner++;
	return *owner;
}

static void put_row_reference(FILE *out, const struct command *command)
{
	char name[COMMAND_NAME_SIZE];
	spell_name(owner_of_rows(command), '_', name);
	fprintf(out, "{\"$ref\":\"#/components/schemas/%s_row\"}", name);
}

static void put_command(FILE *out, const struct command *command)
{
	char name[COMMAND_NAME_SIZE];
	bool changes = command->remote == REMOTE_CHANGE;
	spell_name(command, '/', name);
	fprintf(out, "\"" REST_PREFIX "%s\":{\"%s\":{", name, changes ? "post" : "get");
	spell_name(command, '_', name);
	put_then_string(out, "'operationId':", name);
	put_then_string(out, ",'summary':", command->summary);
	put_then_string(out, ",'tags':[", command_noun(command));
	put(out, changes ? "],'security':[{'write_token':[]}]," : "],");
	if (changes)
		put_request_body(out, command);
	else
		put_parameters(out, command, command->options);
	put(out, ",'responses':{'200':{'description':'The rows','content':{'application/json':{"
		 "'schema':{'allOf':[{'$ref':'#/components/schemas/Reply'},{'type':'object',"
		 "'required':['rows'],'properties':{'rows':{'type':'array','items':");
	put_row_reference(out, command);
	put(out, "}}}]}}}},'default':{'$ref':'#/components/responses/Error'}}}},\n");
}

static void put_other_paths(FILE *out)
{
	put(out, "'" REST_PREFIX STREAM_NAME "':{'get':{'operationId':'" STREAM_NAME
		 "','tags':['sample'],"
		 "'summary':'Stream the readings, one JSON object a line',");
	put_parameters(out, NULL, STREAM_OPTIONS);
	put(out, ",'responses':{'200':{'description':'A row for each GPU and sample',"
		 "'content':{'application/x-ndjson':{'schema':");
	put_row_reference(out, &sample_all_command);
	put(out, "}}},'default':{'$ref':'#/components/responses/Error'}}}},\n"
		 "'/metrics':{'get':{'operationId':'metrics','summary':'Metrics for Prometheus',"
		 "'responses':{'200':{'description':'The text exposition format',"
		 "'content':{'text/plain':{'schema':{'type':'string'}}}},"
		 "'default':{'$ref':'#/components/responses/Error'}}}},\n"
		 "'/healthz':{'get':{'operationId':'healthz','security':[],"
		 "'summary':'Whether the server works, whatever the state of its GPUs',"
		 "'responses':{'200':{'description':'It does'},"
		 "'default':{'$ref':'#/components/responses/Error'}}}}");
}

static void put_components(FILE *out)
{
	put(out, "'securitySchemes':{'read_token':{'type':'http','scheme':'bearer'},"
		 "'write_token':{'type':'http','scheme':'bearer'}},\n"
		 "'responses':{'Error':{'description':'A refusal or a failure','content':{"
		 "'application/json':{'schema':{'type':'object','required':['status','error'],"
		 "'properties':{'status':{'$ref':'#/components/schemas/Status'},"
		 "'error':{'type':'string'}}}}}}},\n'schemas':{");
	for (const struct command *const *command = commands; *command; command++) {
		char name[COMMAND_NAME_SIZE];
		if (!(*command)->remote || owner_of_rows(*command) != *command)
			continue;
		spell_name(*command, '_', name);
		fprintf(out, "\"%s_row\":", name);
		put_row_schema(out, *command);
		put(out, ",\n");
	}
	put(out, "'Missing':{'type':'object','description':'Why each null is null',"
		 "'additionalProperties':{'type':'string'}},\n"
		 "'Sources':{'type':'object','description':'Where each reading came from',"
		 "'additionalProperties':{'type':'string'}},\n"
		 "'Reply':{'type':'object','required':['schema','simulated','status','remarks'],"
		 "'properties':{'schema':{'type':'integer'},'simulated':{'type':'boolean'},"
		 "'status':{'$ref':'#/components/schemas/Status'},"
		 "'remarks':{'type':'array','items':{'type':'string'}}}},\n'Status':{");
	put_choices(out, status_names);
	put(out, "}}");
}

bool openapi_write(FILE *out, void *unused)
{
	(void)unused;
	put(out, "{'openapi':'3.0.3','info':{'title':'rmtool','version':'" RMTOOL_VERSION "'},\n"
		 "'security':[{},{'read_token':[]},{'write_token':[]}],\n'paths':{\n");
	for (const struct command *const *command = commands; *command; command++)
		if ((*command)->remote)
			put_command(out, *command);
	put_other_paths(out);
	put(out, "},\n'components':{\n");
	put_components(out);
	put(out, "}}\n");
	return true;
}
