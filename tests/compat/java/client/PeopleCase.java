package compat;

import static compat.Cells.bytes;
import static compat.Cells.keys;
import static compat.Cells.put;
import static compat.Cells.rows;
import static compat.Cells.text;

import java.io.IOException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.Before;

/** Gives tests that only read a table of six rows, two in each region. */
public abstract class PeopleCase extends SyncAndAsync {
  static final byte[] AGE = bytes("age");
  static final byte[] NAME = bytes("name");
  private static TableName shared;

  Table table;

  @Before
  public void openTable() throws IOException {
    if (shared == null) {
      shared =
          createTable(
              put("a1", "f:age@10=30 f:name@10=ann g:tag@10=x"),
              put("a2", "f:age@10=25 f:name@10=rob f:name@20=bob"),
              put("b1", "f:name@30=cy g:tag@30=y"),
              put("b2", "f:age@10=41 f:name@20=dee"),
              put("c1", "f:age@10=30 f:name@10=Eve g:tag@20=x"),
              put("c2", "g:n@10=" + text(Bytes.toBytes(7L))));
    }
    table = table(shared);
  }

  static Scan between(String start, String stop) {
    return new Scan().withStartRow(bytes(start)).withStopRow(bytes(stop));
  }

  String keysWith(Filter filter) throws IOException {
    return keys(table, new Scan().setFilter(filter));
  }

  String rowsWith(Filter filter) throws IOException {
    return rows(table, new Scan().setFilter(filter));
  }
}
