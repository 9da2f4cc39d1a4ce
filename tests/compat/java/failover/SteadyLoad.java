package compat;

import static compat.Cells.F;
import static compat.Cells.G;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;

/**
 * Writes and scans every region of a table, with the client's default settings, while another
 * program disturbs the cluster. Each line of input is a request, and gets a number in answer:
 *
 * <ul>
 *   <li>{@code settle}: waits until every thread has made progress; the longest that one call took
 *       since the last such request, in seconds
 *   <li>{@code split}: splits regions in the middle of the rows being scanned; the count of regions
 *   <li>{@code regions HOST:PORT}: the count of regions that this server leads
 *   <li>{@code verify}: stops, and checks the whole table; the count of rows
 * </ul>
 */
public final class SteadyLoad {
  private static final int REQUEST_SECONDS_MAX = 120;

  private final TableName name = Case.uniqueTable();
  private final AtomicLong longestStallNanos = new AtomicLong();
  private final List<Lane> lanes =
      Stream.of("a", "b", "c", "d", "e", "f").map(it -> new Lane(it, longestStallNanos)).toList();

  private SteadyLoad() {}

  public static void main(String[] arguments) {
    ExecutorService worker = Executors.newSingleThreadExecutor();
    try (var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
      SteadyLoad load = new SteadyLoad();
      load.start();
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        String[] request = line.split(" ");
        Future<Number> answer = worker.submit(() -> load.answer(request));
        System.out.println(answer.get(REQUEST_SECONDS_MAX, TimeUnit.SECONDS));
      }
    } catch (Exception error) {
      error.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private void start() throws IOException {
    List<ColumnFamilyDescriptor> families =
        List.of(ColumnFamilyDescriptorBuilder.of(F), ColumnFamilyDescriptorBuilder.of(G));
    try (Admin admin = Case.CONNECTION.getAdmin()) {
      admin.createTable(
          TableDescriptorBuilder.newBuilder(name).setColumnFamilies(families).build(),
          Case.splits("b", "c", "d", "e", "f"));
    }
    lanes.forEach(lane -> lane.start(name));
  }

  private Number answer(String[] request) throws Exception {
    return switch (request[0]) {
      case "settle" -> settle();
      case "split" -> split();
      case "regions" -> locations().stream().filter(it -> isAt(it, request[1])).count();
      case "verify" -> verify();
      default -> throw new IllegalArgumentException("no such request: " + request[0]);
    };
  }

  private double settle() throws Exception {
    for (Callable<Boolean> hasProgressed : lanes.stream().map(Lane::progress).toList()) {
      Case.await(hasProgressed);
    }
    return longestStallNanos.getAndSet(0) / 1e9;
  }

  private int split() throws Exception {
    try (Admin admin = Case.CONNECTION.getAdmin()) {
      for (Lane lane : lanes) {
        admin.split(name, lane.key(lane.writtenCount() - 10));
      }
    }
    Case.await(() -> locations().size() == 2 * lanes.size());
    return locations().size();
  }

  private int verify() throws Exception {
    try (Table table = Case.CONNECTION.getTable(name)) {
      for (Lane lane : lanes) {
        lane.stopAndVerify(table);
      }
    }
    return lanes.stream().mapToInt(Lane::writtenCount).sum();
  }

  /** Asks over a new connection, since an answer would refresh what the load's connection knows. */
  private List<HRegionLocation> locations() throws IOException {
    try (Connection own = ConnectionFactory.createConnection(HBaseConfiguration.create())) {
      return own.getRegionLocator(name).getAllRegionLocations();
    }
  }

  private static boolean isAt(HRegionLocation location, String address) {
    return location.getHostnamePort().equals(address);
  }
}
