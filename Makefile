PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
CPU_TORCH := --no-deps 'torch==2.16.0+cpu'
# As pip does for a plain install. Where Python may not write bytecode, each process would compile.
COMPILE := $(BIN)/python -m compileall -q streamer engines calibration
# These keep time with real servers, so they run alone.
LIVE_TESTS := tests/test_live_*.py

.PHONY: demo test test-all bench browser rtmp-server

demo: .venv/installed
	$(BIN)/streamer stylize streamer/live/demo.mp4 demo.mp4 --style starry-night -y

test: CHOSEN := -m 'not slow'
test test-all: export TEST_ENGINES := $(CURDIR)/.venv/test-engines
test test-all: .venv/installed-dev browser rtmp-server
	rm -rf "$(TEST_ENGINES)"
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(COMPILE)
	OMP_NUM_THREADS=1 $(BIN)/pytest $(CHOSEN) -n 2 --dist loadfile --ignore-glob '$(LIVE_TESTS)'
	$(BIN)/pytest $(CHOSEN) $(LIVE_TESTS)

bench: .venv/installed
	$(COMPILE)
	$(BIN)/python -m benchmarks.speed
	$(if $(CLIPS),$(BIN)/python -m benchmarks.speed $(CLIPS))
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.live

$(BIN)/python:
	@command -v $(PYTHON) >/dev/null || { echo "$(PYTHON) is needed; or name it: make PYTHON=PATH"; exit 1; }
	$(PYTHON) -m venv .venv

# PyPI's torch for Linux brings gigabytes of CUDA. Without a card, look for the CPU build first:
# among local wheels, then at PyTorch's own index.
.venv/installed: pyproject.toml | $(BIN)/python
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		echo "Installing torch for the CPU"; \
		$(PIP) --no-index $(CPU_TORCH) 2>/dev/null \
		|| $(PIP) --retries 1 --index-url https://download.pytorch.org/whl/cpu $(CPU_TORCH) \
		|| echo "No CPU build of torch could be had; taking PyPI's larger one."; \
	fi
	$(PIP) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable '.[dev]'
	@touch $@

# The playback test needs a browser with H.264. It is skipped where none is found, except in CI.
browser:
	@if ! command -v chromium >/dev/null && [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && apt-get install -qq --yes --no-install-recommends chromium \
		|| echo "Chromium could not be installed."; \
	fi

# The live tests start their own nginx, and read it with rtmpdump. Both are unpacked and not
# installed, which would start a service.
rtmp-server: | $(BIN)/python
	@if [ ! -e .venv/nginx/usr/bin/rtmpdump ] && command -v apt-get >/dev/null; then \
		if [ "$$(id -u)" = 0 ]; then apt-get update -qq; fi; \
		mkdir -p .venv/nginx && cd .venv/nginx && apt-get download -qq nginx libnginx-mod-rtmp rtmpdump librtmp1 \
		&& for package in *.deb; do dpkg -x $$package .; done \
		|| echo "nginx could not be had."; \
	fi
