# Variables, separators, parentheses and continued lines.
table = 't'; ROW = 'r'
get table, ROW # a comment; drop 't'
get(table, ROW)
get table, (ROW)
outcome = exists table
scan table,
  # between lines
  LIMIT =>
    2
scan(table, {
  LIMIT => 2,
  RAW => true
})
exists \
  table
=begin
drop table
=end
;;
status
exit
drop table
