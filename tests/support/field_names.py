# SPDX-License-Identifier: MIT
"""Finds, without running anything, each name of a field or option that no command could have.

Rows ignore a name that their command lacks, so that one function can fill the rows of several
commands. A name is right if some command that can reach the function declares it. In code that no
command reaches, such as the server's, it must be among the fields that its file uses. A name that
cannot be traced to strings is a problem too, so that none escapes. The same goes for options,
since argument_named() takes one that the command lacks for not given.
"""

import re

from support.c_source import Program, definitions_in, inside, split

# The functions that look a field up, with the position of its name among their parameters.
# Those that pass a parameter on to one of them are found by themselves.
LOOKUPS = {"row_value": 2, "invocation_wants": 1, "invocation_hide": 1}
# The expressions whose names exist only at run time, each with why it is right all the same.
COMPUTED = {
    r"rmt_field_name\(.*\)": "it comes from the same table as reading_fields",
    r"topology->nodes\[i\].name": "the topology's gpuN and nicN, which its tests read",
    r"reply->call.command->result": "check_columns() checks each command's",
}

OPTION_LOOKUPS = {"command_option_named": 1}
COMPUTED_OPTIONS = {
    r"protocols\[i\]->name": "it is the option that the push tests give for that protocol",
}
# The functions that look up what a user has typed, and refuse what they do not find.
OPTION_PARSERS = {"remote_option_give", "find_option", "holder_request_read"}
# The functions that work for any command, and ask whether it has an option.
FOR_ANY_COMMAND = {"update_caller", "remote_options_finish"}


def string_in(tokens):
    return tokens[0][1:-1] if len(tokens) == 1 and tokens[0][0] == '"' else None


def is_a(definition, struct):
    return f" struct {struct} " in f" {' '.join(definition.head)} " and definition.head[-1] == "="


def is_public_command(definition):
    return is_a(definition, "command") and "static" not in definition.head


def parameters(function):
    if function.head[-1] != ")":
        return []
    return [part[-1] for part in split(inside(function.head, function.head.index("(")))]


class Checker:
    """Checks the names of fields. Takes what preprocess() returns."""

    noun, first_lookups, computed, parsers = "field", LOOKUPS, COMPUTED, ()

    def __init__(self, sources, headers):
        self.sources, self.headers = sources, headers
        found = [each for path in sources for each in definitions_in(path, sources[path])]
        self.program = Program(found)
        self.commands = [each for each in found if is_a(each, "command") and "*" not in each.head]
        first = self.first_lookups
        self.pending = [(each, first[each.name]) for each in found if each.name in first]
        self.lookups = set(self.pending)
        self.problems, self.checked = set(), 0
        self.known = {each: set() for each in found}
        for command in self.commands:
            reached = self.program.reach(command, is_public_command)
            names = self.declared_by(command, reached)
            for each in reached:
                self.known[each] |= names

    def declared_by(self, command, reached):
        self.check_columns(command, self.fields_of([command]))
        # One that parses its own words takes its fields from a list of tables as it runs.
        lists = [each for each in reached if is_a(each, "field") and "*" in each.head]
        return self.fields_of([command, *lists])

    def column(self, table, struct, member):
        """The strings that a table of structs has in one member."""
        text = self.sources[table.path] + self.headers
        members = re.search(rf"struct {struct}\s*{{(.*?)}};", text, re.DOTALL)[1]
        position = re.findall(r"(\w+)(?:\[.*?\])?\s*[,;]", members).index(member)
        for row in split(table.body):
            cells = split(row[1:-1])
            named = [cell[3:] for cell in cells if cell[:3] == [".", member, "="]]
            for cell in named or cells[position : position + 1]:
                if (string := string_in(cell)) is not None:
                    yield string

    def fields_of(self, users):
        """The names in the tables of fields that these definitions use."""
        tables = {used for each in users for used in self.program.uses[each] if is_a(used, "field")}
        return {name for table in tables for name in self.column(table, "field", "name")}

    def known_to(self, user):
        if self.known[user]:
            return self.known[user]
        in_file = [each for each in self.program.definitions if each.path == user.path]
        used = [used for each in in_file for used in self.program.uses[each]]
        return self.fields_of(in_file + [each for each in used if each in self.commands])

    def check_columns(self, command, declared):
        for cell in split(command.body):
            if cell[:2] in ([".", "columns"], [".", "table_columns"], [".", "result"]):
                self.check(command, (string_in(cell[3:]) or "all").split(","), declared | {"all"})

    def check(self, user, names, known):
        self.checked += len(names)
        for name in set(names) - known:
            self.problems.add(
                f"{user.path}: {user.name}: no command here has the {self.noun} '{name}'"
            )

    def names_in(self, user, expression):
        """The strings that an expression can be; None if that cannot be told."""
        text, scope = " ".join(expression), " ".join(user.head + user.body)
        if (string := string_in(expression)) is not None:
            return [string]
        if "".join(expression) == "((void*)0)" or re.fullmatch(
            "|".join(self.computed), "".join(expression)
        ):
            return []
        if len(branches := split(expression, ("?", ":"))) == 3:
            return self.names_in_any(user, branches[1:])
        if text in parameters(user):
            lookup = user, parameters(user).index(text)
            self.pending += {lookup} - self.lookups
            self.lookups.add(lookup)
            return []
        if re.fullmatch(r"\w+", text):
            starts = [i + 2 for i, _ in enumerate(user.body) if user.body[i : i + 2] == [text, "="]]
            return self.names_in_any(user, [split(user.body[i:], (";",))[0] for i in starts])
        if match := re.fullmatch(r"(\w+) \[ [^]]* \]", text):
            local = re.search(rf"\b{match[1]} \[ [^]]*\] = {{ (.*?) }}", scope)
            tables = [" ".join(each.body) for each in self.program.resolve(user, match[1])]
            return re.findall(r'"(.*?)"', local[1] if local else " ".join(tables)) or None
        if match := re.fullmatch(r"(?:.* )?(\w+) (?:\[ [^]]* \] )?(?:\.|->) (\w+)", text):
            return self.names_in_member(user, *match.groups())
        return None

    def names_in_any(self, user, expressions):
        lists = [self.names_in(user, each) for each in expressions]
        return None if not lists or None in lists else [name for each in lists for name in each]

    def names_in_member(self, user, variable, member):
        texts = " ".join(user.head + user.body), self.sources[user.path], self.headers
        declaration = rf"struct (\w+)[\s*]*(?:const[\s*]*)?\b{variable}\b"
        struct = next((match[1] for text in texts if (match := re.search(declaration, text))), None)
        if (struct, member) == ("field", "name"):
            return []
        tables = [each for each in self.program.definitions if is_a(each, struct)]
        return [name for table in tables for name in self.column(table, struct, member)] or None

    def check_calls(self, function, position):
        for user in self.program.definitions:
            if function not in self.program.uses[user] or user.name in self.parsers:
                continue
            for at in (at for at, token in enumerate(user.body) if token == function.name):
                is_call = user.body[at + 1 : at + 2] == ["("]
                argument = split(inside(user.body, at + 1))[position] if is_call else ["&"]
                names = self.names_in(user, argument)
                if names is not None:
                    self.check(user, names, self.known_to(user))
                else:
                    self.problems.add(
                        f"{user.path}: {user.name}: cannot tell which {self.noun} "
                        f"{function.name}() gets from '{''.join(argument)}'"
                    )

    def run(self):
        while self.pending:
            self.check_calls(*self.pending.pop())
        return sorted(self.problems)


class OptionChecker(Checker):
    """Checks the names of options."""

    noun, first_lookups = "option", OPTION_LOOKUPS
    computed, parsers = COMPUTED_OPTIONS, OPTION_PARSERS

    def declared_by(self, command, reached=()):
        options = [each for each in self.program.uses[command] if is_a(each, "command_option")]
        text = " ".join(token for each in (command, *options) for token in each.body)
        return set(re.findall(r'\. name = (?:\( )?"(.*?)"', text))

    def known_to(self, user):
        if user.name in FOR_ANY_COMMAND:
            commands = self.commands
        elif user.path.startswith("src/programs/serve/"):
            # The server reads its own arguments by the entry of `rmtool serve`.
            used = {"serve_command", *re.findall(r"\w+", self.sources[user.path])}
            commands = [each for each in self.commands if each.name in used]
        else:
            return self.known[user]
        return {name for each in commands for name in self.declared_by(each)}
