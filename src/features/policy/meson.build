# SPDX-License-Identifier: MIT
policy_library = static_library('policy',
  files('channels.c', 'condition.c', 'decide.c', 'dry_run.c', 'observe_gpus.c', 'release.c',
        'reserve.c'),
  dependencies: monitor)
policy = declare_dependency(link_with: policy_library, dependencies: monitor)

# The parser is a module, so that no other command loads inih.
policy_parser = files('condition_parser.c', 'parser.c')
if inih.found()
  helpers += shared_module('rmtool-policy', policy_parser,
    name_prefix: '',
    dependencies: [policy, inih],
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    link_depends: 'exports.map',
    install: true,
    install_dir: helper_dir)
endif
