# SPDX-License-Identifier: MIT
health_library = static_library('health',
  files('failure_lines.c', 'fault_journal.c', 'finding.c', 'gpu_checks.c', 'history.c',
        'host_checks.c', 'host_facts.c', 'link_checks.c', 'log_line.c', 'log_reader.c',
        'memory_checks.c', 'month.c', 'node.c', 'peer_check.c', 'quotation.c', 'response_check.c',
        'stamp.c', 'verdict.c', 'xid.c', 'xid_causes.c', 'xid_check.c', 'xid_parser.c'),
  c_args: library_args,
  dependencies: telemetry)
health = declare_dependency(link_with: health_library, dependencies: telemetry)
