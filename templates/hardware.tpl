# Control and datapath relations of clocked designs.

# `value` cut to the width of `result`.
fn fit(result, value) = wrap(value, width(result))
fn as_signed(x) = signed(x, width(x))
# How far `x` is from `base` as a register counts, so that 255 to 0 is a step of 1.
fn step(x, base) = signed(x - base, width(x))
fn is_field(x, word, low) = x == word[width(x) + low - 1:low]

# Flags within one cycle.
implication:       bVar0 -> bVar1
exclusion:         !(bVar0 && bVar1)
either:            bVar0 || bVar1

# From one cycle to the next.
pulse:             bVar0 |=> !bVar0
sticky:            bVar0 |=> bVar0
next:              bVar0 |=> bVar1
next_not:          bVar0 |=> !bVar1
only_after:        !bVar0 |=> !bVar1
otherwise_next:    !bVar0 |=> bVar1
delayed_flag:      bVar0 == past(bVar1)
delayed:           nVar0 == past(nVar1)
frozen:            bVar0 |=> stable(nVar0)
enabled:           !bVar0 |=> stable(nVar0)
loaded:            bVar0 |=> nVar0 == past(nVar1)

# Handshakes: bVar0 asks and bVar1 answers.
request_held:      bVar0 && !bVar1 |=> bVar0
request_dropped:   bVar0 && bVar1 |=> !bVar0
flag_held:         bVar0 && !bVar1 |=> stable(bVar2)
data_held:         bVar0 && !bVar1 |=> stable(nVar0)

# The values of one signal.
one_hot:           onehot(nVar0)
at_most_one_hot:   onehot0(nVar0)
values:            nVar0 in const0
at_least:          nVar0 >= const0
at_most:           nVar0 <= const0
low_bits:          nVar0[1:0] == const0
modulus:           nVar0 % const0 == const1
steps:             step(nVar0, past(nVar0)) in const0

# A flag that reports on values.
zero_flag:         bVar0 == (nVar0 == 0)
nonzero_flag:      bVar0 == (nVar0 != 0)
sign_flag:         bVar0 == (as_signed(nVar0) < 0)
equal_flag:        bVar0 == (nVar0 == nVar1)
unequal_flag:      bVar0 == (nVar0 != nVar1)
less_flag:         bVar0 == (nVar0 < nVar1)
not_less_flag:     bVar0 == (nVar0 >= nVar1)
signed_less_flag:  bVar0 == (as_signed(nVar0) < as_signed(nVar1))
signed_not_less_flag: bVar0 == (as_signed(nVar0) >= as_signed(nVar1))

# The datapath.
offset:            step(nVar0, nVar1) == const0
wrapping_sum:      nVar0 == fit(nVar0, nVar1 + nVar2)
wrapping_difference: nVar0 == fit(nVar0, nVar1 - nVar2)
bit_and:           nVar0 == (nVar1 & nVar2)
bit_or:            nVar0 == (nVar1 | nVar2)
bit_xor:           nVar0 == (nVar1 ^ nVar2)
subset:            (nVar0 & nVar1) == nVar0
subset_of_last:    (nVar0 & past(nVar1)) == nVar0
sign_extension:    nVar0 == fit(nVar0, as_signed(nVar1))

# The datapath while a flag selects an operation.
guarded_value:     bVar0 -> nVar0 == const0
default_value:     !bVar0 -> nVar0 == const0
next_value:        bVar0 |=> nVar0 == const0
guarded_copy:      bVar0 -> nVar0 == nVar1
guarded_offset:    bVar0 -> step(nVar0, nVar1) == const0
guarded_step:      bVar0 |=> step(nVar0, past(nVar0)) == const0
guarded_add:       bVar0 -> nVar0 == fit(nVar0, nVar1 + nVar2)
guarded_subtract:  bVar0 -> nVar0 == fit(nVar0, nVar1 - nVar2)
guarded_and:       bVar0 -> nVar0 == (nVar1 & nVar2)
guarded_or:        bVar0 -> nVar0 == (nVar1 | nVar2)
guarded_xor:       bVar0 -> nVar0 == (nVar1 ^ nVar2)
guarded_shift_left:  bVar0 -> nVar0 == fit(nVar0, nVar1 << (nVar2 % width(nVar1)))
guarded_shift_right: bVar0 -> nVar0 == nVar1 >> (nVar2 % width(nVar1))
guarded_shift_arithmetic: bVar0 -> nVar0 == fit(nVar0, as_signed(nVar1) >> (nVar2 % width(nVar1)))
guarded_less:      bVar0 -> nVar0 == (nVar1 < nVar2)
guarded_signed_less: bVar0 -> nVar0 == (as_signed(nVar1) < as_signed(nVar2))
guarded_extend_byte: bVar0 -> nVar0 == fit(nVar0, signed(nVar1, 8))
guarded_extend_half: bVar0 -> nVar0 == fit(nVar0, signed(nVar1, 16))

# A field of a wider word, by its lowest bit.
slice:             is_field(nVar0, nVar1, 0)
slice:             is_field(nVar0, nVar1, 1)
slice:             is_field(nVar0, nVar1, 2)
slice:             is_field(nVar0, nVar1, 3)
slice:             is_field(nVar0, nVar1, 4)
slice:             is_field(nVar0, nVar1, 5)
slice:             is_field(nVar0, nVar1, 6)
slice:             is_field(nVar0, nVar1, 7)
slice:             is_field(nVar0, nVar1, 8)
slice:             is_field(nVar0, nVar1, 9)
slice:             is_field(nVar0, nVar1, 10)
slice:             is_field(nVar0, nVar1, 11)
slice:             is_field(nVar0, nVar1, 12)
slice:             is_field(nVar0, nVar1, 13)
slice:             is_field(nVar0, nVar1, 14)
slice:             is_field(nVar0, nVar1, 15)
slice:             is_field(nVar0, nVar1, 16)
slice:             is_field(nVar0, nVar1, 17)
slice:             is_field(nVar0, nVar1, 18)
slice:             is_field(nVar0, nVar1, 19)
slice:             is_field(nVar0, nVar1, 20)
slice:             is_field(nVar0, nVar1, 21)
slice:             is_field(nVar0, nVar1, 22)
slice:             is_field(nVar0, nVar1, 23)
slice:             is_field(nVar0, nVar1, 24)
slice:             is_field(nVar0, nVar1, 25)
slice:             is_field(nVar0, nVar1, 26)
slice:             is_field(nVar0, nVar1, 27)
slice:             is_field(nVar0, nVar1, 28)
slice:             is_field(nVar0, nVar1, 29)
slice:             is_field(nVar0, nVar1, 30)
slice:             is_field(nVar0, nVar1, 31)
slice:             is_field(nVar0, nVar1, 32)
slice:             is_field(nVar0, nVar1, 40)
slice:             is_field(nVar0, nVar1, 48)
slice:             is_field(nVar0, nVar1, 56)
