# The templates of the paper that Mangrove carries on, and constants.

true:        bVar0
false:       !bVar0
same:        bVar0 == bVar1
opposite:    bVar0 != bVar1
and:         bVar0 == (bVar1 && bVar2)
or:          bVar0 == (bVar1 || bVar2)
xor:         bVar0 == (bVar1 ^ bVar2)
implies:     bVar0 == (bVar1 -> bVar2)
nand:        bVar0 == !(bVar1 && bVar2)
nor:         bVar0 == !(bVar1 || bVar2)
xnor:        bVar0 == !(bVar1 ^ bVar2)
not_implies: bVar0 == !(bVar1 -> bVar2)

constant:    nVar0 == const0
equal:       nVar0 == nVar1
unequal:     nVar0 != nVar1
less:        nVar0 < nVar1
less_equal:  nVar0 <= nVar1
min:         nVar0 == min(nVar1, nVar2)
max:         nVar0 == max(nVar1, nVar2)
product:     nVar0 == nVar1 * nVar2
sum:         nVar0 == nVar1 + nVar2
