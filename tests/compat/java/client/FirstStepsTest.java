package compat;

import static compat.Cells.F;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.keys;
import static compat.Cells.put;
import static compat.Cells.rows;
import static compat.Cells.text;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.junit.Test;

/** A first program: replace a table, put a value at a time, get one back, and scan. */
public class FirstStepsTest extends SyncAndAsync {
  @Test
  public void createsPutsGetsAndScans() throws IOException {
    TableName name = uniqueTable();
    assertFalse(admin.tableExists(name));
    admin.createTable(schema(name).build(), splits("b,", "m"));
    assertTrue(admin.tableExists(name));
    Table table = table(name);
    for (String row : List.of("z", "a", "n", "b,c", "m")) {
      table.put(put(row, "f:q=" + row + "! g:q=other"));
    }
    assertEquals("b,c!", text(table.get(new Get(bytes("b,c"))).getValue(F, Q)));
    assertTrue(table.get(new Get(bytes("missing"))).isEmpty());
    assertEquals("a b,c m n z", keys(table, new Scan().setCaching(1)));
  }

  @Test
  public void replacesATableThatExists() throws IOException {
    TableName name = createTable(put("a", "f:q=old"));
    Table table = table(name);
    assertEquals("a(f:q=old)", rows(table, new Scan()));
    admin.disableTable(name);
    admin.deleteTable(name);
    assertFalse(admin.tableExists(name));
    List<ColumnFamilyDescriptor> families = List.of(family("X").build(), family("Y").build());
    admin.createTable(TableDescriptorBuilder.newBuilder(name).setColumnFamilies(families).build());
    table.put(put("b", "Y:q=new"));
    assertEquals("b(Y:q=new)", rows(table, new Scan()));
  }
}
