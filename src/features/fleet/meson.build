# SPDX-License-Identifier: MIT
# A module, so that no other command loads libcurl.
if fleet_curl.found()
  helpers += shared_module('rmtool-fleet', files('query.c', 'survey.c'),
    name_prefix: '',
    dependencies: [report, telemetry, fleet_curl, libraries['json-c']],
    link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
    link_depends: 'exports.map',
    kwargs: helper)
endif
