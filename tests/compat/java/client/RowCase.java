package compat;

import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.put;
import static compat.Cells.versions;

import java.io.IOException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Table;
import org.junit.Before;

/** Gives each test a row of its own in one shared table. */
public abstract class RowCase extends SyncAndAsync {
  private static TableName shared;

  final byte[] row = bytes("b" + uniqueName());
  Table table;

  @Before
  public void openTable() throws IOException {
    shared = shared == null ? createTable() : shared;
    table = table(shared);
  }

  void write(String cells) throws IOException {
    table.put(put(row, cells));
  }

  String newest() throws IOException {
    return cells(table.get(new Get(row)));
  }

  String allVersions() throws IOException {
    return versions(table.get(new Get(row).readAllVersions()));
  }
}
