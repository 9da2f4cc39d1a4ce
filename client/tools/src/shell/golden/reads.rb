# What get, scan and count ask the server for.
get 't', 7, 'f:a', ['g', 'f:'], 'f:a:b', 'f:n:toLong'
get 't', 'r', {COLUMN => 'f:a', VERSIONS => 3, TIMESTAMP => 5}
get_counter 't', 'r', 'f:n'
scan 'ns:t', STARTROW => 'a', ENDROW => 'b', TIMERANGE => [1, 9], CACHE => 10, LIMIT => -1
scan 't', STARTROW => 'a', STOPROW => 'a'
scan 't', STARTROW => '', STOPROW => '', COLUMNS => ['f:a', 'f', 'g', 'g:a']
scan 't', ROWPREFIXFILTER => "a\xFF", STARTROW => 'z'
scan 't', ROWPREFIXFILTER => "\xFF", REVERSED => true
count 't', 10
count 't', {INTERVAL => 5, STARTROW => 'm'}
scan 't', FILTER => "PrefixFilter('a')"
scan 't', BATCH => 2
scan 't', REVERSED => 'false'
scan 't', RAW => true, COLUMNS => 'f:a'
scan 't', TIMERANGE => [9, 1]
scan 't', COLUMN => 'f', COLUMNS => 'g'
get 't', 'r', 'f:a:c(my.Class).show'
get 't', ''
get 't', 'r', FILTER => "ValueFilter(=, 'binary:\xFF') OR KeyOnlyFilter()"
scan 't', FILTER => "PrefixFilter(a)"
scan 't', FILTER => "PageFilter(1)", BATCH => 2
