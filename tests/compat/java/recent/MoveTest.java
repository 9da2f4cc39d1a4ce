package compat;

import static compat.Cells.bytes;
import static compat.Cells.put;
import static compat.Cells.rows;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.UnknownRegionException;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Scan;
import org.junit.Test;

/** Moving regions. Other runs share the cluster, so no switch is turned off here. */
public class MoveTest extends SyncAndAsync {
  @Test
  public void movesARegionToEachServerAndToAny() throws Exception {
    TableName name = createTable(put("a", "f:q=1"));
    try (RegionLocator locator = CONNECTION.getRegionLocator(name)) {
      byte[] region = locator.getRegionLocation(bytes("a")).getRegion().getEncodedNameAsBytes();
      for (ServerName server : admin.getClusterMetrics().getLiveServerMetrics().keySet()) {
        // The balancer may move it on before we look.
        await(
            () -> {
              admin.move(region, server);
              return locator.getRegionLocation(bytes("a"), true).getServerName().equals(server);
            });
        assertEquals("a(f:q=1)", rows(table(name), new Scan()));
      }
      admin.move(region);
      assertEquals("a(f:q=1)", rows(table(name), new Scan()));
    }
  }

  @Test
  public void refusesToMoveAnUnknownRegion() throws IOException {
    try (Admin blocking = CONNECTION.getAdmin()) {
      assertFails(UnknownRegionException.class, () -> blocking.move(bytes("0".repeat(32))));
    }
  }

  @Test
  public void theBalancerRunsAndNoServerIsDrained() throws Exception {
    try (Admin blocking = CONNECTION.getAdmin()) {
      await(() -> blocking.isBalancerEnabled() && blocking.balance());
      await(() -> blocking.getClusterMetrics().getBalancerOn());
      assertTrue(blocking.splitSwitch(true, true));
      ServerName server = blocking.getRegionServers().iterator().next();
      blocking.recommissionRegionServer(server, List.of());
      assertEquals(List.of(), blocking.listDecommissionedRegionServers());
    }
  }
}
