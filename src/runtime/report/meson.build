# SPDX-License-Identifier: MIT
smartcols = libraries['smartcols']
report_library = static_library('report',
  files('cell.c', 'csv.c', 'encoding.c', 'influx.c', 'json.c', 'prometheus.c', 'report.c', 'rows.c',
        'table.c', 'table_fit.c', 'writer.c'),
  dependencies: [base, smartcols])
report = declare_dependency(link_with: report_library, dependencies: [base, smartcols])
