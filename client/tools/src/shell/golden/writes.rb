# What the commands that change rows ask the server for.
put 't', 1, 'f:a:b', 2.5
put 't', 'r', 'f', "\x00", 5, {TTL => 60_000}
incr 't', 'r', 'f:n'
incr 't', 'r', 'f:n', -2, TTL => 1
append 't', 'r', 'f:a', 'more'
delete 't', 'r', 'f:a'
delete 't', 'r', 'f', 5
deleteall 't', 'r'
deleteall 't', 'r', '', 5
deleteall 't', 'r', 'f:'
deleteall 't', {ROWPREFIXFILTER => 'a', CACHE => 10}, 'f'
deleteall 't', {}
deleteall 't', {ROWPREFIXFILTER => 'a', STOPROW => 'ab'}
put 't', 'r', 'f:a', 'v', {VISIBILITY => 'SECRET'}
put 't', 'r', 'f:a', 'v', -1
incr 't', 'r', 'f:n', 9223372036854775808
