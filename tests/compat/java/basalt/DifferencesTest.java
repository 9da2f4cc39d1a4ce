package compat;

import static compat.Cells.G;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.keys;
import static compat.Cells.put;
import static org.junit.Assert.assertEquals;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FuzzyRowFilter;
import org.apache.hadoop.hbase.util.Pair;
import org.apache.hadoop.hbase.util.VersionInfo;
import org.junit.Test;

/** Where Basalt answers otherwise than HBase, on purpose. */
public class DifferencesTest extends RowCase {
  @Test
  public void anyParentZnodeWorks() throws IOException {
    for (String parent : List.of("/hbase-unsecure", "/some/deep/parent")) {
      assertWorksWith(
          "zookeeper.znode.parent",
          parent,
          "hbase.client.registry.impl",
          VersionInfo.getVersion().startsWith("2.1.")
              ? "org.apache.hadoop.hbase.client.ZKAsyncRegistry"
              : "org.apache.hadoop.hbase.client.ZKConnectionRegistry");
    }
  }

  @Test
  public void aPutRightAfterADeleteIsSeen() throws IOException {
    table.mutateRow(RowMutations.of(List.of(new Delete(row), put(row, "f:q=same"))));
    assertEquals("f:q=same", newest());
  }

  /** From some clients HBase takes such a mask to mean that every byte is a wildcard. */
  @Test
  public void aFuzzyKeyWithoutWildcardsMatchesOnlyItself() throws IOException {
    Filter exact = new FuzzyRowFilter(List.of(new Pair<>(bytes("b1"), new byte[] {0, 0})));
    Table two = table(createTable(put("a1", "f:q=1"), put("b1", "f:q=2")));
    assertEquals("b1", keys(two, new Scan().setFilter(exact)));
  }

  @Test
  public void aVersionThatWasPushedOutNeverReturns() throws IOException {
    write("g:q@1=old");
    write("g:q@2=new");
    table.delete(new Delete(row).addColumn(G, Q, 2));
    assertEquals("", allVersions());
  }
}
