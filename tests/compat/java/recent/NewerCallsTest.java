package compat;

import static compat.Cells.F;
import static compat.Cells.G;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.put;
import static compat.Cells.text;
import static org.apache.hadoop.hbase.CompareOperator.EQUAL;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.CheckAndMutateResult;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Increment;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.filter.BinaryComponentComparator;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;
import org.apache.hadoop.hbase.filter.ValueFilter;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.Test;

/** Calls that client 2.1 does not have. */
public class NewerCallsTest extends RowCase {
  @Test
  public void aFilterIsACondition() throws IOException {
    write("f:a=1 f:b=2");
    assertFalse(table.checkAndMutate(ifValues("1", "3").build(put(row, "g:q=no"))).isSuccess());
    assertTrue(table.checkAndMutate(ifValues("1", "2").build(put(row, "g:r=yes"))).isSuccess());
    assertEquals("f:a=1 f:b=2 g:r=yes", newest());
  }

  @Test
  public void aConditionGuardsAnIncrementOrAppend() throws IOException {
    CheckAndMutate once =
        CheckAndMutate.newBuilder(row)
            .ifNotExists(F, Q)
            .build(new Increment(row).addColumn(F, Q, 3));
    assertEquals(3, Bytes.toLong(table.checkAndMutate(once).getResult().getValue(F, Q)));
    assertFalse(table.checkAndMutate(once).isSuccess());
    Append append = new Append(row).addColumn(G, Q, bytes("x"));
    CheckAndMutate ifThree =
        CheckAndMutate.newBuilder(row).ifEquals(F, Q, Bytes.toBytes(3L)).build(append);
    assertEquals("g:q=x", cells(table.checkAndMutate(ifThree).getResult()));
  }

  @Test
  public void eachConditionOfABatchIsJudgedAlone() throws IOException {
    byte[] other = Bytes.add(row, Q);
    write("f:q=1");
    RowMutations two = RowMutations.of(List.of(put(other, "g:a=1"), put(other, "g:b=2")));
    List<CheckAndMutateResult> results =
        table.checkAndMutate(
            List.of(
                CheckAndMutate.newBuilder(row).ifNotExists(F, Q).build(new Delete(row)),
                CheckAndMutate.newBuilder(other).ifNotExists(F, Q).build(two)));
    assertEquals(List.of(false, true), results.stream().map(it -> it.isSuccess()).toList());
    assertEquals("f:q=1", newest());
    assertEquals("g:a=1 g:b=2", cells(table.get(new Get(other))));
  }

  @Test
  public void rowMutationsReturnWhatTheyComputed() throws IOException {
    Increment increment = new Increment(row).addColumn(F, Q, 2);
    Append append = new Append(row).addColumn(G, Q, bytes("x"));
    Result result = table.mutateRow(RowMutations.of(List.of(put(row, "g:a=1"), increment, append)));
    assertEquals("f:q=" + text(Bytes.toBytes(2L)) + " g:q=x", cells(result));
    assertEquals(3, table.get(new Get(row)).size());
  }

  @Test
  public void comparesPartOfAValue() throws IOException {
    write("f:a=xxAB f:b=ABxx");
    Filter filter = new ValueFilter(EQUAL, new BinaryComponentComparator(bytes("AB"), 2));
    assertEquals("f:a=xxAB", cells(table.get(new Get(row).setFilter(filter))));
  }

  @Test
  public void listsNamespaceNames() throws IOException {
    assertTrue(List.of(admin.listNamespaces()).containsAll(List.of("default", "hbase")));
  }

  private CheckAndMutate.Builder ifValues(String a, String b) {
    return CheckAndMutate.newBuilder(row)
        .ifMatches(
            new FilterList(
                new SingleColumnValueFilter(F, bytes("a"), EQUAL, bytes(a)),
                new SingleColumnValueFilter(F, bytes("b"), EQUAL, bytes(b))));
  }
}
