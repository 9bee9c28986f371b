# SPDX-License-Identifier: MIT
cmocka = dependency('cmocka', required: false, disabler: true)

toy_tables = custom_target('toy-tables',
  output: 'toy_tables.c',
  depfile: 'toy_tables.d',
  command: [python, '-B', files('../../tools/abi/tables.py'), '--symbol', 'toy_tables',
            '--abi', meson.current_source_dir() / 'toy_abi', '--output', '@OUTPUT@',
            '--depfile', '@DEPFILE@'])

# NAME is built from test_NAME.c, with any further `sources` and `dependencies`.
# Tests of the suite 'race' also run under ThreadSanitizer.
unit_tests = {
  'aarch64': {'dependencies': core},
  'abi': {'sources': toy_tables},
  'busy': {'sources': files('../../src/features/profile/busy.c')},
  'files': {'sources': files('../../src/lib/host/files.c')},
  'gsp': {'dependencies': core},
  'memory_room': {'sources': files('../../src/lib/host/files.c', '../../src/lib/host/memory_room.c')},
  'monitor': {'dependencies': monitor},
  'nvml': {'dependencies': librmtool},
  'page': {'dependencies': core},
  'page_proof': {'dependencies': core},
  'pci': {'sources': files('../../src/lib/host/files.c', '../../src/lib/host/pci.c')},
  'races': {'dependencies': [core, librmtool], 'suite': 'race'},
  'readings': {'dependencies': core},
  'report': {'dependencies': report},
  'reset': {'dependencies': reset},
  'sampler': {'dependencies': librmtool, 'suite': 'race'},
  'selector': {'dependencies': core},
  'state_folder': {'dependencies': core},
  'text': {},
  'value': {},
  'verdict': {'dependencies': core},
  'vgpu': {'dependencies': core},
  'visible_devices': {'sources': files('../../src/lib/gpu/visible_devices.c')},
  'wire': {'sources': files('../../src/runtime/holder/wire.c'), 'dependencies': report},
  'worker_call': {'dependencies': worker},
}

if has_disk
  unit_tests += {'store': {'dependencies': vram, 'suite': 'race'}}
endif

if inih.found()
  unit_tests += {'policy': {'sources': policy_parser, 'dependencies': [policy, inih]}}
endif

foreach name, unit : unit_tests
  test(name,
    executable('test-' + name, 'test_' + name + '.c', unit.get('sources', []),
      dependencies: [base, cmocka, threads, unit.get('dependencies', [])],
      build_by_default: false),
    suite: unit.get('suite', 'unit'),
    env: {'CMOCKA_MESSAGE_OUTPUT': 'stdout'},
    timeout: 120)
endforeach
