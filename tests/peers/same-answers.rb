# Every timestamp is given, so the output is the same on each run.
create 'sales', {NAME => 'day', VERSIONS => 3}, 'shop', SPLITS => ['20130102', '\x80']
list

put 'sales', '20130101#1', 'day:total', '90', 1356998400000
put 'sales', '20130101#1', 'day:total', '95', 1356998401000
put 'sales', '20130101#1', 'day:total', '99', 1356998401500
put 'sales', '20130101#1', 'day:total', '100', 1356998402000
put 'sales', '20130101#1', 'shop:city', 'Zürich', 1356998400000
put 'sales', '20130101#2', 'day:total', 110, 1356998400000
put 'sales', '20130102', 'shop:', '', 1357084800000
put 'sales', '20130102#1', 'day:total', 200, 1357084800000
put 'sales', '20130102#1', 'day:items', "\x00\x00\x00\xD2", 1357084800000
put 'sales', "\xFF\x00", 'day:total', 'back\slash', 1

get 'sales', '20130101#1'
get 'sales', '20130101#1', 'shop'
get 'sales', '20130101#1', {COLUMN => 'day:total', VERSIONS => 3}
get 'sales', '20130101#1', {COLUMN => 'day:total', TIMESTAMP => 1356998401500}
get 'sales', '20130102#1', 'day:items:toInt', 'day:total'
get 'sales', "\xFF\x00"
get 'sales', 'missing'

scan 'sales'
scan 'sales', {VERSIONS => 2, LIMIT => 1}
scan 'sales', {COLUMNS => ['day:total'], LIMIT => 3}
scan 'sales', {STARTROW => '20130101#2', STOPROW => '20130102#1'}
scan 'sales', {STARTROW => '20130102', STOPROW => '20130102'}
scan 'sales', {ROWPREFIXFILTER => '20130102'}
scan 'sales', {ROWPREFIXFILTER => "\xFF"}
scan 'sales', {TIMERANGE => [1356998401200, 1357084800000], VERSIONS => 3}
scan 'sales', {REVERSED => true}
scan 'sales', {REVERSED => true, STARTROW => '20130102', STOPROW => '20130101#1'}
count 'sales', INTERVAL => 2
