package compat;

import static compat.Cells.F;
import static compat.Cells.G;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.keys;
import static compat.Cells.put;
import static compat.Cells.results;
import static compat.Cells.rows;
import static compat.Cells.text;
import static compat.Cells.versions;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.Test;

/** Scans without filters. */
public class ScanTest extends PeopleCase {
  @Test
  public void keepsToItsBounds() throws IOException {
    assertEquals("a1 a2 b1 b2 c1 c2", keys(table, new Scan()));
    assertEquals("a2 b1 b2", keys(table, between("a2", "c1")));
    Scan flipped = new Scan().withStartRow(bytes("a2"), false).withStopRow(bytes("c1"), true);
    assertEquals("b1 b2 c1", keys(table, flipped));
    assertEquals("a1 a2", keys(table, between("", "b")));
    assertEquals("", keys(table, between("d", "")));
    assertEquals("b1", keys(table, new Scan(new Get(bytes("b1")))));
  }

  @Test
  public void runsBackwards() throws IOException {
    assertEquals("c2 c1 b2 b1 a2 a1", keys(table, new Scan().setReversed(true).setCaching(1)));
    assertEquals("c1 b2 b1", keys(table, between("c1", "a2").setReversed(true)));
    assertEquals("b1(f:name=cy g:tag=y)", rows(table, between("b1", "a2").setReversed(true)));
  }

  @Test
  public void stopsAtALimit() throws IOException {
    assertEquals("a1 a2 b1", keys(table, new Scan().setLimit(3)));
    assertEquals("a1 a2 b1", keys(table, new Scan().setLimit(3).setCaching(2)));
    assertEquals("c2", keys(table, new Scan().setReversed(true).setOneRowLimit()));
  }

  @Test
  public void selectsColumnsTimesAndVersions() throws IOException {
    assertEquals("a1 b1 c1 c2", keys(table, new Scan().addFamily(G)));
    assertEquals("b2(f:age=41) c1(f:age=30)", rows(table, between("b", "").addColumn(F, AGE)));
    Scan twenties = new Scan().setTimeRange(20, 30);
    assertEquals("a2(f:name=bob) b2(f:name=dee) c1(g:tag=x)", rows(table, twenties));
    Scan history = between("a2", "b").readAllVersions();
    assertEquals("a2(f:age=25 f:name=bob f:name=rob)", rows(table, history));
    Scan firstOfEach = between("a1", "a2").setMaxResultsPerColumnFamily(1);
    assertEquals("a1(f:age=30 g:tag=x)", rows(table, firstOfEach));
  }

  @Test
  public void cutsRowsIntoBatches() throws IOException {
    assertEquals(
        "a1(f:age=30 f:name=ann) a1(g:tag=x) a2(f:age=25 f:name=bob)",
        rows(table, between("a", "b").setBatch(2)));
  }

  @Test
  public void returnsWholeRowsHoweverSmallItsReplies() throws IOException {
    assertEquals(rows(table, new Scan()), rows(table, new Scan().setMaxResultSize(1)));
  }

  @Test
  public void returnsAWideRowInPartsIfAllowed() throws IOException {
    Put wide = new Put(bytes("wide"));
    IntStream.range(0, 2_000).forEach(n -> wide.addColumn(F, Bytes.toBytes(n), new byte[100]));
    Scan scan = new Scan().setAllowPartialResults(true).setMaxResultSize(20_000);
    List<Result> parts = results(table(createTable(wide)), scan);
    assertTrue(parts.size() > 1 && parts.get(0).mayHaveMoreCellsInRow());
    assertEquals(
        IntStream.range(0, 2_000).boxed().toList(),
        parts.stream()
            .flatMap(part -> part.listCells().stream())
            .map(cell -> Bytes.toInt(CellUtil.cloneQualifier(cell)))
            .toList());
  }

  @Test
  public void aRawScanShowsMarkers() throws IOException {
    Table own = table(createTable(put("a", "f:q@1=hidden")));
    own.delete(new Delete(bytes("a")).addColumns(F, Q, 2));
    assertEquals("", keys(own, new Scan()));
    Result raw = results(own, new Scan().setRaw(true).readAllVersions()).get(0);
    assertEquals("f:q@2= f:q@1=hidden", versions(raw));
    assertEquals(Cell.Type.DeleteColumn, raw.rawCells()[0].getType());
  }

  @Test
  public void anOpenScannerDoesNotSeeLaterWrites() throws IOException {
    Table own = table(createTable(put("a1", "f:q=old"), put("a2", "f:q=old")));
    try (ResultScanner scanner = own.getScanner(new Scan().setCaching(1).setMaxResultSize(1))) {
      assertEquals("f:q=old", cells(scanner.next()));
      own.put(put("a2", "f:q=new"));
      assertEquals("f:q=old", cells(scanner.next()));
    }
  }

  @Test
  public void goesOnAfterItsLeaseIsRenewed() throws IOException {
    try (ResultScanner scanner = table.getScanner(new Scan().setCaching(1))) {
      assertEquals("a1", text(scanner.next().getRow()));
      scanner.renewLease();
      assertEquals("a2", text(scanner.next().getRow()));
      assertEquals(4, scanner.next(10).length);
    }
  }

  @Test
  public void countsTheRowsThatItRead() throws IOException {
    Scan scan = new Scan().setScanMetricsEnabled(true);
    try (ResultScanner scanner = table.getScanner(scan)) {
      assertEquals(6, scanner.next(10).length);
      assertEquals(6, scanner.getScanMetrics().countOfRowsScanned.get());
    }
  }

  @Test
  public void namesAnUnknownFamily() {
    Scan scan = new Scan().addFamily(bytes("nope"));
    assertFails(NoSuchColumnFamilyException.class, () -> keys(table, scan));
  }
}
