# SPDX-License-Identifier: MIT
policy_library = static_library('policy',
  files('channels.c', 'condition.c', 'decide.c', 'dry_run.c', 'objects.c', 'observe_gpus.c',
        'release.c', 'reserve.c', 'run.c'),
  dependencies: runtime)
policy = declare_dependency(link_with: policy_library, dependencies: runtime)

# The parser is a module, so that no other command loads inih.
policy_parser = files('condition_parser.c', 'parser.c')
if inih.found()
  helpers += shared_module('rmtool-policy', policy_parser,
    name_prefix: '',
    dependencies: [policy, inih],
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    link_depends: 'exports.map',
    kwargs: helper)
endif
