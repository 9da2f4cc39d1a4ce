package compat;

import static compat.Cells.F;
import static compat.Cells.G;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.keys;
import static compat.Cells.put;
import static compat.Cells.rows;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HColumnDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.CompareFilter.CompareOp;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.FuzzyRowFilter;
import org.apache.hadoop.hbase.filter.PrefixFilter;
import org.apache.hadoop.hbase.filter.RegexStringComparator;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Pair;
import org.junit.Test;

/** The calls that guides written for HBase 1 teach, and that clients up to 2.6 still have. */
@SuppressWarnings("deprecation")
public class ClassicApiTest extends ClassicCase {
  @Test
  public void managesATable() throws Exception {
    Admin admin = CONNECTION.getAdmin();
    TableName name = createTable("m");
    assertTrue(admin.tableExists(name) && admin.isTableEnabled(name));
    assertEquals(2, admin.getTableRegions(name).size());
    admin.modifyColumn(name, new HColumnDescriptor("f").setMaxVersions(4));
    await(() -> admin.getTableDescriptor(name).getFamily(F).getMaxVersions() == 4);
    await(() -> admin.getAlterStatus(name).getFirst() == 0);
    Table table = tableOf(name, put("a", "f:q@1=1 f:q@2=2"));
    admin.flush(name);
    assertEquals("f:q=2 f:q=1", cells(table.get(new Get(bytes("a")).setMaxVersions())));
    assertEquals(name, admin.listTables(name.getNameAsString())[0].getTableName());
    assertTrue(admin.getClusterStatus().getServersSize() > 0);
    admin.disableTable(name);
    assertTrue(admin.isTableDisabled(name));
    admin.deleteTable(name);
    assertFalse(admin.tableExists(name));
  }

  @Test
  public void putsGetsAndDeletesRows() throws IOException {
    Table table = tableOf(createTable("b"), put("a", "f:q=1 g:r=2"), put("b", "f:q=3"));
    table.put(put("c", "g:r=4"));
    assertEquals("1", Bytes.toString(table.get(new Get(bytes("a"))).getValue(F, Q)));
    assertEquals("a(f:q=1) b(f:q=3)", rows(table, new Scan().addColumn(F, Q)));
    table.delete(new Delete(bytes("b")));
    assertEquals("a(f:q=1 g:r=2) c(g:r=4)", rows(table, new Scan()));
  }

  /** The asynchronous client cannot send a batch this way, whatever the server. */
  @Test
  public void worksWithoutACellCodec() throws IOException {
    Configuration configuration = HBaseConfiguration.create();
    configuration.set("hbase.client.rpc.codec", "");
    configuration.set("hbase.client.default.rpc.codec", "");
    try (Connection own = ConnectionFactory.createConnection(configuration)) {
      Table table = own.getTable(createTable("b"));
      table.put(List.of(put("a", "f:q=1 g:q=2"), put("b", "f:q=3")));
      assertEquals("f:q=3", cells(table.get(new Get(bytes("b")))));
      assertEquals("a(f:q=1 g:q=2) b(f:q=3)", rows(table, new Scan()));
    }
  }

  @Test
  public void countsAndChecks() throws IOException {
    byte[] row = bytes("a");
    Table table = tableOf(createTable());
    assertEquals(2, table.incrementColumnValue(row, G, Q, 2));
    assertTrue(table.checkAndPut(row, F, Q, null, put(row, "f:q=1")));
    assertFalse(table.checkAndPut(row, F, Q, null, put(row, "f:q=2")));
    assertEquals("f:q=1x", cells(table.append(new Append(row).add(F, Q, bytes("x")))));
    RowMutations both = new RowMutations(row);
    both.add(new Delete(row).addFamily(G));
    both.add(put(row, "f:r=2"));
    assertFalse(table.checkAndMutate(row, F, Q, CompareOp.EQUAL, bytes("1"), both));
    assertTrue(table.checkAndMutate(row, F, Q, CompareOp.EQUAL, bytes("1x"), both));
    assertEquals("f:q=1x f:r=2", cells(table.get(new Get(row))));
  }

  @Test
  public void scansRangesAndPrefixes() throws IOException {
    Table table = tableOf(createTable("k3"));
    for (String row : List.of("j", "k1", "k10", "k100", "k2", "k42", "k5", "l")) {
      table.put(put(row, "f:q=1"));
    }
    assertEquals("k10 k100 k2", keys(table, new Scan(bytes("k10"), bytes("k42"))));
    assertEquals("k2", keys(table, new Scan().setStartRow(bytes("k2")).setStopRow(bytes("k2"))));
    assertEquals("k1 k10 k100 k2 k42 k5", keys(table, new Scan().setRowPrefixFilter(bytes("k"))));
    assertEquals(
        "k42 k2 k100", keys(table, new Scan(bytes("k42"), bytes("k10")).setReversed(true)));
    assertEquals("k2 k42 k5 l", keys(table, new Scan(bytes("k2")).setCaching(1)));
    assertEquals("k1 k10 k100", keys(table, new Scan().setFilter(new PrefixFilter(bytes("k1")))));
    assertEquals("k5 l", keys(table, new Scan(bytes("k5")).setSmall(true)));
  }

  @Test
  public void filtersByValueAndPattern() throws IOException {
    Table table =
        tableOf(
            createTable("c"),
            put("a1", "f:q=7"),
            put("b2", "f:q=tree"),
            put("c1", "f:q=streets"),
            put("d2", "g:q=absent"));
    Filter seven = new SingleColumnValueFilter(F, Q, CompareOp.EQUAL, bytes("7"));
    Filter inside =
        new SingleColumnValueFilter(F, Q, CompareOp.EQUAL, new RegexStringComparator(".tree."));
    assertEquals("a1 d2", keys(table, new Scan().setFilter(seven)));
    assertEquals("c1 d2", keys(table, new Scan().setFilter(inside)));
    assertEquals("d2", keys(table, new Scan().setFilter(new FilterList(seven, inside))));
    Filter fuzzy = new FuzzyRowFilter(List.of(new Pair<>(bytes("?2"), new byte[] {1, 0})));
    assertEquals("b2 d2", keys(table, new Scan().setFilter(fuzzy)));
  }
}
