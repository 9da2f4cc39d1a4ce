import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableExistsException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;

/** Create, put, get and scan with the stock client, given only a ZooKeeper host and port. */
public final class FourCalls {
  private static final TableName NAME = TableName.valueOf("four_calls");
  private static final byte[] FAMILY = bytes("f");
  private static final byte[] COLUMN = bytes("q");
  private static final List<String> ROWS = List.of("a", "b,c", "m", "n", "z");

  private FourCalls() {}

  /** Takes the host and the port. */
  public static void main(String[] arguments) throws Exception {
    Configuration configuration = HBaseConfiguration.create();
    configuration.set("hbase.zookeeper.quorum", arguments[0]);
    configuration.set("hbase.zookeeper.property.clientPort", arguments[1]);
    try (Connection connection = ConnectionFactory.createConnection(configuration);
        Admin admin = connection.getAdmin();
        Table table = connection.getTable(NAME)) {
      create(admin);
      for (String row : ROWS) {
        table.put(new Put(bytes(row)).addColumn(FAMILY, COLUMN, bytes("value of " + row)));
      }
      for (String row : ROWS) {
        expect("value of " + row, text(table.get(new Get(bytes(row))).getValue(FAMILY, COLUMN)));
      }
      expect(true, table.get(new Get(bytes("missing"))).isEmpty());
      expect(ROWS, scan(table, new Scan().setCaching(1)));
      expect(ROWS.subList(1, 4), scan(table, new Scan().withStartRow(bytes("b")).setLimit(3)));
      expect(List.of("z", "n", "m", "b,c", "a"), scan(table, new Scan().setReversed(true)));
    }
  }

  private static void create(Admin admin) throws Exception {
    TableDescriptor descriptor =
        TableDescriptorBuilder.newBuilder(NAME)
            .setColumnFamily(ColumnFamilyDescriptorBuilder.of(FAMILY))
            .build();
    expect(false, admin.tableExists(NAME));
    admin.createTable(descriptor, new byte[][] {bytes("b,"), bytes("m")});
    expect(true, admin.tableExists(NAME));
    try {
      admin.createTable(descriptor);
      throw new AssertionError("the table was created twice");
    } catch (TableExistsException expected) {
      expect(3, admin.getRegions(NAME).size());
    }
  }

  private static List<String> scan(Table table, Scan scan) throws Exception {
    List<String> rows = new ArrayList<>();
    try (ResultScanner scanner = table.getScanner(scan)) {
      for (Result result : scanner) {
        rows.add(text(result.getRow()));
      }
    }
    return rows;
  }

  private static void expect(Object expected, Object actual) {
    if (!expected.equals(actual)) {
      throw new AssertionError("expected " + expected + " and got " + actual);
    }
  }

  private static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  private static String text(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }
}
