package compat;

import static compat.Cells.keys;
import static compat.Cells.put;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterBase;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.KeyOnlyFilter;
import org.apache.hadoop.hbase.quotas.QuotaSettingsFactory;
import org.apache.hadoop.hbase.quotas.ThrottleType;
import org.apache.hadoop.hbase.security.visibility.CellVisibility;
import org.junit.Test;

/** What Basalt lacks fails without a retry, with an error that names it, and changes nothing. */
public class UnsupportedTest extends RowCase {
  /** A filter that only this program has. */
  public static final class HomeMadeFilter extends FilterBase {
    @Override
    public byte[] toByteArray() {
      return new byte[0];
    }
  }

  @Test
  public void aCustomFilter() {
    Filter nested = new FilterList(new KeyOnlyFilter(), new HomeMadeFilter());
    assertRefused("HomeMadeFilter", () -> table.get(new Get(row).setFilter(nested)));
    assertRefused("HomeMadeFilter", () -> keys(table, new Scan().setFilter(new HomeMadeFilter())));
  }

  @Test
  public void aCoprocessor() throws IOException {
    TableName name = uniqueTable();
    TableDescriptor observed = schema(name).setCoprocessor("com.example.Observer").build();
    assertRefused("coprocessor", () -> admin.createTable(observed));
    assertFalse(admin.tableExists(name));
  }

  @Test
  public void cellVisibilityLabels() throws IOException {
    Put secret = put(row, "f:q=1").setCellVisibility(new CellVisibility("secret"));
    assertRefused("visibility", () -> table.put(secret));
    assertEquals("", newest());
  }

  @Test
  public void snapshots() {
    assertRefused("snapshot", () -> admin.snapshot(uniqueName(), table.getName()));
  }

  @Test
  public void assigningARegion() throws IOException {
    byte[] region = admin.getRegions(table.getName()).get(0).getEncodedNameAsBytes();
    assertRefused("assign", () -> admin.assign(region));
  }

  @Test
  public void drainingOneOfThreeServersOrFewer() throws IOException {
    var server = admin.getClusterMetrics().getMasterName();
    assertRefused("add a node", () -> admin.decommissionRegionServers(List.of(server), true));
    assertEquals(List.of(), admin.listDecommissionedRegionServers());
  }

  @Test
  public void theSwitchOfAMissingFeatureStaysOff() throws IOException {
    // The asynchronous switches of client 2.1 have other signatures.
    try (Admin blocking = CONNECTION.getAdmin()) {
      assertFalse(blocking.normalizerSwitch(false));
      assertFalse(blocking.mergeSwitch(false, true));
      assertRefused("normalizer", () -> blocking.normalizerSwitch(true));
      assertRefused("merges", () -> blocking.mergeSwitch(true, true));
    }
  }

  @Test
  public void replicationToAnotherCluster() {
    assertRefused("replication", () -> admin.listReplicationPeers());
  }

  @Test
  public void readReplicas() {
    TableDescriptor replicated = schema(uniqueTable()).setRegionReplication(2).build();
    assertRefused("replica", () -> admin.createTable(replicated));
  }

  @Test
  public void quotas() {
    var limit = QuotaSettingsFactory.throttleUser("u", ThrottleType.READ_NUMBER, 1, TimeUnit.DAYS);
    assertRefused("quota", () -> admin.setQuota(limit));
  }
}
