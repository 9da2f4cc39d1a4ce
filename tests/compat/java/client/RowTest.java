package compat;

import static compat.Cells.F;
import static compat.Cells.G;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.put;
import static compat.Cells.versions;
import static org.apache.hadoop.hbase.CompareOperator.GREATER;
import static org.apache.hadoop.hbase.CompareOperator.LESS;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.TableNotFoundException;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Increment;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.TimeRange;
import org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.Test;

/** Reads and writes of one row. */
public class RowTest extends RowCase {
  @Test
  public void selectsFamiliesAndColumns() throws IOException {
    write("g:z=4 f:b=2 f:a=1 f:= f:\\xFF=\\x00");
    assertEquals("f:= f:a=1 f:b=2 f:\\xFF=\\x00 g:z=4", newest());
    assertEquals("g:z=4", cells(table.get(new Get(row).addFamily(G))));
    Get two = new Get(row).addColumn(F, bytes("b")).addColumn(F, null).addColumn(G, Q);
    assertEquals("f:= f:b=2", cells(table.get(two)));
    Get page = new Get(row).setRowOffsetPerColumnFamily(1).setMaxResultsPerColumnFamily(2);
    assertEquals("f:a=1 f:b=2", cells(table.get(page)));
  }

  @Test
  public void tellsWhetherARowExists() throws IOException {
    assertFalse(table.exists(new Get(row)));
    write("f:q=1");
    assertTrue(table.exists(new Get(row)));
    assertFalse(table.exists(new Get(row).addFamily(G)));
  }

  @Test
  public void keepsAsManyVersionsAsTheFamilySays() throws IOException {
    write("f:q@1=a f:q@2=b f:q@4=d g:q@1=a g:q@2=b");
    write("f:q@3=c");
    assertEquals("f:q@4=d f:q@3=c f:q@2=b g:q@2=b", allVersions());
    assertEquals("f:q@4=d f:q@3=c g:q@2=b", versions(table.get(new Get(row).readVersions(2))));
    write("f:q@4=again");
    assertEquals("f:q=again g:q=b", newest());
  }

  @Test
  public void readsTimeRanges() throws IOException {
    write("f:q@10=a f:q@20=b f:q@30=c g:q@10=x");
    assertEquals("f:q=b", cells(table.get(new Get(row).setTimestamp(20))));
    Get range = new Get(row).readAllVersions().setTimeRange(10, 30);
    assertEquals("f:q@20=b f:q@10=a g:q@10=x", versions(table.get(range)));
    Get perFamily = new Get(row).setColumnFamilyTimeRange(F, 0, 11);
    assertEquals("f:q=a g:q=x", cells(table.get(perFamily)));
  }

  @Test
  public void stampsAllCellsOfAPutWithTheServersTime() throws IOException {
    long before = System.currentTimeMillis();
    write("f:q=1 g:q=2");
    Cell[] cells = table.get(new Get(row)).rawCells();
    assertEquals(cells[0].getTimestamp(), cells[1].getTimestamp());
    assertTrue(cells[0].getTimestamp() >= before);
    assertTrue(cells[0].getTimestamp() <= System.currentTimeMillis());
  }

  @Test
  public void deletesVersionsAndColumns() throws IOException {
    write("f:a@1=1 f:a@2=2 f:a@3=3 f:b@1=1 f:b@2=2 f:b@3=3");
    table.delete(new Delete(row).addColumn(F, bytes("a")).addColumn(F, bytes("b"), 2));
    assertEquals("f:a@2=2 f:a@1=1 f:b@3=3 f:b@1=1", allVersions());
    table.delete(new Delete(row).addColumns(F, bytes("a")).addColumns(F, bytes("b"), 2));
    assertEquals("f:b@3=3", allVersions());
  }

  @Test
  public void deletesFamiliesAndRows() throws IOException {
    write("f:a@1=1 f:a@2=2 f:a@3=3 f:b@2=2 g:a@5=5");
    table.delete(new Delete(row).addFamilyVersion(F, 2));
    assertEquals("f:a@3=3 f:a@1=1 g:a@5=5", allVersions());
    table.delete(new Delete(row).addFamily(F, 2));
    assertEquals("f:a@3=3 g:a@5=5", allVersions());
    table.delete(new Delete(row, 4));
    assertEquals("g:a@5=5", allVersions());
    table.delete(new Delete(row));
    assertEquals("", allVersions());
  }

  @Test
  public void aMarkerHidesAnOlderPutThatComesLater() throws IOException {
    table.delete(new Delete(row).addColumns(F, Q, 10));
    write("f:q@10=hidden f:q@11=seen");
    assertEquals("f:q@11=seen", allVersions());
  }

  @Test
  public void aCellExpiresByItsOwnTimeToLive() throws IOException {
    long minuteAgo = System.currentTimeMillis() - 60_000;
    table.put(put(row, "f:short@" + minuteAgo + "=1").setTTL(1_000));
    table.put(put(row, "f:long@" + minuteAgo + "=2").setTTL(3_600_000));
    assertEquals("f:long=2", newest());
  }

  @Test
  public void increments() throws IOException {
    assertEquals(5, table.incrementColumnValue(row, F, Q, 5));
    Result sums = table.increment(new Increment(row).addColumn(F, Q, -7).addColumn(G, Q, 1));
    assertEquals(-2, Bytes.toLong(sums.getValue(F, Q)));
    assertEquals(1, Bytes.toLong(sums.getValue(G, Q)));
    table.increment(new Increment(row).addColumn(F, Q, 10).setReturnResults(false));
    assertEquals(8, table.incrementColumnValue(row, F, Q, 0, Durability.ASYNC_WAL));
  }

  @Test
  public void refusesToIncrementText() throws IOException {
    write("f:q=1");
    assertFails(DoNotRetryIOException.class, () -> table.incrementColumnValue(row, F, Q, 1));
    assertEquals("f:q=1", newest());
  }

  @Test
  public void appends() throws IOException {
    assertEquals("f:q=a", cells(table.append(new Append(row).addColumn(F, Q, bytes("a")))));
    Append both = new Append(row).addColumn(F, Q, bytes("b")).addColumn(G, Q, bytes("c"));
    assertEquals("f:q=ab g:q=c", cells(table.append(both)));
    assertEquals("f:q=ab g:q=c", newest());
  }

  @Test
  @SuppressWarnings("deprecation")
  public void writesOnlyIfAConditionHolds() throws IOException {
    Supplier<Table.CheckAndMutateBuilder> check = () -> table.checkAndMutate(row, F).qualifier(Q);
    assertTrue(check.get().ifNotExists().thenPut(put(row, "f:q=5")));
    assertFalse(check.get().ifNotExists().thenPut(put(row, "f:q=6")));
    assertFalse(check.get().ifEquals(bytes("6")).thenDelete(new Delete(row)));
    // The given value is the left operand.
    assertFalse(check.get().ifMatches(LESS, bytes("7")).thenPut(put(row, "g:q=less")));
    assertTrue(check.get().ifMatches(GREATER, bytes("7")).thenPut(put(row, "g:r=greater")));
    Put early = put(row, "g:q=early");
    assertFalse(check.get().timeRange(TimeRange.at(1)).ifEquals(bytes("5")).thenPut(early));
    assertEquals("f:q=5 g:r=greater", newest());
    assertTrue(check.get().ifEquals(bytes("5")).thenDelete(new Delete(row)));
    assertEquals("", newest());
  }

  @Test
  @SuppressWarnings("deprecation")
  public void appliesRowMutationsTogetherOrNotAtAll() throws IOException {
    write("f:q@1=old");
    table.mutateRow(RowMutations.of(List.of(new Delete(row).addFamily(F), put(row, "g:q=new"))));
    assertEquals("g:q=new", newest());
    RowMutations bad = RowMutations.of(List.of(put(row, "g:q=lost"), put(row, "nope:q=1")));
    assertFails(NoSuchColumnFamilyException.class, () -> table.mutateRow(bad));
    RowMutations two = RowMutations.of(List.of(put(row, "g:a=1"), put(row, "g:b=2")));
    assertFalse(table.checkAndMutate(row, G).qualifier(Q).ifEquals(bytes("lost")).thenMutate(two));
    assertEquals("g:q=new", newest());
    assertTrue(table.checkAndMutate(row, G).qualifier(Q).ifEquals(bytes("new")).thenMutate(two));
    assertEquals("g:a=1 g:b=2 g:q=new", newest());
  }

  @Test
  public void namesAnUnknownFamilyOrTable() {
    Get get = new Get(row).addFamily(bytes("nope"));
    assertFails(NoSuchColumnFamilyException.class, () -> table.get(get));
    assertFails(NoSuchColumnFamilyException.class, () -> write("nope:q=1"));
    assertFails(TableNotFoundException.class, () -> table(uniqueTable()).get(new Get(row)));
  }

  @Test
  public void storesALargeValue() throws IOException {
    byte[] value = new byte[1 << 20];
    new Random(1).nextBytes(value);
    table.put(new Put(row).addColumn(F, Q, value));
    assertArrayEquals(value, table.get(new Get(row)).getValue(F, Q));
  }
}
