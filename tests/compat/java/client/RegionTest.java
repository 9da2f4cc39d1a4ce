package compat;

import static compat.Cells.F;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.keys;
import static compat.Cells.put;
import static compat.Cells.rows;
import static compat.Cells.text;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.ClusterMetrics;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.RegionMetrics;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.junit.Test;

/** Locating, measuring, flushing, compacting and splitting regions. */
public class RegionTest extends SyncAndAsync {
  @Test
  public void locatesEvenlySplitRegions() throws IOException {
    TableName name = uniqueTable();
    admin.createTable(schema(name).build(), bytes("b"), bytes("f"), 4);
    assertEquals(List.of("", "b", "d", "f"), startKeys(name));
    try (RegionLocator locator = CONNECTION.getRegionLocator(name)) {
      HRegionLocation location = locator.getRegionLocation(bytes("e,x"));
      assertEquals("d", text(location.getRegion().getStartKey()));
      assertTrue(admin.getRegions(location.getServerName()).contains(location.getRegion()));
      assertEquals(4, locator.getAllRegionLocations().size());
    }
  }

  @Test
  public void reportsEveryServerAndRegion() throws Exception {
    TableName name = createTable(put("a", "f:q=1"));
    ClusterMetrics cluster = admin.getClusterMetrics();
    assertNotNull(cluster.getMasterName());
    assertFalse(cluster.getClusterId().isEmpty() || cluster.getHBaseVersion().isEmpty());
    assertEquals(List.of(), cluster.getDeadServerNames());
    int serverCount = System.getProperty("compat.servers").split(",").length;
    assertEquals(serverCount, cluster.getLiveServerMetrics().size());
    assertEquals(3, regionMetrics(name).size());
    assertEquals(1, regionMetrics(name).stream().mapToLong(it -> it.getWriteRequestCount()).sum());
  }

  @Test
  public void flushesAndCompacts() throws Exception {
    TableName name = createTable(put("a", "f:q@1=hidden f:r@1=kept"));
    Table table = table(name);
    admin.flush(name);
    assertEquals(1, fileCount(name));
    table.delete(new Delete(bytes("a")).addColumns(F, Q, 5));
    admin.flushRegion(admin.getRegions(name).get(0).getRegionName());
    assertEquals(2, fileCount(name));
    admin.majorCompact(name);
    await(() -> fileCount(name) == 1 && admin.getCompactionState(name) == CompactionState.NONE);
    admin.compact(name, F);
    assertEquals("a(f:r=kept)", rows(table, new Scan().setRaw(true).readAllVersions()));
    table.put(put("a", "f:q@1=unmasked"));
    assertEquals("a(f:q=unmasked f:r=kept)", rows(table, new Scan()));
  }

  @Test
  public void splitsUnderAnOpenScanner() throws Exception {
    TableName name = createTable(put("a1", "f:q=1"), put("a2", "f:q=2"), put("a3", "f:q=3"));
    Table table = table(name);
    try (ResultScanner scanner = table.getScanner(new Scan().setCaching(1).setMaxResultSize(1))) {
      assertEquals("f:q=1", cells(scanner.next()));
      admin.split(name, bytes("a3"));
      await(() -> startKeys(name).equals(List.of("", "a3", "b", "c")));
      assertEquals(
          List.of("f:q=2", "f:q=3"), Stream.of(scanner.next(9)).map(Cells::cells).toList());
    }
    table.put(List.of(put("a0", "f:q=0"), put("a4", "f:q=4")));
    assertEquals("a4 a3 a2 a1 a0", keys(table, new Scan().setReversed(true)));
  }

  private List<String> startKeys(TableName name) throws IOException {
    return admin.getRegions(name).stream().map(it -> text(it.getStartKey())).sorted().toList();
  }

  private int fileCount(TableName name) throws IOException {
    return regionMetrics(name).stream().mapToInt(RegionMetrics::getStoreFileCount).sum();
  }

  private List<RegionMetrics> regionMetrics(TableName name) throws IOException {
    List<RegionMetrics> regions = new ArrayList<>();
    for (ServerName server : admin.getClusterMetrics().getLiveServerMetrics().keySet()) {
      regions.addAll(admin.getRegionMetrics(server, name));
    }
    return regions;
  }
}
