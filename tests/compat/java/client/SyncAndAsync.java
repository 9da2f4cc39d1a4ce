package compat;

import static compat.Cells.F;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.put;
import static compat.Cells.rows;
import static org.junit.Assert.assertEquals;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.AsyncConnection;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.junit.Before;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

/** Runs each test twice: on {@code Table} and {@code Admin}, and on their asynchronous twins. */
@RunWith(Parameterized.class)
public abstract class SyncAndAsync extends Case {
  static final AsyncConnection ASYNC_CONNECTION =
      ConnectionFactory.createAsyncConnection(HBaseConfiguration.create()).join();

  @Parameterized.Parameter public String style;
  Admin admin;

  @Parameterized.Parameters(name = "{0}")
  public static List<String> styles() {
    return List.of("sync", "async");
  }

  @Before
  public void openAdmin() throws IOException {
    admin =
        isAsync() ? Blocking.view(Admin.class, ASYNC_CONNECTION.getAdmin()) : CONNECTION.getAdmin();
  }

  boolean isAsync() {
    return style.equals("async");
  }

  Table table(TableName name) throws IOException {
    return isAsync()
        ? Blocking.view(Table.class, ASYNC_CONNECTION.getTable(name))
        : CONNECTION.getTable(name);
  }

  /** Writes and reads a table over a new connection, with these keys and values as settings. */
  void assertWorksWith(String... settings) throws IOException {
    Configuration configuration = HBaseConfiguration.create();
    for (int index = 0; index < settings.length; index += 2) {
      configuration.set(settings[index], settings[index + 1]);
    }
    TableName name = uniqueTable();
    if (isAsync()) {
      try (AsyncConnection own = ConnectionFactory.createAsyncConnection(configuration).join()) {
        own.getAdmin().createTable(schema(name).build()).join();
        assertWorks(Blocking.view(Table.class, own.getTable(name)));
      }
    } else {
      try (Connection own = ConnectionFactory.createConnection(configuration)) {
        own.getAdmin().createTable(schema(name).build());
        assertWorks(own.getTable(name));
      }
    }
  }

  private static void assertWorks(Table table) throws IOException {
    table.put(List.of(put("a", "f:q=1 g:q=2"), put("b", "f:q=3")));
    assertEquals("f:q=34", cells(table.append(new Append(bytes("b")).addColumn(F, Q, bytes("4")))));
    assertEquals("f:q=1 g:q=2", cells(table.get(List.of(new Get(bytes("a"))))[0]));
    assertEquals("a(f:q=1 g:q=2) b(f:q=34)", rows(table, new Scan()));
  }

  static ColumnFamilyDescriptorBuilder family(String name) {
    return ColumnFamilyDescriptorBuilder.newBuilder(bytes(name));
  }

  /** Family f keeps three versions, and g one. */
  static TableDescriptorBuilder schema(TableName name) {
    return TableDescriptorBuilder.newBuilder(name)
        .setColumnFamily(family("f").setMaxVersions(3).build())
        .setColumnFamily(family("g").build());
  }

  /** A new table of three regions, which begin at "", "b" and "c". */
  static TableName createTable(Put... puts) throws IOException {
    TableName name = uniqueTable();
    try (Admin admin = CONNECTION.getAdmin();
        Table table = CONNECTION.getTable(name)) {
      admin.createTable(schema(name).build(), splits("b", "c"));
      table.put(List.of(puts));
    }
    return name;
  }
}
