# Relations among the scalar variables of a program or the columns of a table.

one_of:        nVar0 in const0
non_zero:      nVar0 != 0
lower_bound:   nVar0 >= const0
upper_bound:   nVar0 <= const0
power_of_two:  onehot(nVar0)
congruence:    nVar0 % const0 == const1

equal:         nVar0 == nVar1
unequal:       nVar0 != nVar1
less:          nVar0 < nVar1
less_equal:    nVar0 <= nVar1
linear:        nVar0 == const0 * nVar1 + const1
divides:       nVar0 % nVar1 == 0
square:        nVar0 == nVar1 * nVar1
zero_tracks:   nVar0 == 0 -> nVar1 == 0
disjoint_bits: (nVar0 & nVar1) == 0

linear3:       nVar0 == const0 * nVar1 + const1 * nVar2 + const2
