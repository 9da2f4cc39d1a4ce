# Each mistake is pointed at, and nothing of its statement is sent.
get 'testTable' 'rowkey'
alter `testTable`, NAME => 'column_family', VERSIONS => 2
drop `testTable`
delete 'testTable', 'rowkey', 'f:q', 'timestamp'
is_enables 'testTable'
Scan 't'
snapshot 't'
scan t
scan 't', {LIMT => 1}
scan 't', {'limit' => 1}
scan 't', LIMIT = 1
scan 't', {LIMIT 1}
scan 't',
  { COLUMNS => 'im:runtimeMinutes',
    FILTER => SingleColumnValueFilter.new(
      Bytes.toBytes('im'), CompareFilter::CompareOp.valueOf('NOT_EQUAL'))
  }
import org.apache.hadoop.hbase.util.Bytes
create ' t ', 'f'
create 't', NAME => 'f', 'g'
put 't', ‘r’, 'f:q', 'v'
put 't', "row#{i}", 'f:q', 'v'
put 't', "\xZZ", 'f:q', 'v'
put 't', 2024abc, 'f:q', 'v'
put 't', 'é', 'f:q', 1 + 1
drop 'a', 'b'
drop 't' if false
if false
  for i in 1..3 do
    drop 't'
  end
  drop 't'
end
tables.each { |t|
  drop 't'
}
exists 't')
exists 'open
