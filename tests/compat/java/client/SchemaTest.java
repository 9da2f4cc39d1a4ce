package compat;

import static compat.Cells.G;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.keys;
import static compat.Cells.put;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.InvalidFamilyOperationException;
import org.apache.hadoop.hbase.KeepDeletedCells;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.NamespaceExistException;
import org.apache.hadoop.hbase.NamespaceNotFoundException;
import org.apache.hadoop.hbase.TableExistsException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.TableNotDisabledException;
import org.apache.hadoop.hbase.TableNotEnabledException;
import org.apache.hadoop.hbase.TableNotFoundException;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.compress.Compression;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException;
import org.junit.Test;

/** Creating, altering and dropping tables and namespaces. */
public class SchemaTest extends SyncAndAsync {
  private static final Get ROW_A = new Get(bytes("a")).readAllVersions();

  @Test
  public void describesATableAsItWasCreated() throws IOException {
    TableName name = uniqueTable();
    ColumnFamilyDescriptor tuned =
        family("t")
            .setMaxVersions(5)
            .setMinVersions(1)
            .setTimeToLive(86_400)
            .setBlocksize(8_192)
            .setBloomFilterType(BloomType.ROWCOL)
            .setCompressionType(Compression.Algorithm.GZ)
            .setDataBlockEncoding(DataBlockEncoding.FAST_DIFF)
            .setKeepDeletedCells(KeepDeletedCells.TRUE)
            .setValue("note", "mine")
            .setConfiguration("some.key", "7")
            .build();
    admin.createTable(schema(name).setColumnFamily(tuned).setValue("team", "data").build());
    TableDescriptor described = admin.getDescriptor(name);
    ColumnFamilyDescriptor echoed = described.getColumnFamily(bytes("t"));
    tuned.getValues().forEach((key, value) -> assertEquals(value, echoed.getValues().get(key)));
    assertEquals(tuned.getConfiguration(), echoed.getConfiguration());
    assertEquals(3, described.getColumnFamilyCount());
    assertEquals("data", described.getValue("team"));
    assertTrue(List.of(admin.listTableNames()).contains(name));
    assertArrayEquals(new TableName[] {name}, admin.listTableNames(only(name), false));
    assertFails(TableExistsException.class, () -> admin.createTable(schema(name).build()));
  }

  @Test
  public void namesATableThatDoesNotExist() {
    TableName name = uniqueTable();
    assertFails(TableNotFoundException.class, () -> admin.getDescriptor(name));
    assertFails(TableNotFoundException.class, () -> admin.disableTable(name));
    assertFails(TableNotFoundException.class, () -> admin.deleteTable(name));
    assertFails(TableNotFoundException.class, () -> admin.modifyTable(schema(name).build()));
  }

  @Test
  public void disablesAndEnables() throws IOException {
    TableName name = createTable(put("a", "f:q=kept"));
    assertTrue(admin.isTableEnabled(name) && admin.isTableAvailable(name));
    assertFails(TableNotDisabledException.class, () -> admin.deleteTable(name));
    assertFails(TableNotDisabledException.class, () -> admin.enableTable(name));
    admin.disableTable(name);
    assertTrue(admin.isTableDisabled(name));
    assertFails(TableNotEnabledException.class, () -> admin.disableTable(name));
    assertFails(TableNotEnabledException.class, () -> CONNECTION.getTable(name).get(ROW_A));
    admin.enableTable(name);
    assertEquals("f:q=kept", cells(table(name).get(ROW_A)));
  }

  @Test
  public void altersFamiliesWhileTheTableServes() throws IOException {
    TableName name = createTable(put("a", "f:q@1=1 f:q@2=2 f:q@3=3 g:q@1=old"));
    Table table = table(name);
    admin.modifyColumnFamily(name, family("f").setMaxVersions(2).build());
    admin.addColumnFamily(name, family("h").build());
    table.put(put("a", "h:q=new"));
    admin.deleteColumnFamily(name, G);
    assertEquals("f:q=3 f:q=2 h:q=new", cells(table.get(ROW_A)));
    assertFails(NoSuchColumnFamilyException.class, () -> table.put(put("a", "g:q=1")));
    assertFails(InvalidFamilyOperationException.class, () -> admin.deleteColumnFamily(name, G));
    admin.addColumnFamily(name, family("g").build());
    assertEquals("f:q=3 f:q=2 h:q=new", cells(table.get(ROW_A)));
  }

  @Test
  public void aReadOnlyTableRefusesWrites() throws IOException {
    TableName name = createTable(put("a", "f:q=1"));
    admin.modifyTable(
        TableDescriptorBuilder.newBuilder(admin.getDescriptor(name)).setReadOnly(true).build());
    assertFails(DoNotRetryIOException.class, () -> table(name).put(put("a", "f:q=2")));
    assertEquals("f:q=1", cells(table(name).get(ROW_A)));
  }

  @Test
  public void familiesExpireAndKeepCellsAsTheySay() throws IOException {
    TableName name = uniqueTable();
    admin.createTable(
        schema(name)
            .setColumnFamily(family("ttl").setTimeToLive(60).build())
            .setColumnFamily(family("min").setTimeToLive(60).setMinVersions(1).build())
            .setColumnFamily(family("kept").setKeepDeletedCells(KeepDeletedCells.TRUE).build())
            .setColumnFamily(family("new").setNewVersionBehavior(true).build())
            .build());
    Table table = table(name);
    table.put(put("a", "ttl:q@1=1 min:q@1=1 min:q@2=2 kept:q@1=1"));
    table.delete(new Delete(bytes("a")).addFamily(bytes("kept"), 5).addColumns(bytes("new"), Q, 5));
    table.put(put("a", "new:q@1=later"));
    assertEquals("min:q=2 new:q=later", cells(table.get(ROW_A)));
    Get past = new Get(bytes("a")).addFamily(bytes("kept")).setTimeRange(0, 5);
    assertEquals("kept:q=1", cells(table.get(past)));
  }

  @Test
  public void truncates() throws IOException {
    TableName name = createTable(put("a", "f:q=1"), put("c", "f:q=2"));
    assertFails(TableNotDisabledException.class, () -> admin.truncateTable(name, true));
    for (boolean keepsSplits : new boolean[] {true, false}) {
      admin.disableTable(name);
      admin.truncateTable(name, keepsSplits);
      assertEquals(keepsSplits ? 3 : 1, admin.getRegions(name).size());
      table(name).put(put("c" + keepsSplits, "f:q=3"));
      assertEquals("c" + keepsSplits, keys(table(name), new Scan()));
    }
  }

  @Test
  public void keepsTablesInNamespaces() throws IOException {
    String space = uniqueName();
    TableName name = TableName.valueOf(space, "t");
    assertFails(NamespaceNotFoundException.class, () -> admin.createTable(schema(name).build()));
    NamespaceDescriptor plain = NamespaceDescriptor.create(space).build();
    admin.createNamespace(plain);
    assertFails(NamespaceExistException.class, () -> admin.createNamespace(plain));
    admin.modifyNamespace(NamespaceDescriptor.create(space).addConfiguration("k", "v").build());
    assertEquals("v", admin.getNamespaceDescriptor(space).getConfigurationValue("k"));
    Stream<String> all = Stream.of(admin.listNamespaceDescriptors()).map(it -> it.getName());
    assertTrue(all.toList().containsAll(List.of("default", "hbase", space)));

    admin.createTable(schema(name).build());
    table(name).put(put("a", "f:q=1"));
    assertArrayEquals(new TableName[] {name}, admin.listTableNamesByNamespace(space));
    assertFails(IOException.class, () -> admin.deleteNamespace(space));
    assertEquals("a", keys(table(name), new Scan()));
    admin.disableTable(name);
    admin.deleteTable(name);
    admin.deleteNamespace(space);
    assertFails(NamespaceNotFoundException.class, () -> admin.getNamespaceDescriptor(space));
  }

  private static Pattern only(TableName name) {
    return Pattern.compile(name.getNameAsString());
  }
}
