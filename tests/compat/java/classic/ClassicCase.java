package compat;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.HColumnDescriptor;
import org.apache.hadoop.hbase.HTableDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;

/** Makes tables with the descriptor classes that clients before 3.0 have. */
@SuppressWarnings("deprecation")
public abstract class ClassicCase extends Case {
  /** A new table with the families f and g. */
  static TableName createTable(String... splitKeys) throws IOException {
    TableName name = uniqueTable();
    HTableDescriptor descriptor = new HTableDescriptor(name);
    descriptor.addFamily(new HColumnDescriptor("f")).addFamily(new HColumnDescriptor("g"));
    try (Admin admin = CONNECTION.getAdmin()) {
      admin.createTable(descriptor, splitKeys.length == 0 ? null : splits(splitKeys));
    }
    return name;
  }

  static Table tableOf(TableName name, Put... puts) throws IOException {
    Table table = CONNECTION.getTable(name);
    table.put(List.of(puts));
    return table;
  }
}
