name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    name: Linux (lavapipe)
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: bash .ci/run

  other:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: macOS (Metal), os: macos-latest }
          - { name: Windows (WARP), os: windows-latest }
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo run --locked -- devices
      # All but the tests that need Verilog tools or a browser.
      - run: cargo test --locked --no-fail-fast --lib --test audit --test check --test faults --test gpu --test mine --test output --test panic_hook --test read --test tokenizer
