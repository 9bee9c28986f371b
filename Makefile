# SPDX-License-Identifier: MIT
# A front for Meson. Nothing here installs packages; `./dev setup` does.
BUILD ?= build
PREFIX ?= /usr/local
# Meson options for a new build folder, such as -Dbuildtype=release.
OPTIONS ?=
# Where the source archive and the Debian packages go.
DIST ?= build-dist
RELEASE = rmtool-$(shell sed -n "s/^  version: '\(.*\)',$$/\1/p" meson.build)

# The installed tree finds its parts by relative paths. So it is built for the prefix /, and
# PREFIX only says where to put it.
LAYOUT = --prefix=/ --libdir=lib \
	$(shell meson setup --help | grep -q pkgconfig.relocatable && echo -Dpkgconfig.relocatable=true)

.PHONY: all configure test lint bench fuzz hardware-kit install install-plugin dist deb baseline clean

all: configure
	ninja -C '$(BUILD)'

configure:
	@command -v meson >/dev/null || { echo 'meson is missing: run ./dev setup' >&2; exit 1; }
	@test -f '$(BUILD)/configured' || { \
		meson setup $$(test ! -f '$(BUILD)/build.ninja' || echo --reconfigure) \
			$(LAYOUT) $(OPTIONS) '$(BUILD)' && touch '$(BUILD)/configured'; }

test:
	python3 tools/check.py --build='$(BUILD)' tests

lint:
	python3 tools/check.py lint

bench: all
	RMTOOL_BUILD='$(BUILD)' python3 bench/run.py

# Needs clang and its libFuzzer. What a target learns, and any input that breaks it, stays in build-fuzz/.
FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= $(notdir $(wildcard tests/fuzz/inputs/*))
FUZZ_OPTIONS = -Doptimization=1 -Db_lundef=false -Db_sanitize=address,undefined \
	-Dc_args=-fsanitize=fuzzer-no-link
fuzz:
	CC=$$(command -v clang-14 || echo clang) $(MAKE) configure BUILD=build-fuzz OPTIONS='$(FUZZ_OPTIONS)'
	ninja -C build-fuzz tests/fuzz/fuzz
	for name in $(FUZZ_TARGETS); do mkdir -p build-fuzz/corpus/$$name && \
		FUZZ_TARGET=$$name UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
		setarch -R build-fuzz/tests/fuzz/fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
			-max_len=8192 -rss_limit_mb=1536 -print_final_stats=1 -artifact_prefix=build-fuzz/$$name- \
			build-fuzz/corpus/$$name tests/fuzz/inputs/$$name || exit; done

hardware-kit: all
	python3 tools/hardware_kit.py --build='$(BUILD)' --output='$(BUILD)/rmtool-kit.tar.gz'

install: all
	@prefix='$(PREFIX)'; case $$prefix in \
		/*) ;; '~'/*) prefix=$$HOME/$${prefix#*/} ;; *) prefix=$$PWD/$$prefix ;; esac; \
	root='$(DESTDIR)'$$prefix; mkdir -p "$$root" && \
	DESTDIR=$$(realpath "$$root") meson install --no-rebuild -C '$(BUILD)'

# `install` puts the plugin below PREFIX. This also gives it to an nbdkit with another prefix.
install-plugin: all
	folder=$$(nbdkit --dump-config | sed -n 's/^plugindir=//p' | grep .) && \
	install -D -t '$(DESTDIR)'"$$folder" '$(BUILD)/lib/nbdkit/plugins/nbdkit-rmvram-plugin.so'

dist:
	python3 tools/source_archive.py '$(DIST)/$(RELEASE).tar.gz'

# From the archive, so that the packages hold nothing else, and the checkout stays as it is.
deb: dist
	@command -v dpkg-buildpackage >/dev/null || { \
		echo 'dpkg-buildpackage is missing: run apt-get build-dep ./' >&2; exit 1; }
	cd '$(DIST)' && rm -rf $(RELEASE) && tar -xf $(RELEASE).tar.gz && \
	(cd $(RELEASE) && MAKEFLAGS= dpkg-buildpackage --no-sign) && rm -rf $(RELEASE)

# Adds what is new to tests/compatibility/. It refuses if anything there is gone.
baseline: all
	RMTOOL_BUILD='$(BUILD)' RMTOOL_EXTEND_BASELINE=1 PATH="$(CURDIR)/.venv/bin:$$PATH" \
		python3 -m pytest -q tests/compatibility/test_compatibility.py

clean:
	rm -rf build-dist build-release
	rm -rf build build-werror build-asan build-tsan build-fuzz .pytest_cache .mypy_cache .ruff_cache
