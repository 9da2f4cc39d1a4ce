package compat;

import static compat.Cells.F;
import static compat.Cells.G;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.keys;
import static compat.Cells.put;
import static org.apache.hadoop.hbase.CompareOperator.EQUAL;
import static org.apache.hadoop.hbase.CompareOperator.GREATER;
import static org.apache.hadoop.hbase.CompareOperator.LESS;
import static org.apache.hadoop.hbase.CompareOperator.LESS_OR_EQUAL;
import static org.apache.hadoop.hbase.CompareOperator.NOT_EQUAL;
import static org.junit.Assert.assertEquals;

import java.io.IOException;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.filter.BigDecimalComparator;
import org.apache.hadoop.hbase.filter.BinaryComparator;
import org.apache.hadoop.hbase.filter.BinaryPrefixComparator;
import org.apache.hadoop.hbase.filter.BitComparator;
import org.apache.hadoop.hbase.filter.ByteArrayComparable;
import org.apache.hadoop.hbase.filter.ColumnCountGetFilter;
import org.apache.hadoop.hbase.filter.ColumnPaginationFilter;
import org.apache.hadoop.hbase.filter.ColumnPrefixFilter;
import org.apache.hadoop.hbase.filter.ColumnRangeFilter;
import org.apache.hadoop.hbase.filter.ColumnValueFilter;
import org.apache.hadoop.hbase.filter.DependentColumnFilter;
import org.apache.hadoop.hbase.filter.FamilyFilter;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.FirstKeyOnlyFilter;
import org.apache.hadoop.hbase.filter.FuzzyRowFilter;
import org.apache.hadoop.hbase.filter.InclusiveStopFilter;
import org.apache.hadoop.hbase.filter.KeyOnlyFilter;
import org.apache.hadoop.hbase.filter.LongComparator;
import org.apache.hadoop.hbase.filter.MultiRowRangeFilter;
import org.apache.hadoop.hbase.filter.MultiRowRangeFilter.RowRange;
import org.apache.hadoop.hbase.filter.MultipleColumnPrefixFilter;
import org.apache.hadoop.hbase.filter.NullComparator;
import org.apache.hadoop.hbase.filter.PageFilter;
import org.apache.hadoop.hbase.filter.ParseFilter;
import org.apache.hadoop.hbase.filter.PrefixFilter;
import org.apache.hadoop.hbase.filter.QualifierFilter;
import org.apache.hadoop.hbase.filter.RandomRowFilter;
import org.apache.hadoop.hbase.filter.RegexStringComparator;
import org.apache.hadoop.hbase.filter.RowFilter;
import org.apache.hadoop.hbase.filter.SingleColumnValueExcludeFilter;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;
import org.apache.hadoop.hbase.filter.SkipFilter;
import org.apache.hadoop.hbase.filter.SubstringComparator;
import org.apache.hadoop.hbase.filter.TimestampsFilter;
import org.apache.hadoop.hbase.filter.ValueFilter;
import org.apache.hadoop.hbase.filter.WhileMatchFilter;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Pair;
import org.junit.Test;

/** Each built-in filter and comparator, as the client encodes it. */
public class FilterTest extends PeopleCase {
  private static final byte[] TAG = bytes("tag");

  @Test
  public void byRowKey() throws IOException {
    assertEquals("a1 a2 b1", keysWith(new RowFilter(LESS_OR_EQUAL, binary("b1"))));
    assertEquals("b1 b2", keysWith(new PrefixFilter(bytes("b"))));
    assertEquals("a1 a2 b1 b2", keysWith(new InclusiveStopFilter(bytes("b2"))));
    assertEquals("", keysWith(new RandomRowFilter(-1)));
    assertEquals("a1 a2 b1 b2 c1 c2", keysWith(new RandomRowFilter(2)));
    Scan backwards = new Scan().setReversed(true).setFilter(new PrefixFilter(bytes("b")));
    assertEquals("b2 b1", keys(table, backwards));
  }

  @Test
  public void byRowRanges() throws IOException {
    RowRange early = new RowRange("a1", false, "b1", true);
    RowRange late = new RowRange("c2", true, "", false);
    assertEquals("a2 b1 c2", keysWith(new MultiRowRangeFilter(Arrays.asList(late, early))));
  }

  /** The mask's bytes differ with and without --add-opens. */
  @Test
  public void byFuzzyKey() throws IOException {
    assertEquals("a2 b2 c2", keysWith(fuzzy("?2", 1, 0)));
    assertEquals("b1 b2", keysWith(fuzzy("b?", 0, 1)));
    assertEquals("a1 a2 b1 b2 c1 c2", keysWith(fuzzy("??", 1, 1)));
  }

  @Test
  public void aPageIsCountedInEachRegion() throws IOException {
    assertEquals("a1 b1 c1", keysWith(new PageFilter(1)));
  }

  @Test
  public void byColumnName() throws IOException {
    assertEquals("g:tag=x", firstRow(new FamilyFilter(EQUAL, binary("g"))));
    assertEquals("f:name=ann g:tag=x", firstRow(new QualifierFilter(GREATER, binary("age"))));
    assertEquals("f:name=ann", firstRow(new ColumnPrefixFilter(bytes("na"))));
    assertEquals("f:age=30 g:tag=x", firstRow(new MultipleColumnPrefixFilter(splits("t", "a"))));
    assertEquals("f:name=ann g:tag=x", firstRow(new ColumnRangeFilter(AGE, false, TAG, true)));
  }

  @Test
  public void byColumnPosition() throws IOException {
    assertEquals("f:age=30", firstRow(new FirstKeyOnlyFilter()));
    assertEquals("f:name=ann", firstRow(new ColumnPaginationFilter(1, 1)));
    assertEquals("f:name=ann", firstRow(new ColumnPaginationFilter(1, bytes("b"))));
    assertEquals("f:age=30 f:name=ann", firstRow(new ColumnCountGetFilter(2)));
  }

  @Test
  public void keysWithoutValues() throws IOException {
    assertEquals("f:age= f:name= g:tag=", firstRow(new KeyOnlyFilter()));
    Get lengths = new Get(bytes("a1")).setFilter(new KeyOnlyFilter(true));
    assertEquals(3, Bytes.toInt(table.get(lengths).getValue(F, NAME)));
  }

  @Test
  public void byTimestamp() throws IOException {
    assertEquals(
        "a2(f:name=bob) b1(f:name=cy g:tag=y) b2(f:name=dee) c1(g:tag=x)",
        rowsWith(new TimestampsFilter(List.of(20L, 30L))));
    assertEquals(
        "a1(f:age=30 f:name=ann) b1(f:name=cy)", rowsWith(new DependentColumnFilter(G, TAG, true)));
  }

  @Test
  public void byValue() throws IOException {
    assertEquals("a1(g:tag=x) c1(g:tag=x)", rowsWith(new ValueFilter(EQUAL, binary("x"))));
    assertEquals("a2(f:name=rob)", rowsWith(new ValueFilter(EQUAL, binary("rob"))));
    assertEquals("b2(f:age=41)", rowsWith(new ColumnValueFilter(F, AGE, GREATER, bytes("30"))));
  }

  @Test
  public void byTheValueOfOneColumn() throws IOException {
    assertEquals("a1 b1 c1 c2", keysWith(new SingleColumnValueFilter(F, AGE, EQUAL, bytes("30"))));
    assertEquals("a1 c1", keysWith(having(F, AGE, EQUAL, binary("30"))));
    SingleColumnValueFilter once = having(F, NAME, EQUAL, binary("rob"));
    assertEquals("", keys(table, new Scan().readAllVersions().setFilter(once)));
    once.setLatestVersionOnly(false);
    assertEquals("a2", keys(table, new Scan().readAllVersions().setFilter(once)));
    Filter without = new SingleColumnValueExcludeFilter(F, AGE, EQUAL, bytes("30"));
    assertEquals("f:name=ann g:tag=x", firstRow(without));
  }

  @Test
  public void textComparators() throws IOException {
    assertEquals("b2", named(new BinaryPrefixComparator(bytes("de"))));
    assertEquals("b2 c1", named(new SubstringComparator("E")));
    assertEquals("a1 b2", named(new RegexStringComparator("(.)\\1")));
    assertEquals("a2", named(new RegexStringComparator("(?<=o)b$")));
    assertEquals("c1", named(new RegexStringComparator("^eV", Pattern.CASE_INSENSITIVE)));
  }

  @Test
  public void numberComparators() throws IOException {
    assertEquals("c2", keysWith(having(G, bytes("n"), GREATER, new LongComparator(-1))));
    assertEquals("", keysWith(having(G, bytes("n"), GREATER, new LongComparator(7))));
    BitComparator odd = new BitComparator(new byte[] {1}, BitComparator.BitwiseOp.AND);
    assertEquals("b1", keysWith(having(G, TAG, EQUAL, odd)));
    assertEquals("a1 b1 c1", keysWith(having(G, TAG, NOT_EQUAL, new NullComparator())));
    Put price = new Put(bytes("a")).addColumn(F, Q, Bytes.toBytes(new BigDecimal("10.50")));
    Filter dear = having(F, Q, GREATER, new BigDecimalComparator(new BigDecimal("9.999")));
    assertEquals(
        "a", keys(table(createTable(price, put("b", "g:q=1"))), new Scan().setFilter(dear)));
  }

  @Test
  public void listsAndWrappers() throws IOException {
    Filter young = having(F, AGE, LESS, binary("31"));
    Filter late = new RowFilter(GREATER, binary("a1"));
    assertEquals("a2 c1", keysWith(new FilterList(young, late)));
    Filter either = new FilterList(FilterList.Operator.MUST_PASS_ONE, prefix("a"), prefix("c"));
    assertEquals("a2 c1 c2", keysWith(new FilterList(either, late)));
    assertEquals("a2 b1 b2 c2", keysWith(new SkipFilter(new ValueFilter(NOT_EQUAL, binary("x")))));
    Filter until = new WhileMatchFilter(new RowFilter(NOT_EQUAL, binary("c1")));
    assertEquals("a1 a2 b1 b2", keysWith(until));
  }

  @Test
  public void filterStrings() throws IOException {
    String text = "(PrefixFilter('a') OR PrefixFilter('c')) AND ValueFilter(=, 'substring:3')";
    assertEquals("a1(f:age=30) c1(f:age=30)", rowsWith(new ParseFilter().parseFilterString(text)));
  }

  private String firstRow(Filter filter) throws IOException {
    return cells(table.get(new Get(bytes("a1")).setFilter(filter)));
  }

  private String named(ByteArrayComparable comparator) throws IOException {
    return keysWith(having(F, NAME, EQUAL, comparator));
  }

  private static SingleColumnValueFilter having(
      byte[] family, byte[] qualifier, CompareOperator operator, ByteArrayComparable comparator) {
    var filter = new SingleColumnValueFilter(family, qualifier, operator, comparator);
    filter.setFilterIfMissing(true);
    return filter;
  }

  private static Filter fuzzy(String key, int firstIsAny, int secondIsAny) {
    byte[] mask = {(byte) firstIsAny, (byte) secondIsAny};
    return new FuzzyRowFilter(List.of(new Pair<>(bytes(key), mask)));
  }

  private static Filter prefix(String text) {
    return new PrefixFilter(bytes(text));
  }

  private static BinaryComparator binary(String text) {
    return new BinaryComparator(bytes(text));
  }
}
