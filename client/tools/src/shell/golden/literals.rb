# Single quotes know two escapes; double quotes know Ruby's.
'\x00 \n \\ \' #{x}'
"\x00\xD2\x7 \101\0 \t\n\e\s \u00e9\u{1F600} \q \" \\ \#{x}"
"20130101#1 a#@ b#$"
'adjacent' " strings" ' join'
'two
lines'
[0, -12, +3, 1_000, 0xFF, 0b11, 017, 18446744073709551616]
[1.5, -0.25, 2e3, 1e20, 1.5e-7]
[nil, true, false, :symbol, VERSIONS, [], {}]
{NAME => 'f', 'key' => [1, {2 => 3}], label: 4,}
[1, 2 => 3, 4 => 5]
nil
