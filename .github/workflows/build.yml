# Builds the wheels, the source distribution and the binaries, and keeps them with the run. It publishes nothing.
name: Wheels and binaries

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        # A binary needs the C library of the Linux that built it, so these are old ones.
        include:
          - { name: linux-x86_64, os: ubuntu-22.04 }
          - { name: linux-aarch64, os: ubuntu-22.04-arm }
          - { name: macos-x86_64, os: macos-15-intel }
          - { name: macos-aarch64, os: macos-latest }
          - { name: windows-x86_64, os: windows-latest, suffix: .exe }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup update stable

      - name: Build and try the binary
        env:
          PROGRAM: target/release/mangrove${{ matrix.suffix }}
        run: |
          cargo build --locked --release
          "$PROGRAM" mine tests/fixtures/paused.fst --clock clk -t 'n > 0' --keep all | grep 'n > 0'
          mkdir mangrove
          cp "$PROGRAM" README.md LICENSE-* mangrove/
          # An artifact loses the mark that makes a file executable, and an archive keeps it.
          tar -czf mangrove-${{ matrix.name }}.tar.gz mangrove
          rm -r mangrove

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist --target-dir target/wheel
          manylinux: "2014"
      - name: Try the wheel
        run: |
          python -m pip install dist/*.whl numpy pandas polars pytest
          python -m pytest python/tests --ignore python/tests/test_cocotb.py

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: |
            dist/*.whl
            mangrove-*.tar.gz

  source:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist/*.tar.gz
