# What create and its kin ask the server for. The computed split points are HBase's.
create 't', 'g', {NAME => 'f', VERSIONS => '3', TTL => 'FOREVER', COMPRESSION => 'gz'}
create 't', ['f'], SPLITS => ['m', '\xF0z', '\xZ'], READONLY => true, METADATA => {'k' => 1}
create 't', 'f', {NUMREGIONS => 7, SPLITALGO => 'HexStringSplit'}
create 't', 'f', {NUMREGIONS => 7, SPLITALGO => 'DecimalStringSplit'}
create 't', 'f', {NUMREGIONS => 7, SPLITALGO => 'UniformSplit'}
list 'a|b'
split 't', "\x00"
list_regions 't', {SERVER_NAME => 'host'}, ['end_key']
create 't'
create 't', 'f', 'f'
create 't', NAME => 'f', SPLITS => ['a']
create 't', 'f', VERSIONS => 2
create 't', {NAME => 'f', ENCRYPTION => 'AES'}
create 't', {NAME => 'f', BLOOMFILTER => 'ROWS'}
create 't', 'f', NUMREGIONS => 4
create 't', 'f', NUMREGIONS => 1_000_000_000, SPLITALGO => 'UniformSplit'
list '*'
list_regions 't', {}, ['SIZE']
status 'detailed'
alter 't', 'g', {NAME => 'f', TTL => 5}, {'delete' => 'h'}, READONLY => false
alter 't', METHOD => 'table_att_unset', NAME => ['a', 'b']
alter_namespace 'n', {METHOD => 'set', 'a' => 1}, {METHOD => 'unset', NAME => 'b'}
alter 't'
alter 't', METHOD => 'delete'
alter 't', NAME => 'f', METHOD => 'delete', VERSIONS => 2
create_namespace 'a b'
