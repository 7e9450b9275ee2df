#!/bin/sh
# Records the examples' traces again, with Icarus Verilog.
set -eu
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# DESIGN BUG SEED CYCLES TRACE
record() {
  iverilog -g2012 -DBUG="$2" -o "$scratch/sim" "$1/tb.v" "$1/$1.v"
  vvp -n "$scratch/sim" +seed="$3" +cycles="$4" +vcd="$scratch/run.vcd"
  sed '/^\$date/,/\$end/d' "$scratch/run.vcd" > "$1/$5"
}

record fifo 0 1 3000 pass.vcd
record fifo 1 2 500 fail.vcd
record fifo 3 2 500 corrupt.vcd
record arbiter 0 1 4000 pass.vcd
