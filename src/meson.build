# SPDX-License-Identifier: MIT
# A folder includes only those that are entered before it, here and inside each layer.
# tools/check_layers.py reads the order from these files.
subdir('lib')
subdir('runtime')
subdir('features')
subdir('command')
subdir('commands')
subdir('programs')
