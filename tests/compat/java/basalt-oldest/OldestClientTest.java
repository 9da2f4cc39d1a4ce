package compat;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HColumnDescriptor;
import org.apache.hadoop.hbase.HTableDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.HBaseAdmin;
import org.apache.hadoop.hbase.client.HTable;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.Timeout;

/** Client 0.96, which has no {@code Connection} and cannot read a row of HBase 2. */
@SuppressWarnings("deprecation")
public class OldestClientTest {
  private static final byte[] FAMILY = {'f'};

  static {
    // The client cannot parse a later version's number.
    System.setProperty("java.version", "1.8.0");
  }

  @Rule public final Timeout timeout = Timeout.seconds(100);

  private final Configuration configuration = HBaseConfiguration.create();
  private final String name = "t" + UUID.randomUUID();
  private HBaseAdmin admin;
  private HTable table;

  @Before
  public void createTable() throws IOException {
    HTableDescriptor descriptor = new HTableDescriptor(TableName.valueOf(name));
    descriptor.addFamily(new HColumnDescriptor(FAMILY));
    admin = new HBaseAdmin(configuration);
    admin.createTable(descriptor, new byte[][] {key(10), key(90)});
    table = new HTable(configuration, name);
  }

  @After
  public void dropTable() throws IOException {
    table.close();
    admin.disableTable(name);
    admin.deleteTable(name);
    assertFalse(admin.tableExists(name));
  }

  @Test
  public void writesAndReadsARow() throws IOException {
    table.put(new Put(key(50)).add(FAMILY, FAMILY, key(1)));
    assertArrayEquals(key(1), table.get(new Get(key(50))).value());
    assertFalse(
        table.checkAndPut(
            key(50), FAMILY, FAMILY, null, new Put(key(50)).add(FAMILY, FAMILY, key(2))));
    assertEquals(3, table.incrementColumnValue(key(95), FAMILY, FAMILY, 3));
    table.delete(new Delete(key(50)));
    assertFalse(table.exists(new Get(key(50))));
  }

  /** This client takes a reply with fewer rows than it asked for as the end of a region. */
  @Test
  public void buffersAndScansLargeRows() throws IOException {
    table.setAutoFlush(false, false);
    for (int number = 0; number < 100; number++) {
      table.put(new Put(key(number)).add(FAMILY, FAMILY, new byte[50_000]));
    }
    table.flushCommits();
    Scan scan = new Scan();
    scan.setCaching(100);
    List<Integer> numbers = new ArrayList<>();
    try (ResultScanner scanner = table.getScanner(scan)) {
      scanner.forEach(row -> numbers.add(Bytes.toInt(row.getRow())));
    }
    assertEquals(IntStream.range(0, 100).boxed().toList(), numbers);
  }

  private static byte[] key(int number) {
    return Bytes.toBytes(number);
  }
}
