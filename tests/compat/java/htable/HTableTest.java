package compat;

import static compat.Cells.F;
import static compat.Cells.G;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.keys;
import static compat.Cells.text;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.HBaseAdmin;
import org.apache.hadoop.hbase.client.HTable;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Scan;
import org.junit.Test;

/** Calls that only the 1.x client has. */
@SuppressWarnings("deprecation")
public class HTableTest extends ClassicCase {
  private final Configuration configuration = HBaseConfiguration.create();

  @Test
  public void findsTheClusterAvailable() throws Exception {
    HBaseAdmin.checkHBaseAvailable(configuration);
    String name = createTable().getNameAsString();
    try (HBaseAdmin admin = new HBaseAdmin(configuration)) {
      assertTrue(admin.isMasterRunning() && admin.tableExists(name));
      admin.disableTable(name);
      assertFalse(admin.isTableEnabled(name));
      admin.enableTable(name);
      assertTrue(admin.isTableEnabled(name));
    }
  }

  @Test
  public void aSecondPutUpdatesARow() throws IOException {
    try (HTable table = new HTable(configuration, createTable().getNameAsString())) {
      table.put(new Put(bytes("0")).add(F, Q, bytes("18")).add(G, Q, bytes("kept")));
      table.put(new Put(bytes("0")).add(F, Q, bytes("19")));
      assertEquals("f:q=19 g:q=kept", cells(table.get(new Get(bytes("0")))));
    }
  }

  @Test
  public void buffersPutsUntilTheyAreFlushed() throws IOException {
    TableName name = createTable("2", "7");
    try (HTable table = new HTable(configuration, name.getNameAsString())) {
      table.setAutoFlush(false, false);
      table.setWriteBufferSize(3 << 20);
      for (int number = 1; number <= 10; number++) {
        table.put(new Put(bytes("" + number)).add(F, Q, bytes("v" + number)));
      }
      assertEquals("", keys(tableOf(name), new Scan()));
      table.flushCommits();
      assertEquals("1 10 2 3 4 5 6 7 8 9", keys(table, new Scan()));
      assertEquals("v7", text(table.get(new Get(bytes("7"))).getValue(F, Q)));
    }
  }
}
