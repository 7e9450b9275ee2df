fn near(a, b) = abs(a - b) <= 1
one: bVar0 && rose(bVar1) |=> near(nVar0, past(nVar1, 2))
two: bVar0 -> nVar0[7:4] == wrap(nVar1 * 3 + const0, 4)
nVar0 % const0 == const1
nVar0 in {1, 0x2, 8'hff} ? sqrt(nVar1) > 0.5 : ¬onehot0(bVar0, `top.a`)
