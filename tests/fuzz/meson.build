# SPDX-License-Identifier: MIT
# Nothing that an input asks for may happen, so the targets stand in for these functions.
fuzz_link_args = []
foreach name : ['invocation_run', 'holder_link', 'holder_calls_add_running',
                'address_listen', 'MHD_start_daemon', 'sayf',
                'posix_spawn', 'posix_spawn_file_actions_adddup2']
  fuzz_link_args += '-Wl,--wrap=' + name
endforeach

fuzz_dependencies = [serve, policy, inih, simulator]
fuzz_targets = declare_dependency(
  link_whole: static_library('fuzz-targets', policy_parser,
    files('driving.c', 'holder.c', 'host.c', 'mig.c', 'server.c', 'simulator.c', 'support.c', 'typed.c',
          '../../src/programs/serve/grpc/messages.c', '../../src/programs/serve/grpc/schema.c'),
    dependencies: fuzz_dependencies,
    build_by_default: false),
  link_args: fuzz_link_args,
  dependencies: fuzz_dependencies)

test('fuzz',
  executable('fuzz-quick', 'quick.c', dependencies: fuzz_targets, build_by_default: false),
  args: meson.current_source_dir() / 'inputs',
  suite: 'unit',
  timeout: 300)

# For `make fuzz`.
if cc.get_id() == 'clang'
  executable('fuzz', 'libfuzzer.c',
    dependencies: fuzz_targets,
    link_args: '-fsanitize=fuzzer',
    build_by_default: false)
endif
